"""Find rows by the keys that they had under earlier options, earlier columns, or release 0.1.0.

A key is made from typed cells and their columns' names, so it changes with the way that a table is read. Projects of
format 1 have little else to go by, and neither has a sheet that was cut down to its keys and labels.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from rarefind.errors import InputError
from rarefind.frames.convert import plain_name
from rarefind.frames.keys import row_keys
from rarefind.reading.options import columns_as_written
from rarefind.reading.table import load_table

# Release 0.1.0 read a workbook's lengths of time as dates. Excel's calendar has a 29 February 1900, its day 60.
WORKBOOK_DAY_ZERO = datetime(1899, 12, 31)
WORKBOOK_LEAP_DAY = 60
ORANGE_HEADER_ROWS = 2  # the types and roles under the names in a .tab file, which that release took for rows

Layout = Mapping[str, Any]  # the options "reading" and "roles", and the "columns", that a project has had


def earlier_keys(table: Path, frame: pl.DataFrame, layouts: Sequence[Layout]) -> Iterator[pl.Series]:
    """The keys of today's rows in each way that they may have been read. `layouts` starts with today's."""
    for layout in layouts:
        for reading in _readings(table, frame, layout, layouts[0]):
            names = _earlier_names(reading.columns, layout["columns"])
            is_todays = reading is frame and list(names.values()) == frame.columns
            if names and len(reading) == len(frame) and not is_todays:
                yield row_keys(pl.DataFrame([reading[name].alias(earlier) for name, earlier in names.items()]))


def _readings(table: Path, frame: pl.DataFrame, layout: Layout, now: Layout) -> Iterator[pl.DataFrame]:
    """The table under today's options and the layout's, each as it is read today and as release 0.1.0 read it."""
    yield frame
    ways = [(now, True)]
    if (layout["reading"], layout["roles"]) != (now["reading"], now["roles"]):
        ways = [(layout, False), (layout, True), (now, True)]
    for options, format1 in ways:
        with suppress(InputError):  # the options were changed because the file had changed
            text = columns_as_written(options["roles"])
            reading = load_table(table, text=text, format1=format1, **options["reading"]).frame
            yield reading
            if format1 and pl.Duration in reading.dtypes:
                yield _with_durations_as_dates(reading)
            if format1 and reading.width == 1 and len(reading) == len(frame) - 1:  # a log's first line was its header
                yield pl.concat([reading.clear(1), reading])
            if format1 and len(reading) == len(frame) + ORANGE_HEADER_ROWS:
                yield reading.tail(len(frame))


def _with_durations_as_dates(frame: pl.DataFrame) -> pl.DataFrame:
    length = pl.col(pl.Duration)
    is_after_leap_day = length >= pl.duration(days=WORKBOOK_LEAP_DAY)
    shifted = pl.when(is_after_leap_day).then(length - pl.duration(days=1)).otherwise(length)
    return frame.with_columns((shifted + WORKBOOK_DAY_ZERO).name.keep())


def _earlier_names(columns: list[str], earlier: list[str]) -> dict[str, str]:
    """The earlier name of each of today's columns that had one, taking renamed ones in order. Empty if one is lost."""
    plain_earlier = set(map(plain_name, earlier))
    plain_now = set(map(plain_name, columns))
    names = {name: name for name in columns if plain_name(name) in plain_earlier}
    lost = [name for name in earlier if plain_name(name) not in plain_now]
    new = [name for name in columns if name not in names]
    if not lost:
        return names
    if len(lost) == len(new):
        return names | dict(zip(new, lost, strict=True))
    return {}
