"""Guess what each column is for."""

import warnings
from functools import lru_cache

import numpy as np
import polars as pl

from rarefind.encoding.columns import DAY, MAX_ONE_HOT, Category, Column, Date, Number, Parsed, Text, Vector, words
from rarefind.errors import InputError
from rarefind.frames.dates import WRITTEN_DAYS
from rarefind.frames.names import CLOCK_NAME, CODE_NAME, DATE_NAME, SERIAL_NAME, TIME_NAME
from rarefind.frames.parsing import Typed, type_column
from rarefind.frames.spelling import AmbiguousCell, Spelling
from rarefind.frames.text import as_text, with_folded
from rarefind.limits import check_width

SAMPLE_ROWS = 100_000  # a median of this many is within about 0.5% of the spread
MIN_ROWS = 20  # with fewer, distinct or evenly spaced values happen by chance
NEARLY_ALL = 0.95
MAX_WORDS = 5_000
# Times counted from 1970, from 2004 to 2039, which leaves out a measurement with an offset of 1e9.
EPOCHS = [(1_100_000_000 * ticks, 2_200_000_000 * ticks) for ticks in (1, 10**3, 10**6, 10**9)]
CONSECUTIVE = "consecutive whole numbers, one for each row"


@lru_cache(maxsize=2)
def sample_rows(n_rows: int) -> np.ndarray | slice:
    """The same rows every time. They are drawn at random because a stride can fall in step with the data."""
    if n_rows <= 2 * SAMPLE_ROWS:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(n_rows, SAMPLE_ROWS, replace=False))


def guess_column(column: pl.Series, *, categorical: bool, counters: bool) -> tuple[Column, pl.Series]:
    """The column's role and its typed values. With `counters` false, numbers are always taken for measurements."""
    name = column.name
    if column.null_count() == len(column):
        return Column(name, "constant", "it is empty"), column
    if categorical:
        return _category(name, _value_counts(column), "set as categorical"), column
    if column.dtype not in (pl.String, pl.Object):
        return _guess_typed(column, counters), column
    text = as_text(column)
    values, spelling, strays = _typed(text)
    guess = _guess_typed(values, counters)
    if not isinstance(guess, Parsed):
        return (guess, values) if values.dtype == pl.String or not guess.parts() else (_text_column(text), text)
    guess.decimal, guess.date_order, guess.unit, guess.has_strays = *spelling[1:], len(strays) > 0
    if guess.has_strays:
        guess.reason += f'; {len(strays):,} other cell(s), such as "{text[strays[0]][:40]}", count as gaps'
        warnings.warn(f'column "{name}": {guess.reason}', stacklevel=2)
    return guess, values


def _typed(text: pl.Series) -> Typed:
    try:
        return type_column(text)
    except AmbiguousCell as doubt:
        if "--decimal" in doubt.problem and "," not in doubt.cell:  # in a program, 1.234 has a decimal point
            return type_column(text, Spelling(decimal="."))
        raise InputError(f"{str(doubt).rpartition(';')[0]}; convert the column or ignore it") from None


def _guess_typed(column: pl.Series, counters: bool) -> Column:
    name = column.name
    dtype = column.dtype
    if dtype == pl.Boolean:
        return Number(name, "boolean", "true or false")
    if dtype == pl.Duration:
        return Number(name, "duration", "lengths of time, in seconds")
    if dtype.is_temporal():
        return _date(Date(name, "date", "dates or times"), column)
    if dtype.is_numeric():
        return (_not_a_measurement(column) if counters else None) or Number(name, "number", "numbers")
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric():
        lengths = column.arr.len() if dtype == pl.Array else column.list.len()
        if len(widths := lengths.filter(lengths > 0).unique()) == 1:
            check_width(widths[0])
            return Vector(name, "vector", f"lists of {widths[0]:,} numbers", width=widths[0])
    return _text_column(column)


def _date(guess: Date, column: pl.Series) -> Column:
    """Keep a cycle only if the table goes round it: otherwise the rest of the day or week would all be new."""
    seconds = guess.seconds(column)
    seconds = seconds[np.isfinite(seconds)]
    span = np.ptp(seconds) if len(seconds) else 0
    if (column.dtype == pl.Time or span >= 0.9 * DAY) and np.ptp(seconds % DAY) > 0:
        guess.cycles.append("hour")
    if span >= 6 * DAY:
        guess.cycles.append("weekday")
    if not guess.cycles:
        return Column(guess.name, "counter", "times that cover too little to show an hour or a weekday")
    guess.reason += f", used for the {' and '.join(guess.cycles)}"
    return guess


def _not_a_measurement(column: pl.Series) -> Column | None:
    """An id, a code, a date or a counter, if the numbers are one. The first values rule out most columns."""
    name = column.name
    numbers = column.drop_nulls() if column.has_nulls() else column
    head = numbers.head(200).cast(pl.Float64).to_numpy()
    head = head[np.isfinite(head)]
    if not len(head):
        return None
    whole = bool((head == np.rint(head)).all())
    if whole and ((is_code := CODE_NAME.search(name)) or SERIAL_NAME.search(name)):
        if numbers.n_unique() >= NEARLY_ALL * len(numbers) and (is_code or len(numbers) >= MIN_ROWS):
            return Column(name, "id", "named like an id, with a different value in each row")
        if is_code:
            return _category(name, _value_counts(column), "named like a code, so its order means nothing")
    clock_name, date_name = CLOCK_NAME.search(name), DATE_NAME.search(name)
    n_turns = min(np.count_nonzero(head[1:] > head[:-1]), np.count_nonzero(head[1:] < head[:-1]))
    ordered = len(head) >= MIN_ROWS and n_turns < 0.03 * len(head) and (clock_name or head[0] != head[-1])
    ranges = [(low, high) for low, high in EPOCHS + (WRITTEN_DAYS if date_name else []) if low < head[0] < high]
    distinct = whole and len(head) >= MIN_ROWS and len(set(head.tolist())) >= NEARLY_ALL * len(head)
    if not (ordered or ranges or distinct):
        return None
    values = numbers.cast(pl.Float64).drop_nans().to_numpy()
    with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
        steady = ordered and _is_steady(values)
        if any(low < values.min() and values.max() < high for low, high in ranges) and (
            date_name or TIME_NAME.search(name) or (steady and np.ptp(values) < values.min() / 10)
        ):
            return _date(Date(name, "date", "dates written as numbers"), column)
        if distinct:
            steps = np.diff(np.sort(values))
            if np.mean(steps == 1) > 0.5 and np.mean(steps == 0) < 1 - NEARLY_ALL:
                return Column(name, "counter", CONSECUTIVE)
        if ordered and ((steady and clock_name) or _has_even_steps(values)):
            return Column(name, "counter", "it moves steadily with the row number")
    return None


def _is_steady(values: np.ndarray) -> bool:
    """Whether the values keep near a straight line from first to last, which a sorted bell curve does not."""
    progress = (values - values[0]) / (values[-1] - values[0])
    return bool(np.abs(progress - np.linspace(0, 1, len(values))).max() < 0.15)


def _has_even_steps(values: np.ndarray) -> bool:
    """Tell a counter from a sorted measurement, whose steps vary at least as much as their mean."""
    steps = np.diff(values) * np.sign(values[-1] - values[0])
    return bool(steps.min() > 0 and steps.std() < (1 - 3.5 / np.sqrt(len(steps))) * steps.mean())


def _value_counts(column: pl.Series) -> pl.DataFrame:
    """Each value as first written and its count, the most frequent first and ties by first appearance."""
    parts = as_text(column).to_frame("value").iter_slices(SAMPLE_ROWS)  # grouping takes memory for every row
    spellings = pl.concat(part.group_by("value", maintain_order=True).len("count") for part in parts)
    values = with_folded(spellings.lazy()).drop_nulls().group_by("plain", maintain_order=True)
    counts = values.agg(pl.col("value").first(), pl.col("count").sum())
    return counts.sort("count", descending=True, maintain_order=True).collect(engine="in-memory")


def _category(name: str, counts: pl.DataFrame, reason: str = "") -> Column:
    if counts.is_empty():
        return Column(name, "constant", "it is empty")
    summary = f"{len(counts):,} different values" if len(counts) > 1 else "one value"
    reason = f"{reason}; {summary}" if reason else summary
    return Category(name, "category", reason, counts["value"].to_list(), counts["count"].to_list())


def _text_column(column: pl.Series) -> Column:
    name = column.name
    sample = column[sample_rows(len(column))]
    counts = _value_counts(sample)
    n_filled = int(counts["count"].sum())
    n_single = (counts["count"] == 1).sum()
    if n_single > n_filled / 2:
        is_sentences = (counts["plain"].str.count_matches(" ") >= 2).sum() > len(counts) / 2
        if is_sentences and len(counts) > MIN_ROWS and not CODE_NAME.search(name):
            common = (
                words(counts["plain"])
                .explode()
                .drop_nulls()
                .to_frame("word")
                .group_by("word", maintain_order=True)
                .len("count")
            )
            common = common.filter(pl.col("count") > 2).sort("count", descending=True, maintain_order=True)[:MAX_WORDS]
            return Text(name, "text", "free text", common["word"].to_list(), common["count"].to_list())
    if len(sample) < len(column) and (len(counts) <= MAX_ONE_HOT or n_single < n_filled):
        counts = _value_counts(column)
        n_filled = int(counts["count"].sum())
    if len(counts) >= NEARLY_ALL * n_filled > 0 and (n_filled >= MIN_ROWS or CODE_NAME.search(name)):
        return Column(name, "id", "a different value in nearly every row")
    return _category(name, counts)
