"""Dates, times of day and durations as people write them. A time keeps its local clock and loses its zone."""

import polars as pl

from rarefind.frames.names import DATE_NAME
from rarefind.frames.spelling import AmbiguousCell, Spelling

DATE_ORDERS = ("dmy", "mdy", "ymd")
WRITTEN_DAYS = [(32_874, 51_136), (19_000_101, 21_000_101)]  # in a spreadsheet from 1990 to 2039, and as 20240131

_MONTH_NAMES = (
    "jan|ene", "feb|fév|fev", "mar|mär|mrz", "apr|avr|abr", "may|mai", "jun|juin",
    "jul|juil", "aug|aoû|ago", "sep|set", "oct|okt|out", "nov", "dec|dez|déc|dic",
)  # fmt: skip
_MONTHS = {name: str(month) for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split("|")}
_MONTH = f"({'|'.join(_MONTHS)})"
_CLOCK = r"(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2}(?:[.,][0-9]+)?))?\s?(?:(?<half>[ap])\.?m\.?)?"
_PART = r"[0-9]{1,4}|\p{L}{3,10}"
_DATE = (
    rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?<a>{_PART})(?:st|nd|rd|th)?(?<mark>[-/. ]) ?"
    rf"(?<b>{_PART})(?:st|nd|rd|th)?[-/., ] ?(?<c>[0-9]{{1,4}})"
    rf"(?:(?:[t :]|, | at ){_CLOCK}\s?(?:[a-z]{{1,4}})?(?:[-+][0-9]{{2}}:?(?:[0-9]{{2}})?)?)?$"
)
_YEAR_LAST = r"^(\D+ [0-9]{1,2}) ([0-9:]{5,8})(?: [A-Z]+)? ([0-9]{4})$"  # Wed Jan 31 09:30:00 2024
_DURATION = r"^(?:'?(?<days>-?[0-9]+) days?,? \+?)?(?<hour>[0-9]+):(?<minute>[0-5][0-9])(?::(?<second>[0-9.]+))?$"
_ISO_FORMATS = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f")


def read_dates(text: pl.Series, hint: Spelling, *, settle: bool = True) -> tuple[pl.Series, Spelling]:
    """The moments in stripped text, with null for any other cell.

    A cell such as 01/02/2024 follows the order that its column shows, or else the hint's. If there is neither, it is
    an `AmbiguousCell`, unless `settle` is false.
    """
    if text.str.contains("^[0-9]{4}-").all():
        for form in _ISO_FORMATS:
            if not text.drop_nulls().head(1).str.to_datetime(form, strict=False).has_nulls():
                moments = text.str.to_datetime(form, time_unit="us", strict=False, cache=False)
                if moments.null_count() == text.null_count():
                    return moments, hint
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if DATE_NAME.search(text.name) and any(numbers.is_between(*days).sum() > text.count() / 2 for days in WRITTEN_DAYS):
        return as_moments(numbers.set(numbers.fill_null(0) < WRITTEN_DAYS[0][0], None)), hint
    parts = _parts(text.str.replace(_YEAR_LAST, "${1} ${3} ${2}"), _DATE)
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    year_first, month_first, month_second = a.str.contains("^[0-9]{4}$"), a > "9999", b > "9999"
    # Without a full year, 1.2.10 is a version and 1 2 10 a list.
    is_date = year_first | (c.str.len_bytes() == 4) | month_first | month_second | pl.col("mark").is_in(["/", "-"])
    is_date |= (pl.col("mark") == ".") & (a.str.len_bytes() == 2) & (b.str.len_bytes() == 2)
    days = parts.select(a, b, c, "mark").unique().filter(is_date)
    days = days.with_columns(dmy=_day(c, b, a), mdy=_day(c, a, b), ymd=_day(a, b, c))
    certain = pl.when(year_first).then("ymd").when(month_first).then("mdy").when(month_second).then("dmy")
    days = days.with_columns(pl.coalesce(certain, order).alias(order) for order in DATE_ORDERS)
    readings = parts.join(days, on=["a", "b", "c", "mark"], how="left", maintain_order="left")
    order = _date_order(text, readings, hint.date_order) if settle else ""
    day = pl.col(order) if order else pl.coalesce(DATE_ORDERS)
    clock = pl.duration(microseconds=_clock_microseconds())
    return readings.select((day.cast(pl.Datetime("us")) + clock).alias(text.name)).to_series(), hint._replace(
        date_order=order
    )


def _date_order(text: pl.Series, readings: pl.DataFrame, hint: str) -> str:
    dmy, mdy, ymd = (readings[order] for order in DATE_ORDERS)
    day_first, month_first = dmy.is_not_null() & mdy.is_null(), mdy.is_not_null() & dmy.is_null()
    if hint == "ymd" or ymd.count() > 1.1 * max(dmy.count(), mdy.count()) + 1:
        return "ymd"
    short = ((ymd != dmy) | (ymd != mdy)).arg_true()  # 24-01-31 may be in 2031, but tables have more days than years
    if not hint and len(short) > text.count() / 2 and 3 * readings["a"].n_unique() < readings["c"].n_unique():
        problem = "may have the year first; set the order with --date-order ymd, dmy or mdy"
        raise AmbiguousCell(text.name, short[0], text[short[0]], problem)
    if day_first.any() and month_first.any():
        one, other = sorted((day_first.arg_true()[0], month_first.arg_true()[0]))
        problem = f'has its day and month the other way round from "{text[one]}"; write the dates in one way'
        raise AmbiguousCell(text.name, other, text[other], problem)
    if day_first.any() or month_first.any():
        return "dmy" if day_first.any() else "mdy"
    differ = (dmy != mdy).arg_true()
    if hint or differ.is_empty():
        return hint
    if (readings["mark"].gather(differ) == ".").all():  # nobody who writes points puts the month first
        return "dmy"
    problem = "may have the day or the month first; set the order with --date-order dmy or --date-order mdy"
    raise AmbiguousCell(text.name, differ[0], text[differ[0]], problem)


def _day(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
    nearest = pl.when(year < "69").then(pl.lit("20")).otherwise(pl.lit("19"))
    century = pl.when(year.str.len_bytes() == 4).then(pl.lit("")).when(year.str.len_bytes() == 2).then(nearest)
    number = month.str.extract(f"^{_MONTH}").replace_strict(_MONTHS, default=month)
    return pl.concat_str(century + year, number, day, separator="-").str.to_date("%Y-%m-%d", strict=False)


def _parts(text: pl.Series, pattern: str) -> pl.DataFrame:
    return text.str.to_lowercase().str.extract_groups(pattern).struct.unnest()


def _microseconds(hour: pl.Expr) -> pl.Expr:
    minute, second = (
        pl.col(part).str.replace(",", ".").cast(pl.Float64, strict=False) for part in ("minute", "second")
    )
    seconds = hour.fill_null(0) * 3600.0 + minute.fill_null(0) * 60 + second.fill_null(0)
    return (seconds * 1e6).round().cast(pl.Int64, strict=False)


def _clock_microseconds() -> pl.Expr:
    hour, half = pl.col("hour").cast(pl.Int64), pl.col("half")
    return _microseconds(pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p").cast(pl.Int64)))


def read_times(text: pl.Series, hint: Spelling, *, settle: bool = True) -> tuple[pl.Series, Spelling]:
    """Times of day, such as 17:05 or 5:05 pm."""
    since_midnight = _clock_microseconds()
    is_time = pl.col("hour").is_not_null() & (pl.col("minute") < "60") & (since_midnight < 86_400_000_000)
    times = _parts(text, f"^{_CLOCK}$").select((pl.when(is_time).then(since_midnight) * 1000).cast(pl.Time))
    return times.to_series().alias(text.name), hint


def read_durations(text: pl.Series, hint: Spelling, *, settle: bool = True) -> tuple[pl.Series, Spelling]:
    """Lengths of time, such as 36:10:00 or 1 days 12:10:00."""
    days, hour = (pl.col(part).cast(pl.Float64) for part in ("days", "hour"))
    length = pl.when(hour.is_not_null()).then(_microseconds(days.fill_null(0) * 24 + hour))
    return _parts(text, _DURATION).select(length.cast(pl.Duration("us"))).to_series().alias(text.name), hint


def as_moments(numbers: pl.Series) -> pl.Series:
    """Dates written as numbers, told apart by size: spreadsheet days, 20240131, or ticks from 1970."""
    x = pl.first().cast(pl.Float64)
    compact = x.cast(pl.Int64, strict=False).cast(pl.String).str.to_date("%Y%m%d", strict=False).dt.epoch("us")
    microseconds = (
        pl.when(x < 1e5).then(((x - 25_569) * 86_400_000).round() * 1e3)  # 1970 began on spreadsheet day 25,569
        .when(x < 1e8).then(compact if (numbers < 1e8).any() else None)
        .when(x < 1e11).then(x * 1e6)
        .when(x < 1e14).then(x * 1e3)
        .when(x < 1e17).then(x)
        .otherwise(x / 1e3)
    )  # fmt: skip
    moments = microseconds.cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
    return numbers.to_frame().select(moments.alias(numbers.name)).to_series()
