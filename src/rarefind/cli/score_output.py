"""Where `rarefind score` writes, and in which format."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import IO, TYPE_CHECKING

from rarefind.cli import outputs
from rarefind.cli.console import printable
from rarefind.errors import InputError
from rarefind.files import atomic_writer, is_stream
from rarefind.wording import counted

if TYPE_CHECKING:
    import polars as pl

    from rarefind.frames.sinks import Sink


class OutputFormat(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"
    PARQUET = "parquet"


SUFFIXES = {".jsonl": OutputFormat.JSONL, ".ndjson": OutputFormat.JSONL, ".parquet": OutputFormat.PARQUET}


def output_format(output: Path | None, chosen: OutputFormat | None) -> OutputFormat:
    chosen = chosen or SUFFIXES.get(output.suffix.lower() if output else "", OutputFormat.CSV)
    if chosen == OutputFormat.CSV:
        outputs.check_csv_name(output)
    if chosen == OutputFormat.PARQUET and not output and sys.stdout.isatty():
        raise InputError("Parquet is not for a screen; name a file with -o")
    return chosen


class ScoreOutput:
    """A file of scores appears whole or not at all, except that the text of a stream's can be read as it grows."""

    def __init__(self, path: Path | None, written_as: OutputFormat, *, only_flagged: bool, is_live: bool) -> None:
        self.path = path
        self.is_on_screen = not path and sys.stdout.isatty()
        self._written_as = written_as
        self._only_flagged = only_flagged
        self._is_growing = is_live and written_as != OutputFormat.PARQUET
        self._open_files = ExitStack()
        self._sink: Sink | None = None
        self.n_rows = 0
        self.n_alerts = 0
        self.n_unknown = 0
        self.n_errors = 0

    @contextmanager
    def opened(self) -> Iterator[None]:
        with self._open_files:
            if not self._is_growing:  # a growing one waits for its first row, so that a refusal loses nothing
                self._sink = self._new_sink()
            yield
            assert self._sink is not None
            self._sink.finish()

    def write(self, scored: "pl.DataFrame") -> None:
        import polars as pl

        from rarefind.detection.assessment import DECIMALS, FIGURES
        from rarefind.frames.text import as_text

        is_flagged = scored["alert"] | scored["unknown"]
        self.n_rows = scored["row"][-1] if len(scored) else self.n_rows
        self.n_alerts += int(scored["alert"].sum())
        self.n_unknown += int(scored["unknown"].sum())
        self.n_errors += is_flagged.null_count()
        if self._only_flagged:
            scored = scored.filter(is_flagged.fill_null(True))
        scored = scored.with_columns(pl.col(FIGURES).round(DECIMALS))
        if self._written_as == OutputFormat.CSV:  # a kept 5 is then not 5.0 in a batch that also has 5.5
            scored = scored.with_columns(map(as_text, scored.select(pl.selectors.float().exclude(FIGURES))))
        if self.is_on_screen:
            scored = scored.with_columns(pl.col(pl.String).map_elements(printable, pl.String)).rename(printable)
        self._sink = self._sink or self._new_sink()
        self._sink.write(scored)

    def summary(self) -> str:
        summary = f"{counted(self.n_rows, 'row')}: {counted(self.n_alerts, 'alert')}, {self.n_unknown:,} unknown"
        return f"{summary}, {counted(self.n_errors, 'error')}" if self.n_errors else summary

    def _new_sink(self) -> "Sink":
        from rarefind.frames.sinks import CsvSink, JsonLinesSink, ParquetSink

        file: IO[bytes] = sys.stdout.buffer
        folder = None
        if self.path and self._is_growing and not is_stream(self.path):
            file = self._open_files.enter_context(self.path.open("wb"))
        elif self.path:
            file = self._open_files.enter_context(atomic_writer(self.path))
            folder = None if is_stream(self.path) else self.path.parent
        if self._written_as == OutputFormat.PARQUET:
            return self._open_files.enter_context(closing(ParquetSink(file, folder)))
        return JsonLinesSink(file) if self._written_as == OutputFormat.JSONL else CsvSink(file)
