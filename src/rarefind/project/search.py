"""Find rows by words, or by conditions on columns: `refund and amount > 500 and country is empty`.

A search has parts, joined by "and", and a row must fit them all. A part with a comparison is a condition. Any other
part is words, each of which some cell must hold. Case never matters, and text in quotes is taken as it stands.
"""

import operator
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rarefind.errors import InputError
from rarefind.frames.convert import find_columns
from rarefind.frames.formats import NO_UNIT, UNKNOWN, AmbiguousCell, Format, Typed
from rarefind.frames.parsing import type_column
from rarefind.frames.text import as_text
from rarefind.frames.zones import split_zone
from rarefind.project.retyping import kind_of
from rarefind.project.view import ProjectView

MAX_CHARACTERS = 500  # several lines of a log
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
SYNONYMS = {"==": "=", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">="}
OPPOSITES = {"!=": "=", "is not empty": "is empty"}
EXAMPLES = {
    "number": "a number, such as 12.5",
    "boolean": "true or false",
    "date": "a date, such as 2024-12-31 or 2024-12-31 18:30",
    "time": "a time of day, such as 18:30",
    "duration": "a duration, such as 1:30:00",
}
QUOTING = "To look for these words as they stand, put them in quotes"

_TOKEN = re.compile(
    r"""["“„](?P<quoted>[^"“”]*)["“”]
    | (?P<relation>!=+ | [<>=≠≤≥]+ | (?<!\S)(?:contains | is\s+(?:not\s+)?empty)(?!\S))
    | (?P<word>(?:(?!!=)[^\s"“”„<>=≠≤≥])+)
    | (?P<stray>\S)""",
    re.VERBOSE | re.IGNORECASE,
)


class Condition(NamedTuple):
    """With no column, any cell may hold the value."""

    column: str | None
    relation: str
    value: str


class Matches(NamedTuple):
    """The rows found, in the table's order, and the columns that tell why."""

    rows: np.ndarray
    columns: list[str]


def search(project: ProjectView, text: str) -> Matches:
    frame = project.frame
    fits = pl.repeat(True, len(frame), eager=True)
    by_column = []
    for condition in parse(text, frame.columns):
        if condition.column is None:
            found = _holding(project, condition.value)
            fits &= found.select(pl.any_horizontal(False, pl.all())).to_series()
            by_column += found.get_columns()
        else:
            by_column.append(_fitting(project, condition.column, condition).alias(condition.column))
            fits &= by_column[-1]
    telling = dict.fromkeys(found.name for found in by_column if (found & fits).any())
    return Matches(fits.arg_true().to_numpy().astype(np.intp), list(telling))


def parse(text: str, columns: list[str]) -> list[Condition]:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"a search has at most {MAX_CHARACTERS} characters")
    parts: list[list[re.Match[str]]] = [[]]
    for token in _TOKEN.finditer(text):
        if token["stray"]:
            raise InputError("a quotation mark has no partner; close it, or leave it out")
        if token[0].lower() == "and":
            parts.append([])
        else:
            parts[-1].append(token)
    conditions = [condition for tokens in parts for condition in _conditions(tokens, columns)]
    if not conditions:
        raise InputError(f"type some words, or a condition such as: {columns[-1]} is not empty")
    return conditions


def _conditions(tokens: list[re.Match[str]], columns: list[str]) -> list[Condition]:
    places = [place for place, token in enumerate(tokens) if token["relation"]]
    if not places:
        return [Condition(None, "contains", word) for token in tokens if (word := _text_of([token]))]
    written = tokens[places[0]][0]
    relation = " ".join(SYNONYMS.get(written, written).lower().split())
    before = tokens[: places[0]]
    after = tokens[places[0] + 1 :]
    if not before:
        raise InputError(f'name a column before "{written}"\n{QUOTING}')
    try:
        [column] = find_columns(_text_of(before), columns)
    except InputError as error:
        raise InputError(f"{error}\n{QUOTING}") from None
    takes_value = not relation.endswith("empty")
    if len(places) > 1 or any(token[0].lower() == "or" for token in after) or (after and not takes_value):
        raise InputError('a condition has one comparison and one value. Join several with "and", or quote the value')
    if takes_value and relation not in (*COMPARISONS, "!=", "contains"):
        raise InputError(f'"{written}" is no comparison; use =, !=, <, <=, >, >=, contains, is empty or is not empty')
    if takes_value and not after:
        raise InputError(f'give a value after "{written}"')
    return [Condition(column, relation, _text_of(after))]


def _text_of(tokens: list[re.Match[str]]) -> str:
    return " ".join(token["word"] or token["quoted"] for token in tokens)


def _holding(project: ProjectView, word: str) -> pl.DataFrame:
    """For each column that can, whether its cells hold the word. A number is held by the cells that equal it."""
    number = pl.Series([word]).cast(pl.Int64, strict=False).item()
    if number is None:
        number = pl.Series([word]).cast(pl.Float64, strict=False).item()
    tests = []
    for column in project.frame:
        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            tests.append(_has_text(pl.lit(column).cast(pl.String), "contains", word))
        elif column.dtype.is_numeric() and number is not None:
            tests.append(pl.lit(column) == number)
    found = pl.select(test.fill_null(False) for test in tests)
    for name in project.unparsed:
        slips = _in_unparsed(project, name, "contains", word)
        found = found.with_columns(slips | found.get_column(name, default=False))
    return found


def _fitting(project: ProjectView, name: str, condition: Condition) -> pl.Series:
    _, relation, value = condition
    if relation in OPPOSITES:
        return ~_fitting(project, name, condition._replace(relation=OPPOSITES[relation]))
    column = project.frame[name]
    if column.dtype.is_float():
        column = column.fill_nan(None)
    kind = None if column.dtype.is_nested() else kind_of(column.dtype)
    if relation == "is empty":
        is_empty = column.is_null() & ~_in_unparsed(project, name, "contains", "")
        if kind == "text":
            is_empty |= as_text(column).str.strip_chars() == ""
        return is_empty.fill_null(False)
    if kind is None:
        raise InputError(f'the cells of "{name}" have several values each, so they can only be empty or not')
    if kind == "text" and relation not in ("=", "contains"):
        raise InputError(f'"{name}" holds text, so use =, != or contains')
    slips = _in_unparsed(project, name, relation, value)
    if kind == "text" or relation == "contains":
        return pl.select(_has_text(pl.lit(as_text(column)), relation, value)).to_series().fill_null(False) | slips
    if slips.any():
        return slips
    return _compared(column, relation, _typed(value, name, kind, project.formats)).fill_null(False)


def _has_text(cells: pl.Expr, relation: str, text: str) -> pl.Expr:
    """The text stands for itself. Each way is several times quicker than lowering every cell's case."""
    if relation == "contains" and text.isascii():
        return cells.str.contains_any([text], ascii_case_insensitive=True)
    literal = pl.escape_regex(text)
    if relation == "=":
        return cells.str.contains(rf"(?i)^\s*{literal}\s*$")
    return cells.str.contains(f"(?i){literal}")


def _in_unparsed(project: ProjectView, name: str, relation: str, text: str) -> pl.Series:
    """Which rows have this word, such as ERR, in place of a value of the column's type."""
    found = pl.repeat(False, len(project.frame), eager=True).alias(name)
    if name not in project.unparsed or relation not in ("=", "contains"):
        return found
    return found.scatter(project.unparsed[name].filter(_has_text(pl.col("text"), relation, text))["row"], True)


def _typed(value: str, name: str, kind: str, formats: Mapping[str, Format]) -> Typed:
    """A value with two readings, such as 1.234 or 01/02/2026, is read as the file's cells are."""
    written = formats.get(name, UNKNOWN)
    hint = Format(kind, decimal=written.decimal or ".", date_order=written.date_order, unit=written.unit or NO_UNIT)
    problem = f'"{name}" needs {EXAMPLES[kind]}, and not "{value}"'
    try:
        typed = type_column(pl.Series([value], dtype=pl.String), hint)
    except AmbiguousCell:
        raise InputError(problem) from None
    if typed.values.has_nulls():
        raise InputError(problem)
    return typed


def _compared(column: pl.Series, relation: str, typed: Typed) -> pl.Series:
    """A date with no clock stands for its whole day. One with no offset is on the clock that the column shows."""
    compare = COMPARISONS[relation]
    value = typed.values.item()
    if typed.format.kind != "date":
        return pl.select(compare(pl.lit(column), value)).to_series()
    clock, offsets = split_zone(column.cast(pl.Datetime("us")) if column.dtype == pl.Date else column)
    if ":" not in typed.cells.item():
        return compare(clock.dt.date(), typed.values.cast(pl.Date).item())
    if offsets is not None and typed.utc_offsets is not None:
        clock = pl.select(clock + pl.duration(seconds=typed.utc_offsets.item() - offsets)).to_series()
    return compare(clock, value)
