"""What the databases share: the choice of a table or a query, and rows that come in batches."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import Any

import polars as pl

from rarefind.errors import InputError
from rarefind.frames.convert import as_frame, unique_names
from rarefind.reading.choosing import chosen_table
from rarefind.reading.source import ReadRequest, Source

_QUERY_END = re.compile(r";\s*(?:--[^\n']*(?:\n\s*|\Z))*\Z")  # without this, a query can stand inside another


class Database(Source):
    """A database, which must itself refuse every change. Rows are fetched as they are wanted."""

    @abstractmethod
    def driver_error(self) -> type[Exception] | tuple[type[Exception], ...]:
        """What the library raises."""

    @abstractmethod
    def connect(self) -> Any:
        """A read-only connection."""

    @abstractmethod
    def tables(self, connection: Any) -> list[tuple[str, str]]:
        """The schema and the name of each of the user's tables and views."""

    @abstractmethod
    def results(self, connection: Any, query: str, request: ReadRequest) -> Iterator[pl.DataFrame]:
        """The query's rows, in at least one frame."""

    def explained(self, error: Exception) -> str:
        return str(error).strip().partition("\n")[0]

    def chunks(self, request: ReadRequest) -> Iterator[pl.DataFrame]:
        errors = self.driver_error()
        try:
            with closing(self.connect()) as connection:
                query = _QUERY_END.sub("", self.file.options.query or "") or self._whole_table(connection)
                yield from self.results(connection, query, request)
        except errors as error:  # not chained, since the driver's own message may hold a password
            raise InputError(f"cannot read {self.file.path}: {self.explained(error)}") from None

    def _whole_table(self, connection: Any) -> str:
        found = self.tables(connection)
        names = [name for _, name in found]
        full_names = [f"{schema}.{name}" for schema, name in found]
        if self.file.options.table in full_names:
            names = full_names
        else:
            names = [full if names.count(name) > 1 else name for name, full in zip(names, full_names, strict=True)]
        schema, name = found[names.index(chosen_table(names, self.file))]
        return f"SELECT * FROM {quoted(schema)}.{quoted(name)}"


def quoted(name: str) -> str:
    """An identifier as standard SQL writes it."""
    return '"' + name.replace('"', '""') + '"'


def arrow_chunks(reader: Any, names: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
    """The batches of a pyarrow reader, or one frame without rows."""
    batch = next(reader, None)
    batches = [reader.schema.empty_table()] if batch is None else chain([batch], reader)
    for batch in batches:
        yield as_frame(pl.DataFrame(batch.rename_columns(unique_names(names or batch.column_names))))
