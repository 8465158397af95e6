"""Score a file of any size, in bounded memory."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from rarefind.compute.blocks import map_blocks
from rarefind.compute.process import require_polars
from rarefind.compute.progress import task
from rarefind.detection.assessment import assess, carried
from rarefind.detection.broken import batch_findings, refuse_broken
from rarefind.detection.fitted import Fitted, alert_cut
from rarefind.detection.model import Model
from rarefind.encoding.findings import Finding
from rarefind.errors import InputError, option
from rarefind.frames.convert import as_frame, find_columns, plain_name
from rarefind.reading.address import as_location
from rarefind.reading.sources.parquet import ParquetFile, parquet_files
from rarefind.reading.table import Table, naming_damage, read_batches

BATCH_BYTES = 2**24  # large enough to keep all threads busy, and small beside any machine's memory
PIECE_CELLS = 2**21  # of a Parquet folder, for one thread or worker at a time; about a second's work
FEWEST_PIECE_ROWS = 1024  # however wide the table, since each piece opens its file again
HISTORY_OPTIONS = ("encoding", "decimal", "date_order")  # the others say where the scored table lies in its file


class _Job(NamedTuple):
    model: Model
    cut: float
    keep: list[str]


class _Batch(NamedTuple):
    scored: pl.DataFrame
    notes: list[str]  # the reader's
    findings: list[Finding]


class _Piece(NamedTuple):
    """Some rows of a folder. It is plain data, since a worker's polars may not unpickle the client's plans."""

    file: ParquetFile
    start: int
    n_rows: int


def score_file(
    detector: Fitted,
    path: str | Path,
    *,
    keep: str | Sequence[str] = (),
    history: Any = None,
    allow_broken: bool = False,
    **reading: Any,
) -> Iterator[Table]:
    """Yield `detector.assess` of each batch of a file, with `row` counted from 1, and the notes that are new.

    A folder of Parquet files is read and scored piece by piece, on threads or on a cluster's workers.

    Parameters
    ----------
    keep : column names, optional
        Columns of the file to put beside the scores, after the id.
    history : table or path, optional
        The earlier rows, for a detector with entities. The file's own rows may come in any order.

    Raises
    ------
    InputError
        At a batch in which a column is plainly broken. With `allow_broken`, here or on the detector, that is a note.
    """
    require_polars()
    n_rows = 0
    said_notes: set[str] = set()
    said_findings: set[tuple[str, str]] = set()
    job = _Job(detector.model_, alert_cut(detector), [keep] if isinstance(keep, str) else list(keep))
    history, history_notes = load_history(job.model, history, reading)
    with task("Scoring") as advance:
        for batch in _scored_batches(job, as_location(path).expanduser(), history, reading):
            if not (allow_broken or detector.allow_broken):
                refuse_broken(batch.findings, file_row=n_rows + 1)
            notes = [note for note in history_notes + batch.notes if note not in said_notes]
            said_notes.update(notes)
            for finding in batch.findings:  # each batch would repeat it with other figures
                if (finding.column, finding.kind) not in said_findings:
                    said_findings.add((finding.column, finding.kind))
                    notes.append(finding.message)
            yield Table(batch.scored.with_row_index("row", n_rows + 1), notes)
            n_rows += len(batch.scored)
            advance(len(batch.scored))


def load_history(model: Model, history: Any, reading: dict[str, Any]) -> tuple[pl.DataFrame | None, list[str]]:
    """The earlier rows, from a table or a file, and the reader's notes. Of a file, only the needed columns are held."""
    if history is None:
        return None, []
    encoder = model.encoder
    if encoder.standings_ is None:
        raise InputError(f"{option('history')} is for a model that was trained with {option('entity')}")
    if not isinstance(history, str | Path):
        return encoder.named(history), []
    needed = {plain_name(source.name) for source in encoder.standings_.sources}
    options = {name: value for name, value in reading.items() if name in HISTORY_OPTIONS}
    frames = []
    notes = []
    for frame, new_notes in read_batches(history, like=encoder.spellings(), batch_bytes=BATCH_BYTES, **options):
        frame = encoder.named(frame)
        names = [name for name in frame.columns if plain_name(name) in needed]
        frames.append(frame[names] if names else frame)  # another table is refused later, by its columns
        notes += [f"in the history, {note}" for note in new_notes]
    return pl.concat(frames, how="diagonal_relaxed"), notes


def _scored_batches(job: _Job, path: Path, history: pl.DataFrame | None, reading: dict[str, Any]) -> Iterator[_Batch]:
    encoder = job.model.encoder
    is_in_pieces = path.is_dir() and not reading.get("query") and encoder.standings_ is None
    pieces = _pieces(job.model, path.resolve()) if is_in_pieces else []
    if pieces:
        blocks = map_blocks(_score_piece, job, pieces, n_items=len(pieces), block_size=1, description="Scoring files")
        with naming_damage(path):
            yield from (batch for _, batch in blocks)
        return
    notes: list[str] = []

    def read() -> Iterator[pl.DataFrame]:
        notes.clear()  # with entities, this is called twice
        for batch in read_batches(path, like=encoder.spellings(), batch_bytes=BATCH_BYTES, **reading):
            notes.extend(batch.notes)
            yield encoder.named(batch.frame)

    for frame in encoder.standings_.extend_pieces(read, history) if encoder.standings_ else read():
        yield _scored(job, frame, notes.copy())
        notes.clear()


def _scored(job: _Job, frame: pl.DataFrame, notes: list[str]) -> _Batch:
    scored = assess(job.model, frame, job.cut)
    for column in carried(frame, find_columns(job.keep, frame.columns)):
        if column.name not in scored.columns:
            scored.insert_column(scored.get_column_index("class"), column)
    return _Batch(scored, notes, batch_findings(job.model, frame))


def _pieces(model: Model, folder: Path) -> list[_Piece]:
    """The folder in slices, found from the files' footers alone.

    There are none if the files differ in their columns, or hold numbers or dates as text: those need one reader
    that sees them all, to decide on a date order and a decimal mark.
    """
    with naming_damage(folder):
        files = parquet_files(folder)
        schemas = [dict(file.scan().collect_schema()) for file in files]
        if not files or any(schema != schemas[0] for schema in schemas):
            return []
        parsed = {plain_name(column.name) for column in model.encoder.columns_ if column.is_parsed}
        for name, dtype in schemas[0].items():
            if plain_name(name) in parsed and dtype in (pl.String, pl.Categorical, pl.Enum):
                return []
        size = max(FEWEST_PIECE_ROWS, PIECE_CELLS // len(schemas[0]))
        pieces = []
        for file in files:
            n_rows = file.scan().select(pl.len()).collect().item()
            pieces += [_Piece(file, start, size) for start in range(0, n_rows, size)]
    return pieces


def _score_piece(job: _Job, pieces: list[_Piece], position: int, _: int) -> _Batch:
    piece = pieces[position]
    frame = as_frame(piece.file.scan().slice(piece.start, piece.n_rows).collect())
    return _scored(job, frame, [])
