"""Join frames that have the same columns, in types that may differ: a piece of whole numbers, a piece of gaps."""

from collections.abc import Iterable

import polars as pl

from rarefind.frames.text import as_text

MOST_FRAMES = 200  # that are held apart; a frame of one row takes about 50 times the room of its cells


class Pile:
    """Rows that come in pieces of any size."""

    def __init__(self) -> None:
        self._frames: list[pl.DataFrame] = []
        self.n_rows = 0

    def add(self, frame: pl.DataFrame) -> None:
        self._frames.append(frame)
        self.n_rows += len(frame)
        if len(self._frames) > MOST_FRAMES:
            self._frames = [self._joined()]

    def take(self) -> pl.DataFrame:
        """All rows, which leaves the pile empty."""
        frame = self._joined()
        self._frames = []
        self.n_rows = 0
        return frame

    def _joined(self) -> pl.DataFrame:
        dtypes = common_dtypes(frame.dtypes for frame in self._frames)
        return pl.concat([with_dtypes(frame, dtypes) for frame in self._frames], rechunk=True)


def common_dtypes(frames: Iterable[list[pl.DataType]]) -> list[pl.DataType]:
    """For each column, its one type apart from that of gaps alone; or else floats or text."""
    common: list[pl.DataType] = []
    for dtypes in zip(*frames, strict=True):
        found = set(dtypes) - {pl.Null()}
        if len(found) <= 1:
            common.append(found.pop() if found else pl.Null())
        elif all(dtype.is_numeric() for dtype in found):
            common.append(pl.Float64())
        else:
            common.append(pl.String())
    return common


def with_dtypes(frame: pl.DataFrame, dtypes: list[pl.DataType]) -> pl.DataFrame:
    if frame.dtypes == dtypes:
        return frame
    pairs = zip(frame, dtypes, strict=True)
    return pl.DataFrame([as_text(column) if dtype == pl.String else column.cast(dtype) for column, dtype in pairs])
