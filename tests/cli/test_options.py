import typer
from typer.testing import CliRunner

from rarefind.cli import options


def test_a_command_gets_the_shared_options_as_one_object(tmp_path):
    (tmp_path / "table.csv").write_text("id;code;x;y\n1;2;3;1.234\n")
    app, seen = typer.Typer(), []

    @app.command()
    @options.with_table_options
    def command(table: options.TableFile, shared: options.TableOptions, label: str = "x") -> None:
        seen.extend([shared, shared.load(table, label).frame.rows()])

    arguments = [str(tmp_path / "table.csv"), "--id", "id", "--categorical", "code", "--decimal", ","]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    assert seen == [
        options.TableOptions({"decimal": ","}, {"id": "id", "categorical": ["code"]}),
        [("1", "2", "3", 1234)],
    ]
