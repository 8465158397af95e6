"""Times of day and durations as people write them."""

import polars as pl

from rarefind.frames.formats import Format, Typed

MICROSECONDS_A_DAY = 86_400_000_000
CLOCK = r"(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2}(?:[.,][0-9]+)?))?\s?(?:(?<half>[ap])\.?m\.?)?"

_DURATION = r"^(?:'?(?<days>-?[0-9]+) days?,? \+?)?(?<hour>[0-9]+):(?<minute>[0-5][0-9])(?::(?<second>[0-9.]+))?$"


def read_times(text: pl.Series, hint: Format) -> Typed:
    """Times of day, such as 17:05 or 5:05 pm."""
    since_midnight = clock_microseconds()
    is_time = pl.col("hour").is_not_null() & (pl.col("minute") < "60") & (since_midnight < MICROSECONDS_A_DAY)
    nanoseconds = pl.when(is_time).then(since_midnight) * 1000
    times = _parts(text, f"^{CLOCK}$").select(nanoseconds.cast(pl.Time).alias(text.name))
    return Typed(text, times.to_series(), hint)


def read_durations(text: pl.Series, hint: Format) -> Typed:
    """Lengths of time, such as 36:10:00 or 1 days 12:10:00."""
    days = pl.col("days").cast(pl.Float64).fill_null(0)
    hours = days * 24 + pl.col("hour").cast(pl.Float64)
    length = pl.when(hours.is_not_null()).then(_microseconds(hours))
    lengths = _parts(text, _DURATION).select(length.cast(pl.Duration("us")).alias(text.name))
    return Typed(text, lengths.to_series(), hint)


def clock_microseconds() -> pl.Expr:
    """The time since midnight, from the groups of `CLOCK`. It is 0 where they are empty."""
    hour = pl.col("hour").cast(pl.Int64)
    half = pl.col("half")
    return _microseconds(pl.when(half == "a").then(hour % 12).when(half == "p").then(hour % 12 + 12).otherwise(hour))


def _microseconds(hours: pl.Expr) -> pl.Expr:
    minutes = pl.col("minute").cast(pl.Float64, strict=False)
    seconds = pl.col("second").str.replace(",", ".").cast(pl.Float64, strict=False)
    total = hours.fill_null(0) * 3600.0 + minutes.fill_null(0) * 60 + seconds.fill_null(0)
    return (total * 1e6).round().cast(pl.Int64, strict=False)


def _parts(text: pl.Series, pattern: str) -> pl.DataFrame:
    return text.str.to_lowercase().str.extract_groups(pattern).struct.unnest()
