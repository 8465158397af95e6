"""Times that have both a local clock and an instant.

A polars column has one named zone, while each cell of a file has an offset of its own. So a column gets a zone that
gives every cell its offset. Where there is none it stays ISO 8601 text, which loses neither the clock nor the instant.
"""

import re

import polars as pl

HOUR = 3_600  # seconds

# Zones for the offsets that the tz database's Etc/GMT+5 and the like cannot give: fractions of an hour, and summer
# time. The first that fits is taken, so a zone without summer time comes before one that shares its offset.
_NAMED_ZONES = (
    "Asia/Kolkata", "Asia/Kathmandu", "Asia/Kabul", "Asia/Yangon", "Australia/Darwin", "Asia/Tehran",
    "Europe/London", "Europe/Paris", "Europe/Athens", "America/New_York", "America/Chicago", "America/Denver",
    "America/Los_Angeles", "America/Anchorage", "America/Halifax", "America/St_Johns", "America/Santiago",
    "Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland", "Asia/Jerusalem", "Africa/Cairo",
)  # fmt: skip
_WHOLE_HOURS = range(-12, 15)  # the offsets that have an Etc zone
_OFFSET = re.compile(r"([-+])([0-9]{2}):([0-5][0-9])")
PROBED_TIMES = 200  # a wrong zone nearly always fails on these, which spares converting the whole column


def split_zone(times: pl.Series) -> tuple[pl.Series, pl.Series | None]:
    """A Datetime column's local clock, and its offsets in seconds east of UTC if it has a zone."""
    if getattr(times.dtype, "time_zone", None) is None:
        return times, None
    clock = times.dt.replace_time_zone(None)
    return clock, (clock.dt.epoch("ms") - times.dt.epoch("ms")) // 1_000


def on_clock(times: pl.Series, zone: str) -> pl.Series:
    """A Datetime column as the clocks of `zone` show it. If either has no zone, its own clock is kept."""
    clock, offsets = split_zone(times)
    if offsets is None or not zone:
        return clock
    return moved(clock, offsets, zone)[0]


def moved(clock: pl.Series, offsets: pl.Series, zone: str) -> tuple[pl.Series, pl.Series]:
    """The clock and the offsets of `zone` at the same instants. A time without an offset stays as it is."""
    new_offsets = _offsets_of(zone, _instants(clock, offsets))
    return clock + _as_duration((new_offsets - offsets).fill_null(0)), new_offsets


def join_zone(clock: pl.Series, offsets: pl.Series, zone: str | None = None) -> pl.Series:
    """One column with the clock and the instant of each time: in `zone` or any zone that fits, or else as text."""
    if zone is None:
        zone = _fitting_zone(clock, offsets)
    if zone and _fits(zone, clock, offsets):
        return _instants(clock, offsets).dt.convert_time_zone(zone)
    return as_iso_text(clock, offsets)


def as_iso_text(clock: pl.Series, offsets: pl.Series | None) -> pl.Series:
    """As in "2024-01-31 09:30:00+05:30"."""
    text = clock.dt.to_string("%Y-%m-%d %H:%M:%S%.f")
    if offsets is None:
        return text
    written = {offset: _offset_text(offset) for offset in offsets.drop_nulls().unique()}
    return text + offsets.replace_strict(written, default="", return_dtype=pl.String).fill_null("")


def usual_zone(clock: pl.Series, offsets: pl.Series) -> str:
    """A zone that gives each time its offset, or else the most frequent offset, as in "+05:30"."""
    has_offset = offsets.is_not_null()
    offsets = offsets.filter(has_offset)
    return _fitting_zone(clock.filter(has_offset), offsets) or _offset_text(offsets.mode().sort()[0])


def check_zone(zone: str) -> None:
    """Raise a ValueError unless this is an offset or a name from the tz database."""
    try:
        _offsets_of(zone, pl.Series([0], dtype=pl.Datetime("us", "UTC")))
    except pl.exceptions.PolarsError as error:
        raise ValueError(f'there is no zone "{zone}"') from error


def fixed_zone(offset: int) -> str:
    """The zone that always has this offset, or "" if there is none."""
    hours, rest = divmod(offset, HOUR)
    if rest or hours not in _WHOLE_HOURS:
        return ""
    return f"Etc/GMT{-hours:+}" if hours else "UTC"  # these names count westwards


def _fitting_zone(clock: pl.Series, offsets: pl.Series) -> str:
    distinct = offsets.drop_nulls().unique().to_list()
    if not distinct:
        return "UTC"
    if len(distinct) == 1 and (zone := fixed_zone(distinct[0])):
        return zone
    stride = len(clock) // PROBED_TIMES + 1
    probe = (clock.gather_every(stride), offsets.gather_every(stride))
    return next((zone for zone in _NAMED_ZONES if _fits(zone, *probe) and _fits(zone, clock, offsets)), "")


def _fits(zone: str, clock: pl.Series, offsets: pl.Series) -> bool:
    agrees = _offsets_of(zone, _instants(clock, offsets)) == offsets
    return agrees.sum() == clock.count()


def _instants(clock: pl.Series, offsets: pl.Series) -> pl.Series:
    return (clock - _as_duration(offsets)).dt.replace_time_zone("UTC")


def _offsets_of(zone: str, instants: pl.Series) -> pl.Series:
    if fixed := _OFFSET.fullmatch(zone):
        sign, hours, minutes = fixed.groups()
        offset = int(sign + hours) * HOUR + int(sign + minutes) * 60
    elif zone == "UTC":
        offset = 0
    elif zone.startswith(("Etc/GMT+", "Etc/GMT-")):  # several times as fast as looking each instant up
        offset = -int(zone.removeprefix("Etc/GMT")) * HOUR
    else:
        local = instants.dt.convert_time_zone(zone).dt.replace_time_zone(None)
        return (local.dt.epoch("ms") - instants.dt.epoch("ms")) // 1_000
    return instants.to_frame().select(pl.when(pl.first().is_not_null()).then(pl.lit(offset, pl.Int64))).to_series()


def _as_duration(seconds: pl.Series) -> pl.Series:
    return (seconds.cast(pl.Int64) * 1_000_000).cast(pl.Duration("us"))


def _offset_text(offset: int) -> str:
    hours, minutes = divmod(abs(offset) // 60, 60)
    sign = "-" if offset < 0 else "+"
    return f"{sign}{hours:02}:{minutes:02}"
