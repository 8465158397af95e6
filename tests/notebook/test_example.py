"""The example notebook runs, and is stored without outputs."""

from importlib.util import find_spec
from pathlib import Path

from browsers import needed

EXAMPLE = Path(__file__).parents[2] / "examples" / "digits.ipynb"
CHECK = "assert {'4', '5', '7'} <= set(project.labels.values())"


def test_the_example_shows_the_page_and_finds_the_rare_digits(tmp_path, monkeypatch):
    needed(find_spec("nbclient") and find_spec("ipykernel"), "nbclient with ipykernel")
    import nbformat
    from jupyter_lab import isolated_environment
    from nbclient import NotebookClient

    notebook = nbformat.read(EXAMPLE, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    for name, value in (isolated_environment(tmp_path) | {"TMPDIR": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    notebook.cells.append(nbformat.v4.new_code_cell(CHECK))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if output.output_type == "stream"] == []
    kinds = {kind for output in outputs for kind in output.data}
    assert {"application/vnd.jupyter.widget-view+json", "text/html"} <= kinds
