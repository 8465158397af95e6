"""Tell a log from a table by its first lines.

Most lines of a log carry a time or a level near their start, and so do the rows of many tables. What sets a table
apart is a line of names, a separator in nearly every row, or the same number of words in each. A ragged table still has
its separators, so it stays a table, and is refused with its line.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from rarefind.reading.separators import NEARLY_ALL, SEPARATORS, usual_width
from rarefind.reading.sheet import is_figure

MOST_WORDS_IN_NAME = 3  # a first line with more is not the name of a table's only column
FEWEST_ENTRIES = 1 / 3  # of the lines that are not indented; each chained exception adds two or three of those

# These patterns are read by Python's `re` and by polars, so they do without look-arounds.
_DAY = (
    r"(?:[A-Z][a-z]{2},? )?"  # of the week
    r"(?:[A-Z][a-z]{2} +[0-9]{1,2},?(?: [0-9]{4})?|[0-9]{1,4}[-/. ][0-9A-Za-z]{1,3}(?:[-/. ][0-9]{1,4})?)"
)
_CLOCK = r"[0-9]{1,2}:[0-9]{1,2}:[0-9]{1,2}"
_TIME = (
    rf"(?:(?:(?:{_DAY}|[0-9]{{6,8}}|[IWEF][0-9]{{4}}),?[-T_: ] ?)?{_CLOCK}"  # I0102 is glog's level and day
    r"|[0-9]{6,8}[T ][0-9]{6}|1[0-9]{9}(?:[0-9]{3})?\b)"  # without marks, and since 1970
)
_LEVEL = r"\b(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|SEVERE|CRITICAL|FATAL)\b"
ENTRY_STARTS = [  # the most particular first
    rf"^(?:<[0-9]+>(?:1 )?)?\[?{_TIME}",  # syslog may start with a priority
    r"^\[ *[0-9]+\.[0-9]{6}\]",  # the kernel's seconds since boot
    rf"^\[?{_LEVEL}",
    rf"^\S.{{0,100}}?(?:{_CLOCK}|-[0-9]{{2}}\.[0-9]{{2}}\.[0-9]{{2}}|{_LEVEL}|audit\([0-9])",  # after a host
]
UNINDENTED = r"^ ?\S"  # the frames of a trace start with a tab or with several spaces

_SIGN_OF_LOG = re.compile(rf'{_LEVEL}|\S\[[0-9]+\]|\] [\["]|\S: |\w=\S')  # a process, a tag, key=value
_MILLISECONDS = re.compile(r"(?<=:\d\d),(?=\d{3}(?:[ \t|\]]|: ))")  # as Python and log4j write them
_ENCLOSED = re.compile(r'"[^"]*"|\[[^\]]*\]|\([^)]*\)')


class LogShape(NamedTuple):
    entry_start: str  # the pattern of a line that is no part of a stack trace
    separator: str = ""  # between the fields in front of the message, if there are such
    n_fields: int = 1


def log_shape(lines: list[str], *, is_named_log: bool) -> LogShape | None:
    """The shape of the log that starts with these lines, or None if they may be a table's."""
    lines = [_MILLISECONDS.sub(".", line) for line in lines if line.strip()]
    unindented = [line for line in lines if not line[0].isspace()]
    if not unindented or lines[0].startswith("#"):
        return None
    start = _entry_start(unindented)
    if start == UNINDENTED and not is_named_log:
        return None
    entries = [line for line in lines if re.match(start, line)]
    has_timed_start = start != UNINDENTED and entries[0] == lines[0]
    if not has_timed_start and _may_be_names(lines[0], entries):
        return None
    has_signs = _most(map(_has_sign_in_first_cell, entries))
    if not (has_timed_start or has_signs or is_named_log):
        return None
    for separator in SEPARATORS:
        n_holding = sum(separator in _ENCLOSED.sub("", entry) for entry in entries)
        if n_holding < NEARLY_ALL * len(entries):
            continue
        if has_timed_start and _has_fields(entries, separator):
            return LogShape(start, separator, 1 + min(entry.count(separator) for entry in entries))
        if not (has_timed_start and has_signs):
            return None
    if has_signs or _is_free_text(entries, is_named_log=is_named_log):
        return LogShape(start)
    return None


def _entry_start(lines: list[str]) -> str:
    for start in ENTRY_STARTS:
        n_entries = sum(1 for line in lines if re.match(start, line))
        if n_entries >= max(FEWEST_ENTRIES * len(lines), min(2, len(lines))):
            return start
    return UNINDENTED


def _may_be_names(line: str, entries: list[str]) -> bool:
    if re.search(rf"[{SEPARATORS}]\S", line.strip()):
        return True
    words = line.split()
    are_names = all(re.fullmatch(r"\"?[^\W\d][\w./()-]*\"?", word) for word in words)
    return are_names and (len(words) <= MOST_WORDS_IN_NAME or len(words) == usual_width(map(str.split, entries)))


def _has_sign_in_first_cell(entry: str) -> bool:
    """Whether a line is marked as a log's before any separator. Python's default is "INFO:root:message"."""
    cell = re.split(f"[{SEPARATORS}]", entry, maxsplit=1)[0]
    if " " in cell and not cell.startswith('"') and _SIGN_OF_LOG.search(cell):
        return True
    return bool(re.match(rf"{_LEVEL}:", entry))


def _has_fields(entries: list[str], separator: str) -> bool:
    """Whether bars or tabs set fields apart from a message, which may hold more of them."""
    rows = [entry.split(separator) for entry in entries]
    if separator not in "|\t" or any(len(row) == 1 or not row[0] for row in rows):
        return False
    if any(cell.startswith('"') for row in rows for cell in row):
        return False
    n_fields = min(map(len, rows))
    if _most(re.search(_LEVEL, entry) for entry in entries):
        return _most(" " in row[n_fields - 1].strip() for row in rows)
    # Without levels, it takes more to rule out a table: a time in front, no short row, and words at the end.
    if separator == "\t" or usual_width(rows) != n_fields or not re.match(ENTRY_STARTS[0], entries[0]):
        return False
    return _most(re.search(r"[^\W\d][ :=]\w", row[-1]) for row in rows)


def _is_free_text(entries: list[str], *, is_named_log: bool) -> bool:
    rows = [_ENCLOSED.sub("_", entry).split() for entry in entries]
    if not _most(re.search(r"[^\W\d]{2}", entry) for entry in entries):
        return False
    if usual_width(rows) is None:
        return True
    return is_named_log and _most(not is_figure(word) for row in rows for word in row)


def _most(findings: Iterable[object]) -> bool:
    found = list(map(bool, findings))
    return sum(found) > len(found) / 2
