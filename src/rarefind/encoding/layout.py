"""From readings to features: scaled readings, one-hot codes and gap indicators."""

import numpy as np

from rarefind.encoding.kinds.protocol import UNSEEN, Column, Feature, Part
from rarefind.encoding.readings import as_index
from rarefind.encoding.scaling import Scale, beyond

FARTHEST = 1e15  # typical deviations; sums of squares stay finite in float32
BLOCK_CELLS = 2**18  # a block of readings stays in the processor's cache
LEAST_BLOCK = 256  # rows; with fewer, the calls cost more than the work

NamedPart = tuple[str, Part]  # with its column's name


class Layout:
    """The features of the columns in use.

    Parameters
    ----------
    scales : list
        One for each part of each column.
    gap_groups : list of lists of int
        The columns, by position in `used`, that had their gaps in the same rows and so share an indicator.
    order : list of int, optional
        The features' order, as positions in the natural one: scaled readings, then one-hot codes, then gaps.
    """

    def __init__(
        self,
        used: list[Column],
        scales: list[Scale | None],
        gap_groups: list[list[int]],
        order: list[int] | None = None,
    ) -> None:
        self.order = order
        self.scales = scales
        self.gap_groups = gap_groups
        parts = [(column.name, part) for column in used for part in column.parts()]
        self._sections = (_Scaled(parts, scales), _OneHot(parts), _Gaps(used, gap_groups))
        self.features = [feature for section in self._sections for feature in section.features]
        self.is_indicator = np.ones(len(self.features), bool)
        is_linear = self._sections[0].is_linear
        self.is_indicator[: len(is_linear)] = is_linear
        if order is not None:
            if sorted(order) != list(range(len(self.features))):
                raise ValueError("the order does not fit the features")
            self._order = np.array(order, np.intp)
            self.features = [self.features[j] for j in order]
            self.is_indicator = self.is_indicator[self._order]
        self.block_size = max(LEAST_BLOCK, BLOCK_CELLS // max(len(parts), len(self.features) // 2, 1))

    def fill(self, readings: np.ndarray, matrix: np.ndarray) -> None:
        """Write the features of a block of rows into `matrix`."""
        if self.order is None:
            self._fill_in_natural_order(readings, matrix)
        else:
            natural = np.empty_like(matrix)
            self._fill_in_natural_order(readings, natural)
            natural.take(self._order, axis=1, out=matrix, mode="wrap")  # the default mode makes a further copy

    def _fill_in_natural_order(self, readings: np.ndarray, matrix: np.ndarray) -> None:
        start = 0
        for section in self._sections:
            if section.features:
                stop = start + len(section.features)
                section.fill(readings, matrix[:, start:stop])
                start = stop


class _Scaled:
    def __init__(self, parts: list[NamedPart], scales: list[Scale | None]) -> None:
        self.features = []
        self.is_linear = []
        positions = []
        for position, ((name, part), scale) in enumerate(zip(parts, scales, strict=True)):
            if scale is not None:
                kind = "binary" if scale.two_valued and part.kind == "number" else part.kind
                self.features.append(Feature(name, kind, part.name, scale.center, scale.scale, part))
                self.is_linear.append(bool(scale.two_valued or part.is_linear))
                positions.append(position)
        self._positions = as_index(positions)
        fitted = [scale for scale in scales if scale is not None]
        self._center = np.array([scale.center for scale in fitted], np.float64)
        self._scale = np.array([scale.scale for scale in fitted], np.float64)
        self._low = np.array([scale.low for scale in fitted], np.float64)
        self._high = np.array([scale.high for scale in fitted], np.float64)
        self._noise = np.array([scale.noise for scale in fitted], np.float64)
        self._has_noise = self._noise.any()

    def fill(self, readings: np.ndarray, matrix: np.ndarray) -> None:
        values = readings[:, self._positions]
        with np.errstate(over="ignore"):
            scaled = values - self._center
            if self._has_noise:
                scaled[np.abs(scaled) <= self._noise] = 0
            scaled /= self._scale
            if scaled.size and not -FARTHEST <= scaled.min() <= scaled.max() <= FARTHEST:  # also true with a NaN
                scaled = self._made_finite(scaled, values)
        matrix[:] = scaled

    def _made_finite(self, scaled: np.ndarray, values: np.ndarray) -> np.ndarray:
        is_infinite = np.isinf(values)
        if is_infinite.any():
            stand_ins = np.clip(values, *beyond(self._low, self._high))
            scaled = np.where(is_infinite, (stand_ins - self._center) / self._scale, scaled)
        np.clip(scaled, -FARTHEST, FARTHEST, out=scaled)
        return np.where(np.isnan(scaled), 0.0, scaled)


class _OneHot:
    def __init__(self, parts: list[NamedPart]) -> None:
        self._positions = np.array([j for j, (_, part) in enumerate(parts) if part.levels], np.intp)
        coded = [parts[j] for j in self._positions]
        self.features = [Feature(name, part.kind, level, part=part) for name, part in coded for level in part.levels]
        self._n_levels = np.array([len(part.levels) for _, part in coded], np.intp)
        self._codes = np.array([code for n_levels in self._n_levels for code in range(n_levels)], np.float32)
        self._unseen = np.array([feature.part.unseen_level for feature in self.features], np.float32)

    def fill(self, readings: np.ndarray, matrix: np.ndarray) -> None:
        codes = readings[:, self._positions].astype(np.float32, order="C")
        repeated = np.repeat(codes, self._n_levels, axis=1)
        np.equal(repeated, self._codes, out=matrix)
        if (codes == UNSEEN).any():
            matrix += np.where(repeated == UNSEEN, self._unseen, 0)


class _Gaps:
    def __init__(self, used: list[Column], groups: list[list[int]]) -> None:
        self.features = [Feature(used[group[0]].name, "gap") for group in groups]
        first_readings = np.cumsum([0] + [len(column.parts()) for column in used])[:-1]
        self._positions = first_readings[[j for group in groups for j in group]]
        self._group_starts = np.cumsum([0] + [len(group) for group in groups])[:-1]

    def fill(self, readings: np.ndarray, matrix: np.ndarray) -> None:
        is_gap = np.isnan(readings[:, self._positions])
        if len(self._group_starts) < len(self._positions):
            is_gap = np.logical_or.reduceat(is_gap, self._group_starts, axis=1)
        matrix[:] = is_gap
