"""Join frames that have the same columns, in types that may differ: a piece of whole numbers, a piece of gaps."""

from collections.abc import Iterable, Sequence

import numpy as np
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
        by_column = zip(*(frame.get_columns() for frame in self._frames), strict=True)
        return pl.DataFrame(list(map(_joined_column, by_column)))


def _joined_column(parts: Sequence[pl.Series]) -> pl.Series:
    """The parts of each type are converted together, since that may take a millisecond however short they are."""
    groups: dict[pl.DataType, list[pl.Series]] = {}
    rows: dict[pl.DataType, list[np.ndarray]] = {}
    n_rows = 0
    for part in parts:
        dtype = part.dtype
        groups.setdefault(dtype, []).append(part)
        rows.setdefault(dtype, []).append(np.arange(n_rows, n_rows + len(part)))
        n_rows += len(part)
    common = common_dtype(groups)
    joined = pl.concat([converted(pl.concat(group, rechunk=True), common) for group in groups.values()])
    if len(groups) == 1:
        return joined
    return joined[np.argsort(np.concatenate([part for own in rows.values() for part in own]), kind="stable")]


def common_dtype(dtypes: Iterable[pl.DataType]) -> pl.DataType:
    """The one type apart from that of gaps alone; or else floats or text."""
    found = set(dtypes) - {pl.Null()}
    if len(found) <= 1:
        return found.pop() if found else pl.Null()
    return pl.Float64() if all(dtype.is_numeric() for dtype in found) else pl.String()


def converted(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    return as_text(column) if dtype == pl.String else column.cast(dtype)
