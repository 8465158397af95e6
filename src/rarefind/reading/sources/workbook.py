"""A sheet of an xlsx, xls or ods workbook."""

import io
import re
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from rarefind.compute.memory import require_memory
from rarefind.errors import InputError, option
from rarefind.frames.numbers import EITHER_MARK
from rarefind.frames.text import as_text
from rarefind.limits import check_width
from rarefind.reading.file import File
from rarefind.reading.header import find_header
from rarefind.reading.notes import Notes
from rarefind.reading.rows import data_rows
from rarefind.reading.sheet import TOP_ROWS, Rows
from rarefind.reading.source import ReadRequest, Source
from rarefind.reading.xlsx import column_number, survey_sheets
from rarefind.reading.zips import ZIP
from rarefind.wording import listed

if TYPE_CHECKING:
    from fastexcel import ExcelReader, ExcelSheet

COMPOUND_FILE = b"\xd0\xcf\x11\xe0"  # of xls, and of an xlsx with a password
GROWTH = 40  # memory for each byte of a zipped workbook
DAY_ZERO = "1899-12-31 "  # what the library writes before a time of day

_RANGE = re.compile(r"([A-Z]+)([0-9]+):[A-Z]+([0-9]+)")


class Workbook(Source):
    is_streamed = True

    @staticmethod
    def recognises(file: File) -> bool:
        return file.head.startswith((ZIP, COMPOUND_FILE))

    def chunks(self, request: ReadRequest) -> Iterator[pl.DataFrame]:
        import fastexcel

        path = self.file.path
        require_memory(GROWTH * path.stat().st_size, f"reading {path}", "save the sheet as CSV")
        with self.file.open() as stream:
            content = stream.read()
        try:
            merged = survey_sheets(io.BytesIO(content), path, only=self.file.options.sheet)
            book = fastexcel.read_excel(content)
            sheet = self._sheet(book, request.notes)
            yield self._table(book, sheet, merged.get(sheet.name, []), request)
        except fastexcel.FastExcelError as error:
            raise InputError(
                f"{path} is not a readable workbook; unzip it or remove its password, or save it again"
            ) from error

    def _sheet(self, book: "ExcelReader", notes: Notes) -> "ExcelSheet":
        """The one that the user named, or else the largest of those that are not hidden."""
        wanted = self.file.options.sheet
        if wanted is not None and wanted not in book.sheet_names:
            raise InputError(f'{self.file.path} has no sheet "{wanted}"; its sheets are {", ".join(book.sheet_names)}')
        names = [wanted] if wanted else book.sheet_names
        if not names:
            raise InputError(f"{self.file.path} has no sheets")
        sheets = [book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in names]
        chosen = max(sheets, key=lambda sheet: (sheet.visible == "visible", sheet.height * sheet.width))
        check_width(chosen.width)
        if wanted and not chosen.height:
            filled = listed(f'"{name}"' for name in book.sheet_names if book.load_sheet(name, header_row=None).height)
            others = f"these are not: {filled}" if filled else "so are all others"
            raise InputError(f'{self.file.path}: sheet "{wanted}" is empty; {others}')
        if len(sheets) > 1:
            others = listed(f'"{other.name}"' for other in sheets if other is not chosen)
            notes.guesses.append(
                f'read the largest sheet, "{chosen.name}", and not {others}; set {option("sheet")} for another'
            )
        return chosen

    def _table(self, book: "ExcelReader", sheet: "ExcelSheet", merged: list[str], request: ReadRequest) -> pl.DataFrame:
        options = self.file.options
        load = partial(book.load_sheet, sheet.name, header_row=None, skip_rows=0)
        text = sheet.to_polars()
        numbers = load(dtypes="float").to_polars()
        truths = load(dtypes="boolean").to_polars()
        cells = pl.DataFrame(list(map(_as_written, text, numbers, truths)))
        lines = np.arange(1, len(cells) + 1)
        top = [[cell or "" for cell in row] for row in cells.head(TOP_ROWS + (options.header or 0)).rows()]
        names, n_above = find_header(top, lines[: len(top)].tolist(), options.header, request.notes)
        cells.columns = names
        rows = Rows(cells, lines).slice(n_above, len(cells))
        if merged and not options.format1:
            rows = _with_merged_filled(rows, merged, sheet)
        if not request.every_row:
            (rows,) = data_rows(iter([rows]), partial(iter, [rows]), request.notes)
        if options.format1 or not len(rows.frame):
            return rows.frame
        return _with_durations(rows, book, sheet.name)


def _as_written(text: pl.Series, numbers: pl.Series, truths: pl.Series) -> pl.Series:
    """A sheet's cells as text. The library's own text rounds numbers to nine decimals, and dates a time of day."""
    is_number = truths.is_not_null() & ~text.is_in(["true", "false"])  # it gives no truth value to text and dates
    exact = as_text(numbers)
    exact = exact.zip_with(~exact.str.contains(EITHER_MARK), exact + "0")  # so that 1.234 cannot mean 1234
    return exact.zip_with(is_number.fill_null(False), text).str.strip_prefix(DAY_ZERO).alias(text.name)


def _with_durations(rows: Rows, book: "ExcelReader", sheet: str) -> pl.DataFrame:
    """As text, the library gives an elapsed time of a day or more as a date that many days after 1899."""
    columns = rows.frame.get_columns()
    early = [j for j, column in enumerate(columns) if column.str.contains(r"^19[0-2]\d-\d\d-\d\d ").any()]
    if not early:
        return rows.frame
    load = partial(book.load_sheet, sheet, header_row=None, skip_rows=0)
    durations = load(dtypes="duration").to_polars()[rows.lines - 1]
    for j in early:
        elapsed = durations.to_series(j).cast(pl.Duration("us")).alias(columns[j].name)
        first = int(rows.lines[elapsed.is_not_null().arg_max() or 0]) - 1
        cell = book.load_sheet(sheet, header_row=None, skip_rows=first, n_rows=1, schema_sample_rows=1)
        if cell.available_columns()[j].dtype != "duration":
            continue
        if elapsed.count() == columns[j].count():
            columns[j] = elapsed
        else:
            columns[j] = as_text(elapsed).fill_null(columns[j])
    return pl.DataFrame(columns)


def _with_merged_filled(rows: Rows, ranges: list[str], sheet: "ExcelSheet") -> Rows:
    """A range that is merged over several rows has its value in its first cell alone, and means it for each row."""
    positions = {column.absolute_index + 1: j for j, column in enumerate(sheet.available_columns())}
    sources: dict[int, np.ndarray] = {}
    for letters, first, last in (_RANGE.findall(cells)[0] for cells in ranges):
        j = positions.get(column_number(letters))
        start, stop = rows.lines.searchsorted([int(first), int(last) + 1])
        if j is not None and start < len(rows.lines) and rows.lines[start] == int(first):
            if j not in sources:
                sources[j] = np.arange(len(rows.lines))
            sources[j][start:stop] = start
    columns = rows.frame.get_columns()
    for j, source_rows in sources.items():
        columns[j] = columns[j].gather(source_rows)
    return Rows(pl.DataFrame(columns), rows.lines)
