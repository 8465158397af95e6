"""The block of comments with which archives, instruments and NumPy start a text file."""

import re
from itertools import filterfalse, repeat
from typing import NamedTuple

from rarefind.reading.file import HEAD_BYTES, File
from rarefind.reading.notes import Notes
from rarefind.reading.separators import SEPARATORS
from rarefind.reading.sheet import figure_columns, has_value, is_figure

MOST_COMMENTS = 50_000  # two for each of the most columns that a table may have, and some to spare

# "#id,name" is a header and "#ff0000,red" a row, so a mark without a space starts a comment only before plain words.
COMMENT = re.compile(rf"#[ #]|#[^{SEPARATORS}]*$")
_MARK = re.compile(r"#+\s*(?:(?i:fields|columns|names):)?\s*")


class Top(NamedTuple):
    comments: list[str]  # the file's first lines, with the blank ones among them
    sample: str  # some whole lines after them


def read_top(file: File) -> Top:
    comments: list[str] = []
    if file.options.format1 or not file.first_lines.lstrip().startswith("#"):
        return Top(comments, file.first_lines)
    blocks = file.blocks(repeat(HEAD_BYTES), Notes())
    for block in blocks:
        lines = [line.decode() for line in block.splitlines(keepends=True)]
        for position, line in enumerate(lines):
            if line.strip() and not COMMENT.match(line):
                later = lines[position:] + next(blocks, b"").decode().splitlines(keepends=True)
                return Top(comments, "".join(filterfalse(COMMENT.match, later)))
            comments.append(line)
        if len(comments) > MOST_COMMENTS:
            break
    return Top([], file.first_lines)


def names_in_comment(comment: str, separator: str, rows: list[list[str]]) -> list[str] | None:
    """The words of a comment, if there is one for each column, and the rows below it have no names of their own."""
    first, *later = rows
    text = comment.strip()
    if not text.startswith("# of "):
        text = _MARK.sub("", text, count=1)
    is_separated = separator != " " and separator in text
    names = text.split(separator) if is_separated else text.split()
    if len(names) != len(first) or len(names) == 1 or all(map(is_figure, names)):
        return None
    columns = [j for j in figure_columns(later or rows) if j < len(first) and has_value(first[j])]
    if not all(is_figure(first[j]) for j in columns):
        return None
    if not columns and not (is_separated or "fields:" in comment.lower()):
        return None  # among words alone, nothing shows that the first row is data
    return [name.strip().strip('"') for name in names]
