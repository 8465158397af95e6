"""The guard on every file that a command writes.

A command calls `check_place` before it does any work, and `check_loss` before it writes. Only an earlier output of
the same kind with nothing unsaved is replaced unasked. An input or a project is not replaced even with `--force`.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rarefind.errors import InputError
from rarefind.files import check_replaceable, is_stream

if TYPE_CHECKING:
    import polars as pl

Output = Annotated[Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write here, not to stdout.")]
Force = Annotated[bool, typer.Option("--force", help="Replace the output file even if its content would be lost.")]

Loss = Callable[[Path], str | None]
"""What replacing a file would lose, in words that follow "it holds"; None if it is safe to lose."""

MARK_BYTES = 2**22  # a PDF has its metadata at the end, and no plot of ours is near this size
NOT_PLAIN_CSV = (".xlsx", ".xls", ".parquet", ".gz")
PARQUET_START = b"PAR1"


def check_place(output: Path | None, **inputs: Path | None) -> None:
    """Refuse a place that is never written to. Each keyword says what its path is, as in `flagged_file=path`."""
    if output is None or is_stream(output):
        return
    _check_inputs(output, inputs)
    check_replaceable(output)
    if not output.resolve().parent.is_dir():
        raise InputError(f"cannot write {output}: there is no folder {output.parent}")


def check_loss(output: Path | None, loss: Loss, *, force: bool) -> None:
    """Refuse to replace a file whose content would be lost."""
    if force or output is None or is_stream(output):
        return
    if not output.is_file() or output.stat().st_size == 0:
        return
    lost = loss(output)
    if lost is not None:
        raise InputError(f"{output} already exists and holds {lost}; choose another name, or replace it with --force")


def check_csv_name(output: Path | None) -> None:
    if output is not None and output.suffix.lower() in NOT_PLAIN_CSV:
        raise InputError(f"the output is CSV, which Excel opens too; name it {output.with_suffix('.csv')}")


def unless_marked(mark: bytes, kind: str, *, within: int = MARK_BYTES) -> Loss:
    """The loss for a kind of file that nobody types into, and that has `mark` within its first bytes."""

    def loss(path: Path) -> str | None:
        with path.open("rb") as file:
            if mark in file.read(within):
                return None
        return f"something other than {kind}"

    return loss


model_loss = unless_marked(b"rarefind model ", "a model", within=len(b"rarefind model "))


def scores_loss(path: Path, *carried: str | None) -> str | None:
    """Earlier scores are safe to lose unless they have gained cells, or a spreadsheet has saved them since.

    `carried` names the table's columns that the new scores will have too.
    """
    import polars as pl

    from rarefind.detection.assessment import LIVE_COLUMNS, OWN_COLUMNS
    from rarefind.frames.convert import plain_name

    written = {*OWN_COLUMNS, *LIVE_COLUMNS}
    written |= {plain_name(name + ending) for name in carried if name for ending in ("", " (table)")}
    try:
        scores = _scanned(path)
        names = scores.collect_schema().names()
        if not set(OWN_COLUMNS) <= set(names):
            return "something other than scores"
        for name in names:
            if plain_name(name) not in written:
                return f'scores with a column "{name}" that this run does not write'
        # A spreadsheet writes TRUE. Counting every column makes the reader notice a line with cells added.
        is_as_written = pl.col("alert", "unknown").cast(pl.String).is_in(["true", "false"]).fill_null(False)
        if "error" in names:
            is_as_written |= pl.col("error").is_not_null()
        checks = scores.select(is_as_written.all(), pl.exclude("alert", "unknown").count()).collect(engine="streaming")
    except pl.exceptions.PolarsError:
        return "something other than scores as they were written"
    if checks["alert"].item() and checks["unknown"].item():
        return None
    return "scores that were changed after they were written"


def _scanned(path: Path) -> "pl.LazyFrame":
    import polars as pl

    with path.open("rb") as file:
        start = file.read(len(PARQUET_START))
    if start == PARQUET_START:
        return pl.scan_parquet(path, glob=False)
    if start.startswith(b"{"):
        return pl.scan_ndjson(path, infer_schema_length=None)
    return pl.scan_csv(path, infer_schema=False, glob=False)


def _check_inputs(output: Path, inputs: Mapping[str, Path | None]) -> None:
    for keyword, path in inputs.items():
        if path is None:
            continue
        what = keyword.replace("_", " ")
        if _is_same(output, path):
            raise InputError(f"{output} is the {what}; choose another name for the output")
        if path.is_dir() and _is_inside(output, path):
            raise InputError(f"{output} would become part of the {what}; write it outside the folder {path}")


def _is_same(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()


def _is_inside(path: Path, folder: Path) -> bool:
    """A folder's files and partitions may be links, whose targets are read as well."""
    links = [entry for entry in folder.rglob("*") if entry.is_symlink()]
    places = [path.resolve(), *path.resolve().parents]
    return any(_is_same(place, root) for root in [folder, *links] for place in places)
