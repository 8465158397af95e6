"""`rarefind export`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rarefind.cli import options, outputs
from rarefind.cli.console import print_notes
from rarefind.cli.projects import ProjectFile, check_place, check_sheet_loss, open_project, write_sheet
from rarefind.errors import InputError

if TYPE_CHECKING:
    import polars as pl


@options.with_table_options
def command(
    table: options.TableFile,
    shared: options.TableOptions,
    output: outputs.Output = None,
    force: outputs.Force = False,
    all_rows: Annotated[bool, typer.Option("--all-rows", help="The whole table, with a `label` column.")] = False,
    skipped: Annotated[bool, typer.Option("--skipped", help="List skipped rows even if they have no note.")] = False,
    project: ProjectFile = None,
) -> None:
    """Write the labels as CSV. This works even if the table is gone or broken.

    Example: rarefind export payments.csv -o labels.csv
    """
    from rarefind.project.sheets import label_sheet, labelled_table, unchecked_export
    from rarefind.project.store import Store, project_path

    outputs.check_csv_name(output)
    check_place(output, table, project)
    store = Store(project_path(table, project))
    try:
        opened = open_project(table, project, shared, create=False, discover=False)
        sheet = labelled_table(opened) if all_rows else label_sheet(opened, skipped=skipped)
    except Exception as error:  # whatever is wrong with the table, the labels must come out
        if all_rows or not store.path.exists():
            raise
        sheet = unchecked_export(store, skipped=skipped)
        print_notes([*str(error).splitlines(), "without the table, `row` is where each row was when it was labelled"])
        outputs.check_loss(output, lambda path: _unchecked_loss(path, sheet), force=force)
        write_sheet(sheet, output)
        return
    check_sheet_loss(output, opened, force=force)
    write_sheet(sheet, output)
    opened.save()


def _unchecked_loss(path: Path, sheet: "pl.DataFrame") -> str | None:
    """Without the table, an earlier export is safe to lose if the new one has all of its columns and answers."""
    from rarefind.reading.table import load_table

    answer_columns = ["key", "label", "note"]
    try:
        earlier = load_table(path, text=True).frame
    except InputError:
        return "something other than an export"
    if not set(answer_columns) <= set(earlier.columns) <= set(sheet.columns):
        return "something other than an export"
    if set(earlier.select(answer_columns).rows()) <= set(sheet.select(answer_columns).rows()):
        return None
    return "labels or notes that the project lacks"
