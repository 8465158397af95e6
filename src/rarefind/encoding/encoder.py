"""One encoder from raw tables to matrices, for discovery and detection alike."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import DTypeLike

from rarefind.compute.blocks import map_blocks, run_blocks
from rarefind.compute.memory import require_memory
from rarefind.encoding.columns import UNSEEN, Category, Column, Number, stored_column
from rarefind.encoding.fitting import fit_columns, nothing_usable
from rarefind.encoding.roles import CONSECUTIVE, sample_rows
from rarefind.encoding.scaling import LARGEST, Scale, beyond, fit_scale
from rarefind.errors import InputError
from rarefind.frames.convert import (
    array_names,
    as_array,
    as_frame,
    find_columns,
    is_number_array,
    is_pandas,
    pandas_names,
    plain_name,
)
from rarefind.frames.mixing import mix, number_bits
from rarefind.frames.names import CODE_NAME
from rarefind.frames.spelling import Spelling

FARTHEST = 1e15  # typical deviations; sums of squares stay finite in float32
BLOCK_CELLS = 2**18  # a block of readings stays in the processor's cache
FEW_ROWS = 4  # up to here, going cell by cell costs less than handling each column as a series
CHANGED_RATIO = 8  # below the usual change of units, 10, and above the drift between two samples
MIN_COMPARED = 20

Names = str | int | Iterable[str | int] | None


class Feature(NamedTuple):
    """One column of the matrix. For a number, the table's value is `center + scale * feature`.

    `kind` is number, binary (a two-valued number or a boolean), category, gap, frequency (log2 of a category's count),
    hour, weekday or text. `category` is the category, or says which part of a vector, circle or text this is.
    """

    column: str
    kind: str
    category: str | None = None
    center: float = 0.0
    scale: float = 1.0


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

    Attributes
    ----------
    columns_ : list of Column
        Every column's `name`, `role` and `reason`, in the table's order.
    features_ : list of Feature
    is_indicator_ : bool array of shape (n_features,)
    id_column_ : str or None

    Examples
    --------
    >>> encoder = Encoder().fit({"mass": [1.0, 2.0, 6.0], "state": ["ok", "OK ", "worn"]})
    >>> encoder.transform({"state": ["worn"], "mass": [7.0]}).tolist()
    [[2.0, 1.0]]
    """

    def __init__(self, *, ignore: Names = (), id: str | int | None = None, categorical: Names = ()) -> None:
        self.ignore = ignore
        self.id = id
        self.categorical = categorical

    def fit(self, data: Any) -> Self:
        """Guess each column's role and learn its scale. Fails if there is no row, or no column that varies."""
        table = as_array(data) if is_number_array(data) else as_frame(data)
        names = table.columns if isinstance(table, pl.DataFrame) else array_names(table.shape[1])
        if not len(table):
            raise InputError("the table has no rows")
        if not names:
            raise InputError("the table has no columns")
        named_id = find_columns(self.id, names)
        roles = dict.fromkeys(find_columns(self.categorical, names), "category")
        roles |= dict.fromkeys(find_columns(self.ignore, names), "ignored") | dict.fromkeys(named_id, "id")
        for counters in (True, False):  # evenly spaced numbers are the data if there is nothing else
            block_size = 1 if len(table) > 20_000 else len(names)  # short columns gain nothing from threads
            blocks = map_blocks(
                fit_columns, table, names, roles, counters, n_items=len(names), block_size=block_size, local=True
            )
            fits = [fit for _, block in blocks for fit in block]
            if any(fit.column.parts() for fit in fits):
                break
        else:
            raise InputError(nothing_usable([fit.column for fit in fits], len(table)))
        ids = [fit.column.name for fit in fits if fit.column.role == "id" or fit.column.reason == CONSECUTIVE]
        self.id_column_ = next(iter(named_id or sorted(ids, key=lambda name: not CODE_NAME.search(name))), None)
        same_gaps: dict[bytes, list[int]] = {}
        for position, fit in enumerate(fit for fit in fits if fit.column.parts()):
            if fit.gaps:
                same_gaps.setdefault(fit.gaps, []).append(position)
        scales = [scale for fit in fits for scale in fit.scales]
        return self._assemble([fit.column for fit in fits], scales, list(same_gaps.values()))

    def _assemble(self, columns: list[Column], scales: list[Scale | None], gaps: list[list[int]]) -> Self:
        """Lay out the features: scaled readings, then one-hot categories, then gap indicators."""
        self.columns_, self._scales, self._gaps = columns, scales, gaps
        self._used = [column for column in columns if column.parts()]
        self._names = [column.name for column in self._used]
        self._matched: tuple[list[str], list[int]] = ([], [])
        parts = [(column, *part) for column in self._used for part in column.parts()]
        self._n_readings = len(parts)
        features, scaled, one_hot = [], [], []
        for reading, ((column, kind, category), scale) in enumerate(zip(parts, scales, strict=True)):
            if scale:
                kind = "binary" if scale.two_valued and kind == "number" else kind
                features.append(Feature(column.name, kind, category, scale.center, scale.scale))
                scaled.append((reading, *scale))
        for reading, (column, kind, _) in enumerate(parts):
            if kind == "code" and isinstance(column, Category):
                n = column.n_indicators
                features += [Feature(column.name, "category", value) for value in column.values[:n]]
                # At this value in every indicator, an unseen category is as far from the seen ones as they are apart.
                unseen = column.surprise * ((1 - np.sqrt(1 + n)) / n if n == len(column.values) else -np.sqrt(2 / n))
                one_hot += [(reading, code, unseen) for code in range(n)]
        self.features_ = features + [Feature(self._names[group[0]], "gap") for group in gaps]
        readings, self._center, self._scale, self._low, self._high, two_valued = np.reshape(scaled, (-1, 6)).T.copy()
        self._scaled = _as_index(readings)
        self.is_indicator_ = np.append(two_valued > 0, np.ones(len(one_hot) + len(gaps), bool))
        coded, self._code, self._unseen = np.reshape(one_hot, (-1, 3)).T.astype(np.float32, order="C")
        self._coded, self._n_codes = np.unique(coded.astype(np.intp), return_counts=True)
        first_reading = np.cumsum([0] + [len(column.parts()) for column in self._used])
        self._gap_readings = first_reading[[position for group in gaps for position in group]]
        self._gap_starts = np.cumsum([0] + [len(group) for group in gaps])[:-1]
        return self

    def transform(self, data: Any, dtype: DTypeLike = np.float32, *, rows: np.ndarray | None = None) -> np.ndarray:
        """The finite, C-order matrix of shape (n_rows, n_features).

        Columns match by name in any order, and extra ones are ignored. An array's columns match by position.
        `rows` picks rows by position without a copy of the table.
        """
        readings = dataclasses.replace(self._readings(data), rows=rows)
        shape = len(readings), len(self.features_)
        require_memory(shape[0] * shape[1] * np.dtype(dtype).itemsize, f"a matrix of {shape[0]:,} × {shape[1]:,}")
        matrix = np.empty(shape, dtype)
        if shape[0] <= (size := self._block_size()):
            _encode(self, readings, matrix, 0, shape[0])
        else:
            run_blocks(_encode, self, readings, matrix, n_items=shape[0], block_size=size)
        return matrix

    def fit_transform(self, data: Any, dtype: DTypeLike = np.float32) -> np.ndarray:
        table = data if is_number_array(data) else as_frame(data)
        return self.fit(table).transform(table, dtype)

    def distinct_rows(self, data: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Group the rows that agree in the columns in use, in order of first appearance, without building the matrix.

        Returns each group's first row, each row's group and each group's size. Rows are compared by a 64-bit digest:
        among ten million distinct rows, the chance that any two are confused is three in a million.
        """
        readings = self._readings(data)
        digests, size = np.empty(len(readings), np.uint64), self._block_size()
        for rows, block in map_blocks(_digest, readings, n_items=len(readings), block_size=size, local=True):
            digests[rows] = block
        if (np.diff(np.sort(digests)) != 0).all():
            return np.arange(len(digests)), np.arange(len(digests)), np.ones(len(digests), np.intp)
        order = digests.argsort()
        starts = np.flatnonzero(np.diff(digests[order], prepend=~digests[order[:1]]))
        earliest = np.empty_like(order)  # for each row, the first one that equals it
        earliest[order] = np.repeat(np.minimum.reduceat(order, starts), np.diff(starts, append=len(order)))
        is_first = earliest == np.arange(len(order))
        inverse = (np.cumsum(is_first) - 1)[earliest]
        return np.flatnonzero(is_first), inverse, np.bincount(inverse)

    def changed_scales(self, data: Any) -> list[str]:
        """A message for each column of numbers whose values are clearly on another scale than when fitting."""
        readings = self._readings(data)
        rows = np.arange(len(readings))[sample_rows(len(readings))][:: max(1, min(len(readings), 100_000) // 5_000)]
        sample = readings.take(rows)[:, self._scaled].astype(np.float64)
        messages = []
        for feature, values, low, high in zip(self.features_, sample.T, self._low, self._high, strict=False):
            values = values[np.abs(values) < LARGEST]
            if feature.kind != "number" or feature.category or len(values) < MIN_COMPARED:
                continue
            now = fit_scale(values)
            middle = float(np.median(values))
            outside = np.mean((values < low) | (values > high))
            varied = now and not now.two_valued and len(np.unique(values)) >= MIN_COMPARED
            ratio = now.scale / feature.scale if now and varied else 1.0
            # A mostly tied column's spread jumps when its median does, so its size has to have changed as well.
            size = np.median(np.abs(values[values != 0])) / (abs(feature.center) + feature.scale) if varied else 1.0
            if outside > 0.75 or (max(ratio, 1 / ratio) > CHANGED_RATIO and max(size, 1 / size) > CHANGED_RATIO / 2):
                spread = f" ± {abs(now.scale):.3g}" if now else ""
                messages.append(
                    f'column "{feature.column}" is now typically {middle:.6g}{spread}, and was '
                    f"{feature.center:.6g} ± {feature.scale:.3g} when fitting; check its units"
                )
        return messages

    def spellings(self) -> dict[str, Spelling]:
        """How a file's columns are to be typed for this encoder, by their plain names. Others stay as written."""
        kinds = {"number": "number", "boolean": "boolean", "duration": "duration", "vector": "vector", "date": ""}
        return {plain_name(column.name): Spelling(kinds.get(column.role, "text")) for column in self.columns_}

    def to_dict(self) -> dict[str, Any]:
        """The fitted state as plain JSON. It holds no value from an id or an ignored column."""
        return {
            "columns": [{f.name: getattr(c, f.name) for f in dataclasses.fields(c)} for c in self.columns_],
            "scales": [scale and list(scale) for scale in self._scales],
            "gaps": self._gaps,
            "id_column": self.id_column_,
        }

    @classmethod
    def from_dict(cls, state: dict[str, Any]) -> Self:
        """The encoder that `to_dict` described. A damaged description is an `InputError`."""
        try:
            columns = [stored_column(fields) for fields in state["columns"]]
            scales = [None if scale is None else Scale(*scale) for scale in state["scales"]]
            if not all(np.isfinite(scale).all() and scale.scale != 0 for scale in scales if scale is not None):
                raise ValueError("a scale is zero or not finite")
            if not all(type(position) is int and position >= 0 for group in state["gaps"] for position in group):
                raise ValueError("a gap indicator has no column")
            names = [column.name for column in columns]
            if len(set(names)) < len(names) or state["id_column"] not in [None, *names]:
                raise ValueError("the column names do not agree")
            encoder = cls(id=state["id_column"])
            encoder.id_column_ = state["id_column"]
            if not encoder._assemble(columns, scales, state["gaps"]).features_:
                raise ValueError("there are no features")
        except (LookupError, TypeError, ValueError, OverflowError) as error:
            raise InputError(f"the stored column encoding is damaged ({error}); train the model again") from error
        return encoder

    def _block_size(self) -> int:
        return max(256, BLOCK_CELLS // max(self._n_readings, len(self.features_) // 2))

    def _positions(self, names: list[str]) -> list[int]:
        """Where the columns in use are among `names`. The last answer is kept, for scoring row after row."""
        matched = self._matched
        if names != matched[0] or not names:
            if names == array_names(len(names)) and not set(self._names) <= set(names):
                return self._array_positions(len(names))
            position = {name: j for j, name in enumerate(names)}
            matched = self._matched = names, [position[name] for name in find_columns(self._names, names)]
        return matched[1]

    def _array_positions(self, width: int) -> list[int]:
        if width != len(self.columns_):
            raise InputError(f"X has {width} features, but the encoder is expecting {len(self.columns_)} as input")
        return [j for j, column in enumerate(self.columns_) if type(column) is not Column]

    def _readings(self, data: Any) -> "_Readings":
        if is_number_array(data):
            positions = self._array_positions(data.shape[1])
            if all(type(column) is Number for column in self._used):
                return _Readings(data, _as_index(np.array(positions)))
        if type(data) is np.ndarray and data.ndim == 2 and data.dtype.kind in "fiuO" and 0 < len(data) <= FEW_ROWS:
            return self._cell_readings(array_names(data.shape[1]), data.tolist())
        if is_pandas(data) and 0 < len(data) <= FEW_ROWS:
            return self._cell_readings(pandas_names(data), data.to_numpy(dtype=object, na_value=None).tolist())
        frame = as_frame(data)
        if 0 < len(frame) <= FEW_ROWS:
            return self._cell_readings(frame.columns, frame.rows())
        columns = frame.get_columns()
        found = zip(self._used, self._positions(frame.columns), strict=True)
        parts = [part for column, position in found for part in column.read(columns[position])]
        return _Readings(pl.DataFrame({str(j): part for j, part in enumerate(parts)}))

    def _cell_readings(self, names: list[str], rows: Sequence[Sequence[Any]]) -> "_Readings":
        found = list(zip(self._used, self._positions(names), strict=True))
        values = [[value for column, j in found for value in column.read_cell(row[j])] for row in rows]
        return _Readings(np.array(values, np.float64))


@dataclasses.dataclass
class _Readings:
    """Readings that stay in the table's own memory and types until a block of them is wanted."""

    table: pl.DataFrame | np.ndarray
    columns: np.ndarray | slice = dataclasses.field(default_factory=lambda: slice(None))

    rows: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.table if self.rows is None else self.rows)

    def take(self, rows: slice | np.ndarray) -> np.ndarray:
        block = self.table[rows if self.rows is None else self.rows[rows]]
        return block.to_numpy() if isinstance(block, pl.DataFrame) else block[:, self.columns]


def _as_index(positions: np.ndarray) -> np.ndarray | slice:
    """A slice where one will do, since it copies nothing."""
    if len(positions) and positions[-1] - positions[0] == len(positions) - 1:
        return slice(int(positions[0]), int(positions[-1]) + 1)
    return positions.astype(np.intp)


def _encode(encoder: Encoder, readings: _Readings, whole: np.ndarray, start: int, stop: int) -> None:
    block, matrix = readings.take(slice(start, stop)), whole[start:stop]
    n_scaled, n_one_hot = len(encoder._center), len(encoder._code)
    values = block[:, encoder._scaled]
    with np.errstate(over="ignore"):
        scaled = values - encoder._center
        scaled /= encoder._scale
        if scaled.size and not -FARTHEST <= scaled.min() <= scaled.max() <= FARTHEST:  # also true with a NaN
            if np.isinf(values).any():
                stand_ins = np.clip(values, *beyond(encoder._low, encoder._high))
                scaled = np.where(np.isinf(values), (stand_ins - encoder._center) / encoder._scale, scaled)
            scaled = np.where(np.isnan(scaled), 0.0, np.clip(scaled, -FARTHEST, FARTHEST, out=scaled))
    matrix[:, :n_scaled] = scaled
    if n_one_hot:
        codes = block[:, encoder._coded]
        one_hot = matrix[:, n_scaled : n_scaled + n_one_hot]
        repeated = np.repeat(codes.astype(np.float32, order="C"), encoder._n_codes, axis=1)
        np.equal(repeated, encoder._code, out=one_hot)
        if (codes == UNSEEN).any():
            one_hot += (repeated == UNSEEN) * encoder._unseen
    if len(encoder._gap_starts):
        is_gap = np.isnan(block[:, encoder._gap_readings])
        if len(encoder._gap_starts) < len(encoder._gap_readings):
            is_gap = np.logical_or.reduceat(is_gap, encoder._gap_starts, axis=1)
        matrix[:, n_scaled + n_one_hot :] = is_gap


def _digest(readings: _Readings, start: int, stop: int) -> np.ndarray:
    bits = number_bits(readings.take(slice(start, stop)))
    bits ^= mix(np.arange(1, bits.shape[1] + 1, dtype=np.uint64))
    return mix(bits).sum(axis=1)
