"""A moment as points on the daily and weekly circles, so that later rows are not strange for being later."""

import datetime as dt
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import polars as pl

from rarefind.encoding.candidates import Candidate
from rarefind.encoding.findings import MIN_COMPARED, MINORITY, Finding
from rarefind.encoding.histograms import Histogram, histogram_of_bars
from rarefind.encoding.kinds.counter import Counter, moves_one_way
from rarefind.encoding.kinds.parsed import Parsed
from rarefind.encoding.kinds.protocol import Column, Feature, Part
from rarefind.encoding.scaling import Scale
from rarefind.frames.dates import ISO_DATE, LEAST_TICKS, WRITTEN_DAYS, as_moments
from rarefind.frames.formats import Format, Typed
from rarefind.frames.name_patterns import DATE_NAME, TIME_NAME
from rarefind.frames.parsing import type_column
from rarefind.frames.zones import on_clock

BLOCK_ROWS = 2**15  # whose intermediate results stay in the processor's cache
DAY = 86_400.0
PERIODS = {"hour": DAY, "weekday": 7 * DAY}
SAME_TIME = {"hour": 2 * np.pi / 24, "weekday": np.pi / 7}  # an hour, and half a day, along their unit circles
# Times counted from 1970, from 2004 to 2039, which leaves out a measurement with an offset of 1e9.
EPOCHS = [(1_100_000_000 * ticks, 2_200_000_000 * ticks) for ticks in (1, 10**3, 10**6, 10**9)]


_MOMENTS = (pl.Datetime, pl.Date, pl.Time)
_EPOCH = dt.datetime(1970, 1, 1)


@dataclass
class Date(Parsed):
    roles = ("date",)

    cycles: list[str] = field(default_factory=list)
    cell_kind: str = ""  # "date" or "time"; empty for dates written as numbers
    midnight_share: float = 0.0

    @classmethod
    def recognize(cls, candidate: Candidate) -> Column | None:
        dtype = candidate.values.dtype
        if dtype in _MOMENTS:
            column = cls(candidate.name, "date", "dates or times", cell_kind="time" if dtype == pl.Time else "date")
            column.adopt_spelling(Format(zone=getattr(dtype, "time_zone", None) or ""))
        elif are_written_as_numbers(candidate):
            column = cls(candidate.name, "date", "dates written as numbers")
            column.adopt_spelling(Format(zone="UTC" if candidate.head[0] > LEAST_TICKS else ""))
        else:
            return None
        column._choose_cycles(candidate.values)
        if not column.cycles:
            return Counter(column.name, "counter", "times that cover too little to show an hour or a weekday")
        column.reason += f", used for the {' and '.join(column.cycles)}"
        return column.with_spelling_of(candidate)

    def _choose_cycles(self, values: pl.Series) -> None:
        """Keep a cycle only if the table goes round it: otherwise the rest of the day or week would all be new."""
        seconds = self._seconds(values)
        seconds = seconds[np.isfinite(seconds)]
        if not len(seconds):
            return
        span = np.ptp(seconds)
        clock = _remainder(seconds, DAY)
        self.midnight_share = float(np.mean(clock == 0))
        if (values.dtype == pl.Time or span >= 0.9 * DAY) and np.ptp(clock) > 0:
            self.cycles.append("hour")
        if span >= 6 * DAY:
            self.cycles.append("weekday")

    def parts(self) -> list[Part]:
        return [
            Part(cycle, axis, fixed_scale=1.0, radius=SAME_TIME[cycle])  # one scale for both keeps the circle round
            for cycle in self.cycles
            for axis in ("sin", "cos")
        ]

    @property
    def zone(self) -> str:
        """Whose clock is read, so that an instant means the same however it is written. If empty, each cell's own."""
        return self.written_as.get("zone", "")

    @cached_property
    def _tzinfo(self) -> dt.tzinfo | None:
        with suppress(ValueError):
            return dt.datetime.strptime(self.zone, "%z").tzinfo
        with suppress(ZoneInfoNotFoundError):  # polars brings its own zones, and Python may have none
            return ZoneInfo(self.zone)
        return None

    def spelling(self) -> Format:
        return self.file_format(self.cell_kind) if self.cell_kind else Format(format1=self.format1)

    def parse(self, text: pl.Series) -> Typed:
        typed = type_column(text, self.hint(self.cell_kind))
        if typed.format.kind == "text":
            return super().parse(text)
        return typed

    def _seconds(self, cells: pl.Series) -> np.ndarray:
        """Seconds from 1970 by the column's clock."""
        cells = self.typed(cells)
        if cells.dtype.is_numeric() or cells.null_count() == len(cells):
            cells = as_moments(cells.cast(pl.Float64), self.zone)
        if cells.dtype == pl.Time:
            return cells.to_physical().to_numpy() / 1e9
        if cells.dtype == pl.Date:
            return cells.to_physical().to_numpy() * DAY
        if cells.dtype == pl.Datetime:
            return on_clock(cells, self.zone).dt.epoch("us").to_numpy() / 1e6
        raise self.wrong_type(cells)

    def from_seconds(self, seconds: Any) -> list[Any]:
        """The sine and cosine on each cycle, of one moment or of an array of them."""
        waves = []
        for cycle in self.cycles:
            period = PERIODS[cycle]
            angle = np.float32(_remainder(seconds, period) * (2 * np.pi / period))
            waves += [np.sin(angle), np.cos(angle)]
        return waves

    def read(self, cells: pl.Series) -> list[pl.Series]:
        seconds = self._seconds(cells)
        blocks = np.split(seconds, range(BLOCK_ROWS, len(seconds), BLOCK_ROWS))
        with np.errstate(invalid="ignore"):  # an infinite time is a gap
            waves = [self.from_seconds(block) for block in blocks]
        return [pl.Series(np.hstack(parts)) for parts in zip(*waves, strict=True)]

    def read_cell(self, cell: Any) -> list[float] | None:
        if isinstance(cell, str) and ISO_DATE.fullmatch(cell):
            with suppress(ValueError):
                cell = dt.datetime.fromisoformat(cell)
        if type(cell) is dt.date:
            return self.from_seconds((cell - _EPOCH.date()).days * DAY)
        if not isinstance(cell, dt.datetime) or cell != cell:  # pandas' NaT is a datetime too
            return None
        if cell.tzinfo and self.zone:
            if self._tzinfo is None:
                return None
            cell = cell.astimezone(self._tzinfo)
        return self.from_seconds((cell.replace(tzinfo=None) - _EPOCH).total_seconds())

    def identity(self, cells: pl.Series) -> list[pl.Series]:
        """Moments a week apart have the same readings."""
        return [pl.Series(self._seconds(cells)), *super().identity(cells)]

    def needs_no_check(self, cells: list[Any]) -> bool:
        moments = [cell for cell in cells if isinstance(cell, dt.datetime)]
        return len({moment.minute for moment in moments}) > 1  # summer time moves a midnight by a whole hour

    def check(self, cells: pl.Series, readings: list[pl.Series], scales: list[Scale | None]) -> Finding | None:
        seconds = self._seconds(cells)
        seconds = seconds[np.isfinite(seconds)]
        if "hour" not in self.cycles or len(seconds) < MIN_COMPARED or self.midnight_share >= MINORITY:
            return None
        if (seconds % DAY).any():
            return None
        message = f'column "{self.name}" has dates alone, and had times of day when fitting; export it with its times'
        return Finding(self.name, "dates", message, is_broken=True)

    def validate(self) -> None:
        super().validate()
        if not self.cycles or not set(self.cycles) <= set(PERIODS) or self.cell_kind not in ("", "date", "time"):
            raise ValueError("a date's cycles or cells are unknown")

    def contrast(self, feature: Feature, own: pl.Series, rest: pl.Series) -> tuple[str, str]:
        if own.dtype not in _MOMENTS:
            return "differs", ""
        pattern = "hour %H" if feature.kind == "hour" else "%A"
        return super().contrast(feature, own.dt.to_string(pattern), rest.dt.to_string(pattern))

    def histogram(self, cells: pl.Series, sample: pl.Series) -> Histogram | None:
        if cells.dtype not in _MOMENTS:
            return None
        if "hour" in self.cycles:
            return histogram_of_bars(sample, lambda moments: moments.dt.hour(), 24, ("00:00", "24:00"))
        return histogram_of_bars(sample, lambda moments: moments.dt.weekday() - 1, 7, ("Monday", "Sunday"))


def are_written_as_numbers(candidate: Candidate) -> bool:
    """Whether the numbers all lie where dates do, and either the name or their steady rise says that they are."""
    if not len(candidate.head):
        return False
    is_named_date = DATE_NAME.search(candidate.name)
    ranges = EPOCHS + WRITTEN_DAYS if is_named_date else EPOCHS
    ranges = [(low, high) for low, high in ranges if low < candidate.head[0] < high]
    if not ranges:
        return False
    first = candidate.numbers.min()
    last = candidate.numbers.max()
    if not any(low < first and last < high for low, high in ranges):
        return False
    if is_named_date or TIME_NAME.search(candidate.name):
        return True
    covers_a_few_years = last - first < first / 10
    return bool(covers_a_few_years and moves_one_way(candidate) and candidate.is_steady)


def _remainder(seconds: Any, period: float) -> Any:
    """As `%`, which takes several times as long on floats."""
    return seconds - np.floor(seconds / period) * period
