"""Rules as one SQL expression that is true for exactly the rows that Python selects.

Each piece is a template, which sqlglot parses, fills and writes in the dialect. A user's names and values only ever
enter as identifiers and literals of the syntax tree. A test may be NULL at a gap; one COALESCE around each negation
and one around the whole make that false.
"""

import datetime as dt
import sys
from functools import cache
from typing import Any

import polars as pl

from rarefind.detection.rules.conditions import RuleCondition, plain_number, word_boundary, word_pattern
from rarefind.detection.rules.operands import (
    CLOCK,
    EPOCH_WEEKDAY,
    LAST_SECOND,
    NUMBER,
    ODD_CAPITALS,
    SECONDS,
    STEPS,
    NumberOf,
    TextOf,
    TimeOf,
)
from rarefind.errors import InputError
from rarefind.extras import require
from rarefind.frames.numbers import EXACT_INTEGERS
from rarefind.frames.zones import split_zone

DIALECTS = ("duckdb", "postgresql", "sqlite", "spark", "bigquery", "snowflake")
ZONE_YEARS = (2000, 2040)  # SQLite knows no zones, so its SQL lists each change of the clocks between these years

# With x, y and z to be filled in. They are in DuckDB's dialect, and serve every dialect that has none of its own below.
_TEMPLATES = {
    "text": "CAST(x AS TEXT)",
    "double": "CAST(x AS DOUBLE)",
    "whole": "CAST(FLOOR(x) AS BIGINT)",
    "false unless": "COALESCE(x, FALSE)",
    "matches": "REGEXP_MATCHES(x, y)",
    "without nan": "NULLIF(x, CAST('NaN' AS DOUBLE))",  # to these databases, NaN is above every number
    "trimmed": "TRIM(x, y)",
    "padding": "' ' || CHR(9) || CHR(10) || CHR(13) || CHR(160)",
    "translated": "TRANSLATE(x, y, z)",
    "clock": "CAST(SUBSTRING(x, 1, 2) AS INTEGER)",
    "local time": "CAST(x AS TIMESTAMP)",
    "on clock": "CAST(x AS TIMESTAMPTZ) AT TIME ZONE y",
    "hour": "EXTRACT(HOUR FROM x)",
    "weekday": "EXTRACT(DOW FROM x)",
}
_OWN_TEMPLATES = {
    "sqlite": {
        "false unless": "COALESCE(x, 0)",  # a column named false would be read in place of the keyword
        "whole": "CAST(x AS INTEGER)",
        "padding": "CHAR(32, 9, 10, 13, 160)",
        # Beside a number, SQLite turns text into one only if all of it is one. CAST alone makes 0 of "N/A".
        "number": "CASE WHEN CAST(x AS NUM) = x THEN CAST(x AS REAL) END",
        "infinity": "CASE LOWER(x) WHEN 'inf' THEN 9e999 WHEN 'infinity' THEN 9e999 "
        "WHEN '-inf' THEN -9e999 WHEN '-infinity' THEN -9e999 END",
        "glob": "x GLOB y",
        "has word": "' ' || x || ' ' GLOB y",
        "clock": "CASE WHEN x GLOB '[0-2][0-9]:[0-5][0-9]*' THEN CAST(SUBSTR(x, 1, 2) AS INTEGER) END",
        # Up to the minute, since SQLite would round 23:59:59.9999 up to the next day.
        "local time": "CASE WHEN x GLOB '????-??-??*' THEN SUBSTR(x, 1, 16) END",
        "offset": "REPLACE(REPLACE(LTRIM(SUBSTR(x, 17), ':.0123456789'), 'Z', '+00'), ':', '') || '00'",
        "instant": "DATETIME(SUBSTR(x, 1, 16) || SUBSTR(y, 1, 3) || ':' || SUBSTR(y, 4, 2))",
        "as utc": "(SELECT x FROM (SELECT y AS utc))",  # names the instant, which every change is compared with
        "shifted": "DATETIME(x, y || ' minutes')",
        "hour": "CAST(STRFTIME('%H', x) AS INTEGER)",
        "weekday": "CAST(STRFTIME('%w', x) AS INTEGER)",
    },
    "spark": {
        "local time": "CAST(x AS TIMESTAMP_NTZ)",
        "on clock": "CONVERT_TIMEZONE(CURRENT_TIMEZONE(), y, CAST(CAST(x AS TIMESTAMP) AS TIMESTAMP_NTZ))",
        "weekday": "DAYOFWEEK(x) - 1",
    },
    "bigquery": {
        "without nan": "IF(IS_NAN(x), NULL, x)",
        "local time": "CAST(x AS DATETIME)",
        "on clock": "DATETIME(CAST(x AS TIMESTAMP), y)",
        "weekday": "EXTRACT(DAYOFWEEK FROM x) - 1",
    },
    "snowflake": {
        "matches": "REGEXP_INSTR(x, y) > 0",  # its REGEXP_LIKE has to match the whole text
        "local time": "CAST(x AS TIMESTAMP_NTZ)",
        "on clock": "CONVERT_TIMEZONE(y, CAST(x AS TIMESTAMP_TZ))",
        "weekday": "DAYOFWEEKISO(x) % 7",  # DAYOFWEEK depends on the session
    },
}

Node = Any  # of sqlglot's syntax tree; sqlglot comes with an extra


def sql_writer(dialect: str) -> "_Writer":
    """Raises an `InputError` if the dialect is unknown, or sqlglot is not installed."""
    name = str(dialect).lower()
    if name == "postgres":
        name = "postgresql"
    if name not in DIALECTS:
        raise InputError(f'there is no SQL dialect "{dialect}"; choose one of {", ".join(DIALECTS)}')
    return _Writer(name.removesuffix("ql"))


def rules_as_sql(rules: list[tuple[RuleCondition, ...]], dialect: str) -> str:
    """Each rule starts a line, and each further condition has one of its own."""
    writer = sql_writer(dialect)
    if not rules:
        return "1 = 0"
    written = ["\n    AND ".join(map(writer.condition, conditions)) for conditions in rules]
    any_rule = "\n  OR ".join(f"({rule})" for rule in written)
    return f"COALESCE(\n  {any_rule},\n  {'0' if writer.dialect == 'sqlite' else 'FALSE'}\n)"


class _Writer:
    def __init__(self, dialect: str) -> None:
        self.dialect = dialect  # as sqlglot names it
        self._sqlglot = require("sqlglot", extra="sql", purpose="writing SQL")
        self._exp = self._sqlglot.exp

    def condition(self, condition: RuleCondition) -> str:
        test = self._test(condition)
        if condition.is_negated:
            test = self._exp.Not(this=self._fill("false unless", test))
        written = test.sql(self.dialect)
        if self.dialect == "spark" and "${" not in condition.operand.column:
            return written.replace("${", "$\\{")  # it would put a variable in place of ${env:HOME}, even in a literal
        return written

    def _test(self, condition: RuleCondition) -> Node:
        operand = condition.operand
        if isinstance(operand, TextOf):
            return self._text_test(operand, condition)
        literals = [self._exp.Literal.number(plain_number(float(value))) for value in condition.values]
        if isinstance(operand, TimeOf):
            return self._time(operand).isin(*literals)
        number = self._number(operand, minds_nan=condition.test in (">=", "gap"))
        if condition.test == "gap":
            return number.is_(self._exp.null())
        if condition.test == "in":
            return number.isin(*literals)
        if abs(float(condition.values[0])) >= EXACT_INTEGERS:  # Python rounds such a cell, and a database would not
            number = self._fill("double", number)
        return number < literals[0] if condition.test == "<" else number >= literals[0]

    def _fill(self, name: str, *parts: Node | str) -> Node:
        own = _OWN_TEMPLATES.get(self.dialect, {})
        if name in own:
            query = self._sqlglot.parse_one(f"SELECT {own[name]}", read=self.dialect)
        else:
            query = self._sqlglot.parse_one(f"SELECT {_TEMPLATES[name]}", read="duckdb")
        for slot in list(query.find_all(self._exp.Column)):
            slot.replace(self._exp.convert(parts["xyz".index(slot.name)], copy=True))
        return query.expressions[0].pop()

    def _column(self, name: str) -> Node:
        identifier = self._exp.to_identifier(name, quoted=True)
        if self.dialect == "sqlite":  # it takes a name in double quotes for text, in silence, if the column is missing
            return self._exp.Var(this=identifier.sql("mysql"))
        return self._exp.column(identifier)

    def _if_written_as(self, pattern: str, text: Node, value: Node) -> Node:
        return self._exp.case().when(self._fill("matches", text, pattern), value)

    def _number(self, operand: NumberOf, *, minds_nan: bool) -> Node:
        column = self._column(operand.column)
        if self.dialect == "sqlite":  # any of its columns may hold text, and after `.import` all do
            if operand.stored == "anything":
                return self._fill("number", column).else_(self._fill("infinity", column))
            return self._fill("number", column)
        if operand.stored == "anything":
            text = self._exp.Lower(this=self._fill("text", column))
            return self._if_written_as(NUMBER, text, self._fill("double", text))
        if self.dialect in ("spark", "snowflake"):  # beside a whole number, they would read the text 1.5 as one too
            column = self._fill("double", column)
        if operand.stored == "float" and minds_nan:
            return self._fill("without nan", column)
        return column

    def _text_test(self, operand: TextOf, condition: RuleCondition) -> Node:
        values = [str(value) for value in condition.values]
        text = self._fill("text", self._column(operand.column))
        if condition.test == "in":
            text = self._fill("trimmed", text, " " if operand.stored == "ascii" else self._fill("padding"))
        if operand.stored == "anything":
            text = self._without_capitals(text, "".join(values))
        text = self._exp.Lower(this=text)
        if "" in values:
            text = self._exp.func("COALESCE", text, self._exp.convert(""))
        if self.dialect == "sqlite":
            return self._sqlite_text_test(text, condition.test, values)
        if condition.test == "word":
            return self._fill("matches", text, word_pattern(values[0]))
        return text.isin(*values)

    def _without_capitals(self, text: Node, letters: str) -> Node:
        """LOWER goes beyond ASCII only in some databases and locales, so these letters are lowered by name."""
        if self.dialect == "duckdb":
            return text
        if self.dialect == "sqlite":  # it has no TRANSLATE, and takes only some thirty calls inside each other
            for capital, small in ODD_CAPITALS.items():
                text = self._exp.func("REPLACE", text, self._exp.convert(capital), self._exp.convert(small))
            return text
        smalls = ODD_CAPITALS | {capital: small for small in letters for capital in _capitals().get(small, "")}
        return self._fill("translated", text, "".join(smalls), "".join(smalls.values()))

    def _sqlite_text_test(self, text: Node, test: str, values: list[str]) -> Node:
        if test == "word":
            boundary = word_boundary(values[0])
            return self._fill("has word", text, f"*{boundary}{_glob_in_any_case(values[0])}{boundary}*")
        plain = [value for value in values if value.isascii()]
        tests = [self._fill("glob", text, _glob_in_any_case(value)) for value in values if not value.isascii()]
        if not tests:
            return text.isin(*plain)
        if plain:
            tests.append(text.isin(*plain))
        return self._exp.paren(self._exp.or_(*tests))

    def _time(self, operand: TimeOf) -> Node:
        if operand.count is not None:
            return self._time_of_count(operand, self._fill("double", self._number(operand.count, minds_nan=False)))
        column = self._column(operand.column)
        text = self._fill("text", column)
        if operand.stored == "clock" and self.dialect == "sqlite":
            return self._fill("clock", text)
        if operand.stored == "clock":
            return self._if_written_as(CLOCK, text, self._fill("clock", text))
        if self.dialect == "sqlite":
            return self._fill(operand.cycle, self._sqlite_clock(column, operand.zone))
        moment = self._fill("on clock", column, operand.zone) if operand.zone else self._fill("local time", column)
        step = self._fill(operand.cycle, moment)
        if operand.stored == "text":
            return self._if_written_as("^[0-9]{4}-", text, step)
        return step

    def _time_of_count(self, operand: TimeOf, count: Node) -> Node:
        steps = self._fill("whole", count / (SECONDS[operand.cycle] * operand.ticks))
        if operand.cycle == "weekday":
            steps += EPOCH_WEEKDAY
        return self._exp.case().when(count.between(0, LAST_SECOND * operand.ticks), steps % STEPS[operand.cycle])

    def _sqlite_clock(self, column: Node, zone: str) -> Node:
        if not zone:
            return self._fill("local time", column)
        instant = self._fill("instant", column, self._fill("offset", column))
        (_, first), *changes = _offsets(zone)
        if not changes:
            return self._fill("shifted", instant, first)
        utc = self._exp.column("utc")
        minutes = self._exp.case()
        for start, offset in reversed(changes):
            minutes.when(utc >= f"{start:%Y-%m-%d %H:%M}", self._exp.convert(offset), copy=False)
        return self._fill("as utc", self._fill("shifted", utc, minutes.else_(self._exp.convert(first))), instant)


@cache
def _capitals() -> dict[str, str]:
    """For each small letter, the capitals beyond ASCII that Python reads as it."""
    letters = pl.Series([letter for letter in map(chr, range(128, sys.maxunicode + 1)) if letter.istitle()])
    capitals: dict[str, str] = {}
    for capital, small in zip(letters, TextOf("", "anything").read(letters), strict=True):
        if small != capital and not small.isascii():
            capitals[small] = capitals.get(small, "") + capital
    return capitals


def _glob_in_any_case(text: str) -> str:
    return "".join(
        f"[{letter}{_capitals().get(letter, '')}]" if letter in _capitals() or letter in "*?[" else letter
        for letter in text
    )


@cache
def _offsets(zone: str) -> list[tuple[dt.datetime, int]]:
    """The zone's offset in minutes from each of its changes on, with the time in UTC."""
    first, last = (dt.datetime(year, 1, 1) for year in ZONE_YEARS)
    times = pl.datetime_range(first, last, "30m", eager=True)
    _, seconds = split_zone(times.dt.replace_time_zone("UTC").dt.convert_time_zone(zone))
    table = pl.DataFrame({"time": times, "seconds": seconds})
    changes = table.filter(pl.col("seconds").ne_missing(pl.col("seconds").shift()))
    return [(time, seconds // 60) for time, seconds in changes.rows()]
