"""Find what separates the cells of a text file.

CleverCSV chooses among the usual separators. Words have spaces between them too, so a space is taken only where it
gives regular rows with numbers or quoted cells in them.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sized

from rarefind.errors import InputError, option
from rarefind.reading.file import File
from rarefind.reading.notes import Notes, shown
from rarefind.reading.options import NO_SEPARATOR

SEPARATORS = "\t|,;"
NEARLY_ALL = 0.8  # of the first lines; the rest may be a title, or the ragged rows that a message will name
SPACED_NAMES = {".txt", ".dat"}  # in such files, spaces may also separate words
SENTENCE_WORDS = 4  # a column's name seldom has this many

_NUMBER = re.compile(r"(?i)[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|na|-?inf|\?")
_FIGURE = re.compile(r"^\d|\d:\d")  # a number in front, or a time, which a column's name does not have
_QUOTED = re.compile(r'"[^"]*"')


def sniffed_separator(file: File, sample: str) -> str:
    """The separator of the rows in `sample`, which is "," for a table of one column."""
    sample = sample.replace("\0", "")  # CleverCSV refuses the padding that old exports leave in cells
    if not file.options.format1 and _is_set_with_spaces(sample.splitlines(), is_named_csv=_is_named_csv(file)):
        return " "
    if not re.search(f"[{SEPARATORS.replace(',', '')}]", sample) and not SPACED_NAMES & file.suffixes:
        return ","
    import clevercsv

    separators = list(SEPARATORS)
    if SPACED_NAMES & file.suffixes:
        separators.append(" ")
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=separators)
    if dialect is None:
        raise InputError(
            f"cannot tell what separates the cells of {file.path}; set {option('separator')}, "
            f"or {option('separator', NO_SEPARATOR)} to make each line a row"
        )
    if not dialect.delimiter or (not file.options.format1 and _is_column_of_text(sample, dialect.delimiter)):
        return ","
    return dialect.delimiter


def _is_column_of_text(sample: str, separator: str) -> bool:
    """Whether a one-word name heads lines of text, in which `separator` is punctuation. It could also be a title."""
    first, *lines = sample.splitlines()
    if not re.fullmatch(r"\w+", first) or not any(lines):
        return False
    try:
        if any(len(row) > 1 for row in csv.reader(lines)):
            return False
    except csv.Error:
        return False
    rows = [line.split(separator) for line in lines if line]
    has_sentences = sum(any(len(cell.split()) >= SENTENCE_WORDS for cell in row) for row in rows) > len(rows) / 4
    has_header = 1 < len(rows[0]) == usual_width(rows) and not any(map(_FIGURE.search, rows[0]))
    return has_sentences and not has_header


def usual_width(rows: Iterable[Sized]) -> int | None:
    """The number of cells that nearly all rows have, if there is one."""
    widths = Counter(map(len, rows))
    for width, n_rows in widths.items():
        if n_rows >= NEARLY_ALL * widths.total():
            return width
    return None


def check_single_column(file: File, cells: list[str], notes: Notes, *, has_name: bool) -> None:
    """Lines of several words each, the first of them too, may as well be a log or a table of several columns."""
    first, *later = cells
    n_words = len(first.split())
    if n_words < 2 or sum(" " in cell.strip() for cell in later) <= len(later) / 2:
        return
    is_day_and_time = not has_name and n_words == 2
    if n_words < SENTENCE_WORDS and (_is_named_csv(file) or is_day_and_time):
        return
    ways_out = (
        f"set {option('separator', NO_SEPARATOR)} to make each line a row, {option('separator', 'space')} "
        f"to split the lines, or {option('header', int(has_name))} to keep one column"
    )
    if not _is_named_csv(file) and (n_words >= SENTENCE_WORDS or first in later):
        raise InputError(f"cannot tell how to read {file.path}, which starts with {shown([first])}; {ways_out}")
    role = "name" if has_name else "first cell"
    notes.set_aside.append(f"took {shown([first])} for the {role} of the only column; {ways_out}")


def _is_named_csv(file: File) -> bool:
    return bool({".csv", ".tsv"} & file.suffixes)


def _is_set_with_spaces(lines: list[str], *, is_named_csv: bool) -> bool:
    lines = [line.strip() for line in lines if line.strip()]
    if len(lines) < 2 or any(re.search(f"[{SEPARATORS}]", _QUOTED.sub("", line)) for line in lines[len(lines) // 2 :]):
        return False
    try:
        first, *rows = csv.reader(lines, delimiter=" ", skipinitialspace=True)
    except (csv.Error, ValueError):
        return False
    width = usual_width(rows)
    if width is None or width < 2:
        return False
    if lines[0].startswith('"') and len(first) > 1 and len(first) in (width, width - 1):
        return True
    if len(first) < max(2, width - 1) and len(rows[0]) == width and (is_named_csv or len(first) == 1):
        return False  # the name of one column, of addresses or of amounts such as 1 200
    columns = zip(*(row for row in rows if len(row) == width), strict=True)
    n_numeric = sum(all(map(_NUMBER.fullmatch, column)) for column in columns)
    if is_named_csv:  # "12 kg" is one cell
        return n_numeric >= max(2, width / 2)
    return n_numeric >= 1
