"""One encoder from raw tables to matrices, for discovery and detection alike."""

import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from numpy.typing import DTypeLike

from rarefind.compute.blocks import run_blocks
from rarefind.compute.memory import require_memory
from rarefind.encoding.checks import check_table
from rarefind.encoding.entities.suggestion import suggest_entity
from rarefind.encoding.findings import MIN_COMPARED, Finding
from rarefind.encoding.fitting import ColumnFit, fit_columns, fixed_scales, guess_id
from rarefind.encoding.kinds.embedded import EmbeddedText
from rarefind.encoding.kinds.parsed import Parsed
from rarefind.encoding.kinds.text import Text
from rarefind.encoding.layout import Layout
from rarefind.encoding.ordering import order_by_content
from rarefind.encoding.points import Groups, group_rows
from rarefind.encoding.readings import ColumnReader, Readings
from rarefind.encoding.storage import EncoderState, state_from_dict, state_to_dict
from rarefind.encoding.text_model import Embed, model_name, open_model
from rarefind.errors import InputError, option
from rarefind.frames.convert import (
    array_names,
    as_array,
    as_frame,
    find_columns,
    index_column,
    is_number_array,
    plain_name,
)
from rarefind.frames.formats import Format

if TYPE_CHECKING:  # it loads numba, which a table without entities is spared
    from rarefind.encoding.entities.standings import Standings

Names = str | int | Iterable[str | int] | None

COLUMN_OPTIONS = ("ignore", "id", "categorical", "embed", "entity", "time")  # that a detector passes to its encoder


class Encoder:
    """Encode a raw table as a finite matrix whose geometry does not depend on units, order or names.

    Numbers become (x − median) / s, where s is the median of the non-zero absolute deviations. Two-valued columns,
    categories and gaps become 0/1 indicators. Dates give their hour and weekday. Ids, counters and constants are
    left out. Time and memory are linear in the rows.

    Parameters
    ----------
    ignore : column names
        Columns to leave out.
    id : column name, optional
        The column that names each row. It is left out too.
    categorical : column names
        Columns whose values are codes, whatever they look like.
    embed : bool, str or path, default=False
        Read prose by its meaning, with a text model: True for the default one, or a name on Hugging Face, or a folder.
        A model that is not on this machine is downloaded. It needs the extra `text`.
    embed_cache : path, optional
        A file that keeps the texts' embeddings between runs. It can be deleted at any time.
    entity : column names, optional
        Compare each row with the earlier rows that have its value in this column, or in each of these.
    time : column name, optional
        What puts an entity's rows in order, unless it is the table's one column of dates.
    standings : Standings, optional
        An earlier encoder's `standings_`, to use in place of `entity` and `time`.

    Attributes
    ----------
    columns_ : list of Column
        Every column's `name`, `role` and `reason`, in the table's order. The standings come last.
    standings_ : Standings or None
    features_ : list of Feature
        In an order that follows from their values alone.
    is_indicator_ : bool array of shape (n_features,)
        The features that the robust view only stretches: indicators, and the entries of a block.
    id_column_ : str or None

    Examples
    --------
    >>> encoder = Encoder().fit({"mass": [1.0, 2.0, 6.0], "state": ["ok", "OK ", "worn"]})
    >>> encoder.transform({"state": ["worn"], "mass": [7.0]}).tolist()
    [[1.0, 2.0]]
    """

    def __init__(
        self,
        *,
        ignore: Names = (),
        id: str | int | None = None,
        categorical: Names = (),
        embed: Embed = False,
        embed_cache: str | Path | None = None,
        entity: Names = None,
        time: str | int | None = None,
        standings: "Standings | None" = None,
    ) -> None:
        self.ignore = ignore
        self.id = id
        self.categorical = categorical
        self.embed = embed
        self.embed_cache = embed_cache
        self.entity = entity
        self.time = time
        self.standings_ = standings

    def fit_standings(self, frame: pl.DataFrame) -> pl.DataFrame:
        """A whole table with its standing columns, if there are entities. The first call chooses those for good."""
        if self.standings_ is None and (entities := find_columns(self.entity, frame.columns)):
            from rarefind.encoding.entities.choosing import fit_standings

            time = next(iter(find_columns(self.time, frame.columns)), None)
            self.standings_ = fit_standings(frame, list(dict.fromkeys(entities)), time, self._roles(frame.columns))
        if self.standings_ is None and self.time is not None:
            raise InputError(
                f"{option('time')} puts the rows of each entity in order; name that with {option('entity')}"
            )
        return self.standings_.extend(frame, frame.clear()) if self.standings_ else frame

    def with_standings(self, data: Any, history: Any = None) -> Any:
        """A later table with its standing columns, given the rows before it. Without entities, the table as it is."""
        if self.standings_ is None:
            if history is not None:
                raise InputError(f"{option('history')} is for a model that was trained with {option('entity')}")
            return data
        return self.standings_.extend(self.named(data), None if history is None else self.named(history))

    def named(self, data: Any) -> pl.DataFrame:
        """As a frame. An array's columns get the fitted names, and an index that was a column is one again."""
        frame = as_frame(data)
        if (index := index_column(data)) is not None and index.name in self.table_names:
            return frame.with_columns(index)
        names = self.table_names
        if frame.columns != array_names(frame.width) or set(names) & set(frame.columns) or not frame.width:
            return frame
        if frame.width != len(names):
            raise InputError(f"X has {frame.width} features, but the encoder is expecting {len(names)} as input")
        return frame.rename(dict(zip(frame.columns, names, strict=True)))

    @property
    def table_names(self) -> list[str]:
        """The names of the fitted table's own columns."""
        return [column.name for column in self.columns_ if not column.is_added]

    def fit(self, data: Any, *, unbroken: pl.DataFrame | None = None) -> Self:
        """Guess each column's role and learn its scale. Fails if there is no row, or no column that varies.

        If `data` is a sample, which hides a counter's even steps, `unbroken` has some consecutive rows of its table.
        """
        table = as_array(data) if is_number_array(data) else as_frame(data)
        names = table.columns if isinstance(table, pl.DataFrame) else array_names(table.shape[1])
        if not len(table):
            raise InputError("the table has no rows")
        if not names:
            raise InputError("the table has no columns")
        if self.standings_ or self.entity is not None or self.time is not None:
            table = self.fit_standings(as_frame(table))
            names = table.columns
        roles = self._roles(names)
        fits = fit_columns(table, names, roles, unbroken, self.standings_.settled() if self.standings_ else ())
        if (name := model_name(self.embed)) is not None:
            fits = _with_embeddings(fits, name, self.embed_cache)
        columns = [fit.column for fit in fits]
        if self.standings_ is None:
            suggest_entity(columns)
        scales = [scale for fit in fits for scale in fit.scales]
        state = EncoderState(columns, scales, _gap_groups(fits), guess_id(columns, roles))
        self._adopt(state)
        return self._adopt(state._replace(order=order_by_content(table, self._reader, self._layout)))

    def _roles(self, names: list[str]) -> dict[str, str]:
        roles = dict.fromkeys(find_columns(self.categorical, names), "category")
        roles |= dict.fromkeys(find_columns(self.ignore, names), "ignored")
        return roles | dict.fromkeys(find_columns(self.id, names), "id")

    def _adopt(self, state: EncoderState) -> Self:
        self.columns_ = state.columns
        self.id_column_ = state.id_column
        self._reader = ColumnReader(state.columns)
        self._layout = Layout(self._reader.used, state.scales, state.gap_groups, state.order)
        self.features_ = self._layout.features
        self.is_indicator_ = self._layout.is_indicator
        return self

    def transform(self, data: Any, dtype: DTypeLike = np.float32, *, rows: np.ndarray | None = None) -> np.ndarray:
        """The finite, C-order matrix of shape (n_rows, n_features).

        Columns match by name in any order, and extra ones are ignored. An array's columns match by position.
        A missing column is an error, unless it had gaps when fitting: then it is all gaps. `rows` picks rows by
        position without a copy of the table.
        """
        return self._matrix_of(self._reader.read(self.with_standings(data), rows), dtype)

    def _matrix_of(self, readings: Readings, dtype: DTypeLike = np.float32) -> np.ndarray:
        n_rows = len(readings)
        n_features = len(self.features_)
        require_memory(n_rows * n_features * np.dtype(dtype).itemsize, f"a matrix of {n_rows:,} × {n_features:,}")
        matrix = np.empty((n_rows, n_features), dtype)
        block_size = self._layout.block_size
        if n_rows <= block_size:
            _encode(self._layout, readings, matrix, 0, n_rows)
        else:
            run_blocks(_encode, self._layout, readings, matrix, n_items=n_rows, block_size=block_size)
        return matrix

    def fit_transform(self, data: Any, dtype: DTypeLike = np.float32) -> np.ndarray:
        table = data if is_number_array(data) else as_frame(data)
        return self.fit(table).transform(table, dtype)

    def distinct_rows(self, data: Any) -> Groups:
        """Group the rows that agree in the columns in use, in order of first appearance, without building the matrix.

        Returns each group's first row, each row's group and each group's size. Rows are compared by a 64-bit digest:
        among ten million distinct rows, the chance that any two are confused is three in a million.
        """
        return group_rows(self._reader.read_identities(self.with_standings(data)), self._layout.block_size)

    def distinct_points(self, frame: pl.DataFrame) -> tuple[Groups, Callable[[], np.ndarray]]:
        """`distinct_rows`, and a function that encodes each group's first row. Most columns are read once for both."""
        frame = self.with_standings(frame)
        identities = self._reader.read_identities(frame)
        groups = group_rows(identities, self._layout.block_size)
        first_rows = None if len(groups[0]) == len(frame) else groups[0]
        if self._reader.has_text:  # its key stood for its readings
            return groups, partial(self.transform, frame, rows=first_rows)
        identities.rows = first_rows
        return groups, partial(self._matrix_of, identities)

    def check(self, data: Any) -> list[Finding]:
        """How the columns of a later table differ from the fitted ones: one finding for each, at most."""
        table = data if is_number_array(data) else as_frame(data)
        if len(table) < MIN_COMPARED:
            return []
        if self.standings_ is None:
            return check_table(table, self._reader, self._layout.scales)
        frame = self.named(table)
        frame = self.standings_.extend(frame, frame.clear())
        return check_table(frame, self._reader, self._layout.scales) + self.standings_.check(frame)

    def cells_in_use(self, frame: pl.DataFrame) -> dict[str, pl.Series]:
        """The frame's cells for each column in use, by its fitted name."""
        return {column.name: cells for column, cells in zip(self._reader.used, self._reader.cells(frame), strict=True)}

    def spellings(self) -> dict[str, Format]:
        """How a file's columns are to be typed for this encoder, by their plain names."""
        spellings = {plain_name(column.name): column.spelling() for column in self.columns_}
        if self.standings_:  # the time is read even if it is no feature
            time = self.standings_.sources[0]
            if not any(column.name == time.name and column.is_used for column in self.columns_):
                spellings[plain_name(time.name)] = time.spelling()
        return spellings

    def adopt_spellings(self, spellings: dict[str, Format]) -> None:
        """Remember how the columns were written in the file from which the fitted table was read."""
        for column in self.columns_ + (self.standings_.sources if self.standings_ else []):
            if isinstance(column, Parsed) and column.name in spellings:
                column.adopt_spelling(spellings[column.name]._replace(zone=""))  # the fit has chosen the clock

    def to_dict(self) -> dict[str, Any]:
        """The fitted state as plain JSON. Many-valued categories and words are in it only as digests."""
        layout = self._layout
        state = EncoderState(self.columns_, layout.scales, layout.gap_groups, self.id_column_, layout.order)
        return state_to_dict(state) | {"standings": self.standings_ and self.standings_.to_dict()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """The encoder that `to_dict` described, in this release or an earlier one. Damage is an `InputError`."""
        try:
            state = state_from_dict(stored)
            encoder = cls(id=state.id_column)._adopt(state)
            if stored.get("standings"):
                from rarefind.encoding.entities.standings import Standings

                encoder.standings_ = Standings.from_dict(stored["standings"])
            if not encoder.features_:
                raise ValueError("there are no features")
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError, pl.exceptions.PolarsError) as error:
            raise InputError(f"the stored column encoding is damaged ({error}); train the model again") from error
        return encoder


def _with_embeddings(fits: list[ColumnFit], model: str, cache: str | Path | None) -> list[ColumnFit]:
    """The fits, with each column of prose read by the text model."""
    if not any(isinstance(fit.column, Text) for fit in fits):
        warnings.warn(f"no column holds prose, so {option('embed', True)} changes nothing", stacklevel=3)
        return fits
    opened = open_model(model)
    changed = []
    for fit in fits:
        if isinstance(fit.column, Text):
            column = EmbeddedText.instead_of(fit.column, opened, cache)
            fit = fit._replace(column=column, scales=fixed_scales(column))
        changed.append(fit)
    return changed


def _gap_groups(fits: list[ColumnFit]) -> list[list[int]]:
    groups: dict[bytes, list[int]] = {}
    used = [fit for fit in fits if fit.scales]
    for position, fit in enumerate(used):
        if fit.gaps:
            groups.setdefault(fit.gaps, []).append(position)
    return list(groups.values())


def _encode(layout: Layout, readings: Readings, matrix: np.ndarray, start: int, stop: int) -> None:
    layout.fill(readings.take(slice(start, stop)), matrix[start:stop])
