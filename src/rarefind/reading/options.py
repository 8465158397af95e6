"""What a user can say about how a table is read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rarefind.errors import InputError, option
from rarefind.frames.formats import DATE_ORDERS

NO_SEPARATOR = "none"  # each line is a row, as in a log
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


@dataclass
class ReadOptions:
    """The options of `read_table`, checked and in one spelling. None leaves the matter to the reader."""

    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    header: int | None = None
    sheet: str | None = None
    pad: bool = False
    table: str | None = None
    query: str | None = None
    format1: bool = False  # give the cells as release 0.1.0 did, since the row keys of its projects come from them

    def __post_init__(self) -> None:
        self.table = self.table or None
        if self.table and self.query:
            raise InputError(f"give {option('table')} or {option('query')}, not both")
        if self.separator and self.separator.lower() == NO_SEPARATOR:
            self.separator = NO_SEPARATOR
        elif self.separator:
            self.separator = _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)
            if len(self.separator) != 1 or self.separator in '"\r\n':
                raise InputError(f"the separator must be one character, or tab, space or none, not {self.separator!r}")
        if self.encoding is not None:
            try:
                "".encode(self.encoding)
            except LookupError:
                raise InputError(
                    f'there is no encoding "{self.encoding}"; examples are utf-8, utf-16 and cp1250'
                ) from None
        if self.decimal not in (None, ".", ","):
            raise InputError(f'the decimal mark must be "." or ",", not "{self.decimal}"')
        if self.date_order is not None:
            if self.date_order.lower() not in DATE_ORDERS:
                raise InputError(f'the date order must be dmy, mdy or ymd, not "{self.date_order}"')
            self.date_order = self.date_order.lower()
        if self.header is not None and self.header < 0:
            raise InputError(f"the header must be a line number from 1, or 0 for none, not {self.header}")


def columns_as_written(roles: Mapping[str, Any], *labels: str) -> list[str]:
    """The columns whose cells are not typed: those with labels, and those that the user gave a role.

    Examples
    --------
    >>> columns_as_written({"ignore": ["note"], "categorical": "port", "id": None}, "kind")
    ['kind', 'note', 'port']
    """
    columns = list(labels)
    for role in ("ignore", "categorical", "id", "entity"):
        named = roles.get(role)
        if isinstance(named, str | int):
            columns.append(named)  # type: ignore[arg-type]  # a position, which `find_columns` takes too
        elif named is not None:
            columns += named
    return [column for column in columns if column != ""]
