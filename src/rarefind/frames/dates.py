"""Dates as people and programs write them.

One pattern splits a cell into three parts, a clock and a zone. The parts are read in each of the three orders, and the
column chooses among them. Other layouts are first rewritten into one that the pattern takes.
"""

import re

import polars as pl

from rarefind.frames.clocks import CLOCK, clock_microseconds
from rarefind.frames.formats import DATE_ORDERS, AmbiguousCell, Format, Typed
from rarefind.frames.gaps import without
from rarefind.frames.name_patterns import DATE_NAME
from rarefind.frames.zones import HOUR, moved, on_clock

# Numbers that suggest dates: a spreadsheet's days from 1990 to 2039, and 20240131.
LEAST_TICKS = 1e8  # a smaller number is a day
WRITTEN_DAYS = [(32_874, 51_136), (19_000_101, 21_000_101)]
# Numbers that are dates once their column is: any spreadsheet day of five digits up to 2099, 20240131, and ticks from
# 1970 that fall between 1973 and 2096.
_DATE_NUMBERS = [(10_000, 73_051), WRITTEN_DAYS[1], *((1e8 * ticks, 4e9 * ticks) for ticks in (1, 1e3, 1e6, 1e9))]
UNIX_DAY = 25_569  # the spreadsheet day on which 1970 began
LAST_SHORT_YEAR = "68"  # POSIX reads 00 to 68 as 2000 to 2068

_MONTH_NAMES = (
    "jan|ene", "feb|fév|fev", "mar|mär|mrz", "apr|avr|abr", "may|mai", "jun|juin",
    "jul|juil", "aug|aoû|ago", "sep|set", "oct|okt|out", "nov", "dec|dez|déc|dic",
)  # fmt: skip
_MONTHS = {name: str(month) for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split("|")}
_MONTH = f"({'|'.join(_MONTHS)})"
# Hours east of UTC: the names in RFC 5322, and others that mean one offset only. IST, for one, means three.
_ZONE_HOURS = {
    "z": 0, "ut": 0, "utc": 0, "gmt": 0, "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8,
    "pdt": -7, "akst": -9, "akdt": -8, "hst": -10, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "mez": 1,
    "mesz": 2, "eet": 2, "eest": 3, "msk": 3, "sast": 2, "hkt": 8, "sgt": 8, "awst": 8, "jst": 9, "kst": 9, "aest": 10,
    "aedt": 11, "nzst": 12, "nzdt": 13,
}  # fmt: skip
_PART = r"[0-9]{1,4}|\p{L}{3,10}"
_ZONE = r"(?<zone>[a-z]{1,4})?(?:(?<east>[-+][0-9]{2}):?(?<east_minutes>[0-9]{2})?)?"
_DATE = (
    rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?<a>{_PART})(?:st|nd|rd|th)?(?<mark>[-/. ]) ?"
    rf"(?<b>{_PART})(?:st|nd|rd|th)?[-/., ] ?(?<c>[0-9]{{1,4}})(?:(?:[t :]|, | at ){CLOCK}\s?{_ZONE})?$"
)
_YEAR_LAST = r"^(\D+ [0-9]{1,2}) ([0-9:]{5,8})(?: [A-Z]+)? ([0-9]{4})$"  # Wed Jan 31 09:30:00 2024, in format 1
_REWRITES = (  # of lower-case text, in this order
    (r"\s+", " "),  # ctime pads its days, and some systems put a narrow space before "pm"
    (r"^\[(.*)\]$", "${1}"),  # a server's log
    (r" ?(?:\[[a-z_/]+\]|\([\p{L} ]+\))$", ""),  # a zone's name after its offset, from Java and JavaScript
    (r"([-+][0-9]{2}:?[0-9]{2}) [a-z]{3,4}$", "${1}"),  # the same from Go
    (r"(gmt|utc) ?([-+])([0-9])((?::[0-9]{2})?)$", "${1}${2}0${3}${4}"),  # GMT+2
    (r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일] ?", "${1}-${2}-${3} "),
    (r"^(\d{4}):(\d\d):(\d\d) ", "${1}-${2}-${3} "),  # Exif
    (r"^(\d{4})(\d\d)(\d\d)[t_ -](\d\d):?(\d\d):?(\d\d)", "${1}-${2}-${3} ${4}:${5}:${6}"),  # ISO 8601's basic format
    (r"^(\d\d?)([a-z]{3})(\d\d)", "${1} ${2} ${3}"),  # SAS and Stata: 31jan2024
    (r" de ", " "),  # 31 de enero de 2024
    (r"(\p{L}{3})\.( \d)", "${1}${2}"),  # Jan. 31
    (r"^(\d{1,4}\. ?[\p{L}\d]+[. ] ?\d{1,4})\.( |$)", "${1}${2}"),  # Hungarian and Croatian: 2024.01.31.
    (r"^(\S{8,10})[-_ t](\d\d)[-.](\d\d)[-.](\d\d)", "${1} ${2}:${3}:${4}"),  # DB2, and names of files
    (r"(?: @ | - | um |_)(\d\d?:\d\d)", " ${1}"),  # Kibana
    (r"( \d\d:\d\d:\d\d):(\d{3})", "${1}.${2}"),  # SQL Server
    (r"^(\D+ \d\d?) (\d\d?:[\d:.]+(?: [ap]m)?)((?: [-+a-z0-9]+)?) (\d{4})\b", "${1} ${4} ${2}${3}"),  # ctime
    (r"^(\d\d?:[\d:.]+(?: ?[ap]m)?),? (.{6,})$", "${2} ${1}"),  # the clock first
    (r" $", ""),
)
# The layouts that Python's `fromisoformat` reads as this module does.
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d{1,6})?(Z|[-+]\d\d:\d\d)?)?")
# By their length. polars reads these seven times as fast as the last layout, whose fraction may have any length.
_ISO_LAYOUTS = {10: "%Y-%m-%d", 19: "%Y-%m-%d %H:%M:%S", 23: "%Y-%m-%d %H:%M:%S.%3f", 26: "%Y-%m-%d %H:%M:%S.%6f"}
_ANY_ISO_LAYOUT = "%Y-%m-%d %H:%M:%S%.f"


def read_dates(text: pl.Series, hint: Format) -> Typed:
    """The moments in stripped text, with null for any other cell.

    A cell such as 01/02/2024 follows the order that its column shows, or else the hint's. A learned order is never
    overruled. Where this leaves two readings, the cell is an `AmbiguousCell`.
    """
    if (moments := read_iso(text)) is not None:
        return Typed(text, moments, hint)
    numbers = _as_numbers(text)
    if hint.format1 and _are_named_days(numbers, text):
        return Typed(text, as_moments(without(numbers, numbers < WRITTEN_DAYS[0][0])), hint)
    readings = _readings(text, hint)
    if hint.learned and hint.date_order and not hint.format1:
        order = hint.date_order
        day = _learned_day(text, readings, order)
    else:
        order = _date_order(text, readings, hint.date_order)
        day = pl.col(order) if order else pl.coalesce(DATE_ORDERS)
    return _as_typed(text, readings, day, numbers, hint._replace(date_order=order))


def read_each_date(text: pl.Series, hint: Format) -> Typed:
    """Like `read_dates`, but no cell has a say on another.

    A cell is left unread if it has no day in the hint's order or, without one, if it has two.
    """
    if (moments := read_iso(text)) is not None:
        return Typed(text, moments, hint)
    if hint.date_order:
        day = pl.col(hint.date_order)
    else:
        days = ["dmy", "ymd", pl.when(pl.col("mark") != ".").then("mdy")]  # points rule out the month first
        day = pl.when(pl.min_horizontal(days) == pl.max_horizontal(days)).then(pl.min_horizontal(days))
    return _as_typed(text, _readings(text, hint), day, _as_numbers(text), hint)


def _as_typed(text: pl.Series, readings: pl.DataFrame, day: pl.Expr, numbers: pl.Series, hint: Format) -> Typed:
    """The moments on the chosen days, and those that are written as `numbers`."""
    clock = _with_clock(readings, day).alias(text.name)
    offsets = _utc_offsets(readings, clock)
    if not hint.format1 and numbers.count():
        clock = clock.fill_null(as_moments(without(numbers, ~_within(numbers, _DATE_NUMBERS))))
        if hint.learned:  # a model may read another zone's clock, so it has to know that ticks count in UTC
            offsets = _with_utc_for_ticks(offsets, numbers)
    if offsets is None or hint.format1:
        return Typed(text, clock, hint)
    if hint.zone:
        clock, offsets = moved(clock, offsets, hint.zone)
    return Typed(text, clock, hint, offsets)


def _with_utc_for_ticks(offsets: pl.Series | None, numbers: pl.Series) -> pl.Series | None:
    if not (numbers >= LEAST_TICKS).any():
        return offsets
    zeros = pl.select(pl.when(numbers >= LEAST_TICKS).then(0)).to_series()
    return zeros if offsets is None else offsets.fill_null(zeros)


def plausible_dates(text: pl.Series, hint: Format) -> pl.Series:
    """Each cell's date in any order that it fits. Numbers count only beside written dates or under a date's name."""
    if (moments := read_iso(text)) is not None:
        return moments
    numbers = _as_numbers(text)
    if _are_named_days(numbers, text):
        days = as_moments(without(numbers, numbers < WRITTEN_DAYS[0][0]))
        if hint.format1 or numbers.count() == text.count():
            return days
    moments = _with_clock(_readings(text, hint), pl.coalesce(DATE_ORDERS))
    if hint.format1 or not (moments.count() or _are_named_days(numbers, text)):
        return moments
    return moments.fill_null(as_moments(without(numbers, ~_within(numbers, WRITTEN_DAYS))))


def read_iso(text: pl.Series) -> pl.Series | None:
    """The quick way, for cells that all have one of ISO 8601's usual layouts and no zone."""
    if not text.str.contains("^[0-9]{4}-").all():
        return None
    first = text.drop_nulls().head(1)
    cell = "".join(first)
    for layout in (_ISO_LAYOUTS.get(len(cell), _ISO_LAYOUTS[10]), _ANY_ISO_LAYOUT):
        if "T" in cell:
            layout = layout.replace(" ", "T")
        if not first.str.to_datetime(layout, strict=False).has_nulls():
            moments = text.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
            if moments.null_count() == text.null_count():
                return moments
    return None


def _as_numbers(text: pl.Series) -> pl.Series:
    return text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _are_named_days(numbers: pl.Series, text: pl.Series) -> bool:
    if not DATE_NAME.search(text.name):
        return False
    return any(numbers.is_between(low, high).sum() > text.count() / 2 for low, high in WRITTEN_DAYS)


def _within(numbers: pl.Series, ranges: list) -> pl.Series:
    return pl.select(pl.any_horizontal(numbers.is_between(low, high) for low, high in ranges)).to_series()


def _parts(text: pl.Series, hint: Format) -> pl.DataFrame:
    """The groups of `_DATE` for each cell."""
    if hint.format1:
        text = text.str.replace(_YEAR_LAST, "${1} ${3} ${2}")
    cells = text.str.to_lowercase()
    if not hint.format1 and len(rows := (~cells.str.contains(_DATE)).arg_true()):
        cell = pl.first()
        for pattern, replacement in _REWRITES:
            cell = cell.str.replace_all(pattern, replacement)
        cells = cells.scatter(rows, cells.gather(rows).to_frame().select(cell).to_series())
    return cells.str.extract_groups(_DATE).struct.unnest()


def _readings(text: pl.Series, hint: Format) -> pl.DataFrame:
    """Each cell's parts, and its day in each order. A cell that shows its own order has that day in all three."""
    parts = _parts(text, hint)
    a, b, c, mark = map(pl.col, ("a", "b", "c", "mark"))
    year_first = a.str.contains("^[0-9]{4}$")
    month_first = a.str.contains(r"^\p{L}")
    month_second = b.str.contains(r"^\p{L}")
    # Without a full year, 1.2.10 is a version and 1 2 10 a list.
    is_padded = (mark == ".") & (a.str.len_bytes() == 2) & (b.str.len_bytes() == 2)
    is_date = year_first | (c.str.len_bytes() == 4) | month_first | month_second | mark.is_in(["/", "-"]) | is_padded
    days = parts.select(a, b, c, mark).unique().filter(is_date)
    days = days.with_columns(dmy=_day(c, b, a), mdy=_day(c, a, b), ymd=_day(a, b, c))
    certain = pl.when(year_first).then("ymd").when(month_first).then("mdy").when(month_second).then("dmy")
    days = days.with_columns(pl.coalesce(certain, order).alias(order) for order in DATE_ORDERS)
    return parts.join(days, on=["a", "b", "c", "mark"], how="left", maintain_order="left")


def _day(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
    nearest = pl.when(year <= LAST_SHORT_YEAR).then(pl.lit("20")).otherwise(pl.lit("19"))
    century = pl.when(year.str.len_bytes() == 4).then(pl.lit("")).when(year.str.len_bytes() == 2).then(nearest)
    number = month.str.extract(f"^{_MONTH}").replace_strict(_MONTHS, default=month)
    return pl.concat_str(century + year, number, day, separator="-").str.to_date("%Y-%m-%d", strict=False)


def _with_clock(readings: pl.DataFrame, day: pl.Expr) -> pl.Series:
    return readings.select(day.cast(pl.Datetime("us")) + pl.duration(microseconds=clock_microseconds())).to_series()


def _utc_offsets(readings: pl.DataFrame, clock: pl.Series) -> pl.Series | None:
    if not (readings["zone"].count() or readings["east"].count()):
        return None
    east = pl.col("east")
    minutes = (east.str.head(1) + pl.col("east_minutes").fill_null("00")).cast(pl.Int64)
    written = east.cast(pl.Int64) * HOUR + minutes * 60
    named = pl.col("zone").replace_strict(_ZONE_HOURS, default=None, return_dtype=pl.Int64) * HOUR
    offsets = without(readings.select(pl.coalesce(written, named)).to_series(), clock.is_null())
    return offsets if offsets.count() else None


def _date_order(text: pl.Series, readings: pl.DataFrame, hint: str) -> str:
    """The order that the cells show, or else the hint's. It is empty if they read the same in every order."""
    dmy, mdy, ymd = readings.select(DATE_ORDERS)
    if hint == "ymd" or _fits_only_year_first(readings):
        return "ymd"
    # 24-01-31 may be in 2031, but a table has several times as many days as years.
    short_years = ((ymd != dmy) | (ymd != mdy)).arg_true()
    if not hint and len(short_years) > text.count() / 2 and 3 * readings["a"].n_unique() < readings["c"].n_unique():
        raise _ambiguous(text, short_years[0], "may have the year first", ("ymd", "dmy", "mdy"))
    if shown := _shown_order(text, readings):
        return shown
    two_way = (dmy != mdy).arg_true()
    if hint or two_way.is_empty():
        return hint
    if (readings["mark"].gather(two_way) == ".").all():  # nobody who writes points puts the month first
        return "dmy"
    raise _ambiguous(text, two_way[0], "may have the day or the month first", ("dmy", "mdy"))


def _fits_only_year_first(readings: pl.DataFrame) -> bool:
    """Whether clearly more cells read with the year first. A slip such as 31/02/24 does so by chance."""
    return readings["ymd"].count() > 1.1 * max(readings["dmy"].count(), readings["mdy"].count()) + 1


def _shown_order(text: pl.Series, readings: pl.DataFrame) -> str:
    """The order of day and month, if some cell can be read in only one."""
    day_first = (readings["dmy"].is_not_null() & readings["mdy"].is_null()).arg_true()
    month_first = (readings["mdy"].is_not_null() & readings["dmy"].is_null()).arg_true()
    if len(day_first) and len(month_first):
        one, other = sorted((day_first[0], month_first[0]))
        raise AmbiguousCell(
            text.name, other, text[other], f'has its day and month the other way round from "{text[one]}"'
        )
    if len(day_first):
        return "dmy"
    if len(month_first):
        return "mdy"
    return ""


def _learned_day(text: pl.Series, readings: pl.DataFrame, order: str) -> pl.Expr:
    """Each cell's day in the learned order or, where it has none in that, with the year last in the one that fits."""
    dmy = pl.col("dmy")
    mdy = pl.col("mdy")
    if order == "ymd":
        # Only a cell such as 31/01/2024 has no day with the year first.
        two_way = readings.select(pl.col("ymd").is_null() & (dmy != mdy)).to_series().arg_true()
        if len(two_way):
            raise _ambiguous(text, two_way[0], "may have the day or the month first", ("dmy", "mdy"))
        return pl.coalesce("ymd", dmy, mdy)
    shown = "ymd" if _fits_only_year_first(readings) else _shown_order(text, readings)
    if shown and len(two_way := (readings[order] != readings[shown]).arg_true()):
        problem = f"has two readings, since its batch is in the order {shown} and the column was {order} in training"
        raise _ambiguous(text, two_way[0], problem, (shown, order))
    return pl.coalesce(order, dmy, mdy)


def _ambiguous(text: pl.Series, row: int, problem: str, orders: tuple[str, ...]) -> AmbiguousCell:
    return AmbiguousCell(text.name, row, text[row], problem, "date_order", orders)


def as_moments(numbers: pl.Series, zone: str = "") -> pl.Series:
    """Dates written as numbers, told apart by size: spreadsheet days, 20240131, or ticks from 1970.

    Ticks are instants, and are given on the clock of `zone`. Days have no zone.
    """
    number = pl.first().cast(pl.Float64)
    compact = pl.lit(None)
    if (numbers < LEAST_TICKS).any():  # going through text is slow, and ticks need none of it
        compact = number.cast(pl.Int64, strict=False).cast(pl.String).str.to_date("%Y%m%d", strict=False).dt.epoch("us")
    microseconds = (
        pl.when(number < 1e5).then(((number - UNIX_DAY) * 86_400_000).round() * 1e3)  # to the millisecond
        .when(number < LEAST_TICKS).then(compact)
        .when(number < 1e11).then(number * 1e6)  # seconds
        .when(number < 1e14).then(number * 1e3)  # milliseconds
        .when(number < 1e17).then(number)
        .otherwise(number / 1e3)  # nanoseconds
    )  # fmt: skip
    moments = microseconds.cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
    times = numbers.to_frame().select(moments.alias(numbers.name)).to_series()
    if zone in ("", "UTC"):
        return times
    are_ticks = (numbers >= LEAST_TICKS).fill_null(False)
    return on_clock(times.dt.replace_time_zone("UTC"), zone).zip_with(are_ticks, times)
