"""Rules for a file of any size, in bounded memory."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from rarefind.compute.progress import task
from rarefind.detection.detector import RareDetector
from rarefind.detection.rules.choosing import Writing, columns_in, writing_of
from rarefind.detection.rules.fitting import fit_rules, sample_verdicts
from rarefind.detection.rules.ruleset import Rules
from rarefind.detection.streams import BATCH_BYTES, load_history
from rarefind.frames.formats import UNKNOWN, Format
from rarefind.reading.file import File
from rarefind.reading.options import ReadOptions
from rarefind.reading.source import ReadRequest
from rarefind.reading.sources import open_source
from rarefind.reading.table import naming_damage, read_batches


def rules_for_file(
    detector: RareDetector, path: Path, *, history: Any = None, **reading: Any
) -> tuple[Rules, list[str]]:
    """The rules, and the reader's notes. The SQL suits a table that a database loads from this very file."""
    model = detector.model_
    history, history_notes = load_history(model, history, reading)
    notes = dict.fromkeys(history_notes)
    formats: dict[str, Format] = {}

    def read() -> Iterator[pl.DataFrame]:
        with task("Reading the table") as advance:
            for batch in read_batches(path, like=model.encoder.spellings(), batch_bytes=BATCH_BYTES, **reading):
                notes.update(dict.fromkeys(batch.notes))
                formats.update(batch.formats)
                yield batch.frame
                advance(len(batch.frame))

    standings = model.encoder.standings_
    frames = standings.extend_pieces(read, history) if standings else read()
    sample = sample_verdicts(model, ((frame, detector.predict(frame)) for frame in frames))
    writings: dict[str, Writing] = {}
    with naming_damage(path):  # once more, since the reader has turned $1,200 into 1200, and N/A into a gap
        source = open_source(File(path.expanduser(), ReadOptions(**reading)))
        for chunk in source.chunks(ReadRequest(BATCH_BYTES)):
            for name, column in columns_in(model.encoder, chunk.columns).items():
                decimal = formats.get(name, UNKNOWN).decimal
                found = writing_of(column, chunk[name], decimal=decimal, is_delimited=bool(source.separator))
                writings[name] = max(found, writings.get(name, found))
    return fit_rules(model, sample, writings), list(notes)
