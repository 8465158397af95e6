"""What fastexcel does not tell about the sheets of an xlsx file: how far they reach, and which cells are merged."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO
from xml.etree import ElementTree

import polars as pl

from rarefind.compute.memory import require_memory
from rarefind.errors import InputError

CELL_BYTES = 32  # the library holds this much for every cell of a sheet's rectangle, filled or not
MANY_CELLS = 2**24  # half a gigabyte, from which on a rectangle that is nearly empty is refused
SPARSEST = 0.01  # the share of filled cells below which the farthest is taken for a stray
PIECE_BYTES = 2**22  # of XML, looked through at once

_FILLED_CELL = r'(?-u)<(?:[a-z]+:)?c (?:[a-z]+="[0-9A-Za-z]*" )*r="[A-Z]{1,7}[0-9]{1,10}"(?: [a-z]+="[0-9A-Za-z]*")*>'
_FAR_CELL = r'r="[A-Z](?:[A-Z]|[0-9]{7})'  # past column Z or row 999,999
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3}[0-9]{1,7}:[A-Z]{1,3}[0-9]{1,7})"')


def survey_sheets(content: IO[bytes], path: Path, only: str | None) -> dict[str, list[str]]:
    """The merged ranges of each sheet, such as "B2:B4". Other kinds of workbook give none.

    A sheet that would not fit in memory is refused here, since the library would end the process.
    """
    try:
        with zipfile.ZipFile(content) as archive:
            parts = _sheet_parts(archive)
            return {name: _survey(archive, part, name, path) for name, part in parts if only in (None, name)}
    except InputError:
        raise
    except (zipfile.BadZipFile, ElementTree.ParseError, LookupError, ValueError, RuntimeError):
        return {}  # not an xlsx file, or one that the library will refuse


def _sheet_parts(archive: zipfile.ZipFile) -> Iterator[tuple[str, str]]:
    """Each sheet's name, and the member of the archive that holds it."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        for attribute, value in sheet.items():
            if attribute.endswith("}id"):
                yield sheet.get("name", ""), str(PurePosixPath("/xl") / targets[value]).lstrip("/")


def _survey(archive: zipfile.ZipFile, part: str, name: str, path: Path) -> list[str]:
    merged: list[str] = []
    reaches_far = False
    for xml in _whole_tags(archive, part):
        merged += [found.decode() for found in _MERGED.findall(xml)]
        reaches_far = reaches_far or pl.Series([xml.decode("latin-1")]).str.contains(_FAR_CELL).any()
    if reaches_far:
        _check_extent(archive, part, name, path)
    return merged


def _check_extent(archive: zipfile.ZipFile, part: str, name: str, path: Path) -> None:
    n_cells = 0
    lowest = (0, "A1")
    rightmost = (0, "A1")
    for xml in _whole_tags(archive, part):
        tags = pl.Series([xml.decode("latin-1")]).str.extract_all(_FILLED_CELL).explode().drop_nulls()
        if tags.is_empty():
            continue
        cells = tags.str.split('r="').list.last().str.split('"').list.first()
        letters = cells.str.strip_chars_end("0123456789")
        rows = cells.str.slice(letters.str.len_bytes()).cast(pl.Int64)
        n_cells += len(cells)
        low = rows.arg_max() or 0
        lowest = max(lowest, (rows[low], cells[low]))
        right = max(letters.unique(), key=column_number)
        rightmost = max(rightmost, (column_number(right), cells.filter(letters == right)[0]))
    area = lowest[0] * rightmost[0]
    if area > MANY_CELLS and n_cells < SPARSEST * area:
        farthest = " and ".join(dict.fromkeys([lowest[1], rightmost[1]]))
        raise InputError(f'{path}: sheet "{name}" is nearly empty but reaches to {farthest}; clear the stray cells')
    require_memory(CELL_BYTES * area, f"reading {path}", "save the sheet as CSV")


def _whole_tags(archive: zipfile.ZipFile, part: str) -> Iterator[bytes]:
    rest = b""
    with archive.open(part) as stream:
        while piece := stream.read(PIECE_BYTES):
            end = piece.rfind(b">") + 1
            yield rest + piece[:end]
            rest = piece[end:]


def column_number(letters: str) -> int:
    """1 for A, and 27 for AA."""
    number = 0
    for letter in letters:
        number = 26 * number + ord(letter) - ord("A") + 1
    return number
