"""Train on a file and score a file, of any size, in bounded memory."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rarefind.compute.blocks import map_blocks
from rarefind.compute.progress import task
from rarefind.detection.detector import RareDetector, check_threshold, fit_on_sample
from rarefind.detection.sample import Sample, sample_batches
from rarefind.encoding.columns import Parsed
from rarefind.errors import InputError
from rarefind.frames.convert import as_frame, find_columns, plain_name
from rarefind.frames.text import as_text, folded
from rarefind.learning.labels import UNLABELED, check_class_count
from rarefind.reading.sources import parquet_parts
from rarefind.reading.table import Table, naming_damage, read_batches

BATCH_BYTES = 2**24
PIECE_CELLS = 2**21  # of a Parquet folder, for one thread or worker at a time


def fit_file(detector: RareDetector, path: Path, target: str, **reading: Any) -> list[str]:
    """Fit on a file whose column `target` has the labels, or is empty in unlabelled rows; returns the reader's notes.

    Labels are text as first written. Case and stray spaces make no new class, there or in `detector.normal`.
    """
    notes: list[str] = []
    codes: dict[str, int] = {}
    names: list[str] = []
    as_written: list[Any] = [target, *detector.ignore, *detector.categorical, *filter(None, [detector.id])]  # type: ignore[misc]

    def batches() -> Iterator[tuple[pl.DataFrame, np.ndarray]]:
        with task("Reading the table") as advance:
            for frame, more_notes in read_batches(path, text=as_written, batch_bytes=BATCH_BYTES, **reading):
                notes.extend(more_notes)
                labels = as_text(frame[find_columns(target, frame.columns)[0]])
                spellings = labels.drop_nulls().unique(maintain_order=True)
                found = []
                for written, plain in zip(spellings, folded(spellings), strict=True):
                    if plain is not None and plain not in codes:
                        check_class_count(len(names) + 1)
                        codes[plain] = len(names)
                        names.append(written.strip())
                    found.append(codes.get(plain, UNLABELED))
                coded = labels.replace_strict(spellings, found, default=UNLABELED, return_dtype=pl.Int64)
                yield frame.drop(labels.name), coded.to_numpy()
                advance(len(frame))

    def sampler(rng: np.random.Generator) -> Sample:
        sample = sample_batches(batches(), rng)
        if not names:
            raise InputError(f'column "{target}" holds no label; fill in some, or label rows with `rarefind label`')
        if detector.normal:
            typed = zip(detector.normal, folded(pl.Series(detector.normal, dtype=pl.String)), strict=True)
            detector.normal = [names[codes[plain]] if plain in codes else label for label, plain in typed]
        classes, positions = np.unique(np.array(names, object), return_inverse=True)
        return sample.with_classes(classes, positions)

    check_threshold(detector.alert_rate, detector.threshold)
    rng = np.random.default_rng(detector.random_state)
    fit_on_sample(detector, sampler(rng), rng)
    return notes


def score_file(detector: RareDetector, path: str | Path, **reading: Any) -> Iterator[Table]:
    """Yield `detector.assess` of each batch of a file, with `row` counted from 1, and the notes that are new.

    A folder of Parquet files is read and scored piece by piece, on threads or on a cluster's workers.
    """
    path, n_rows = Path(path).expanduser(), 0
    said: set[str] = set()
    with task("Scoring") as advance:
        for frame, notes in _scored_batches(detector, path, reading):
            # Each batch repeats a column's note with other figures; the words before them say which note it is.
            new = {note.partition(" is now typically ")[0]: note for note in reversed(notes)}
            yield Table(frame.with_row_index("row", n_rows + 1), [new[key] for key in reversed(new) if key not in said])
            said.update(new)
            n_rows += len(frame)
            advance(len(frame))


def _scored_batches(detector: RareDetector, path: Path, reading: dict[str, Any]) -> Iterator[Table]:
    if path.is_dir() and (pieces := _pieces(detector, path.resolve())):
        blocks = map_blocks(
            _score_piece, detector, pieces, n_items=len(pieces), block_size=1, description="Scoring files"
        )
        with naming_damage(path):
            yield from (table for _, table in blocks)
    else:
        for frame, notes in read_batches(
            path, like=detector.model_.encoder.spellings(), batch_bytes=BATCH_BYTES, **reading
        ):
            yield _scored(detector, frame, notes)


def _pieces(detector: RareDetector, folder: Path) -> list[pl.LazyFrame]:
    """The folder in slices, found from the files' footers alone.

    There are none if the files differ in their columns, or hold numbers or dates as text: those need one reader
    that sees them all, to decide on a date order and a decimal mark.
    """
    with naming_damage(folder):
        parts = parquet_parts(folder)
        schema, *others = (part.collect_schema() for part in parts)
        parsed = {plain_name(column.name) for column in detector.columns_ if isinstance(column, Parsed)}
        texts = {plain_name(name) for name, dtype in schema.items() if dtype in (pl.String, pl.Categorical, pl.Enum)}
        if parsed & texts or any(dict(other) != dict(schema) for other in others):
            return []
        size = max(1024, PIECE_CELLS // len(schema))
        lengths = [part.select(pl.len()).collect().item() for part in parts]
    return [part.slice(start, size) for part, n in zip(parts, lengths, strict=True) for start in range(0, n, size)]


def _score_piece(detector: RareDetector, pieces: list[pl.LazyFrame], index: int, _: int) -> Table:
    return _scored(detector, as_frame(pieces[index].collect()), [])


def _scored(detector: RareDetector, frame: pl.DataFrame, notes: list[str]) -> Table:
    return Table(detector.assess(frame), notes + detector.changed_scales(frame))
