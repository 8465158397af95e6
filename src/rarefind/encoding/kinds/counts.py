"""Sparse rows, such as the counts of genes in cells, as a block of principal components.

This is the usual recipe of single-cell analysis (Seurat: Satija et al., 2015). Counts are scaled to the median depth
and logged. The features whose dispersion is highest among those of a like mean are standardised and projected. Values
that are not counts skip the first step. One more reading tells how far a row's entries stand out among all the
features, since a kind that comes later may differ only in features that did not vary when fitting.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from rarefind.encoding.candidates import Candidate
from rarefind.encoding.display import rounded
from rarefind.encoding.kinds.protocol import Column, Feature, Part, block_parts, block_readings
from rarefind.errors import InputError
from rarefind.frames.sparse import as_sparse, feature_names, is_sparse, row_blocks
from rarefind.wording import listed

if TYPE_CHECKING:
    from scipy.sparse import csr_array

VARIABLE_FEATURES = 2_000  # Seurat's default
MEAN_BINS = 20  # likewise
MOST_COMPONENTS = 50  # scanpy's default
FEWEST_COMPONENTS = 5
LEAST_SIGNAL = 0.1  # of a component's variance; below this, it mostly blurs the distances between rows
# Of a typical entry, or a stray count of a feature that is hardly ever seen would be a marker. On generated counts,
# twice this took half as many questions again.
LEAST_DEVIATION = 0.1
PROJECTED_ENTRIES = 2**24  # of variable features, to find the components from; about 200 MB while that is done
MOST_NEW_FEATURES = 20  # rows with more, and with no known feature, name their features in another way
NAMED_FEATURES = 3  # in a reason
STANDS_OUT = 3  # standard deviations


@dataclass
class Counts(Column):
    roles = ("counts",)

    depth: float = 0.0  # the median total of a row; 0 if the values are not counts
    features: list[str] = field(default_factory=list)  # those that had an entry
    means: list[float] = field(default_factory=list)  # of each one's normalised values
    deviations: list[float] = field(default_factory=list)
    least_deviation: float = 1.0  # stands in for the deviation of any other feature
    variable: list[int] = field(default_factory=list)  # positions in `features`
    components: list[list[float]] = field(default_factory=list)  # each has a weight for each variable feature

    @classmethod
    def recognize(cls, candidate: Candidate) -> Column | None:
        cells = candidate.values
        if not is_sparse(cells.dtype):
            return None
        depth = _median_depth(cells)
        n_entries, means, variances = _moments(cells, depth)
        seen = np.flatnonzero(n_entries)
        seen = seen[feature_names(cells).gather(seen).arg_sort()]  # so that their order in the matrix has no effect
        variable = _most_variable(means[seen], variances[seen], are_counts=depth > 0)
        if not len(variable):
            return Column(candidate.name, "constant", "the same in every row")
        typical_entry = np.sqrt((variances + means**2).sum() * len(cells) / n_entries.sum())
        least_deviation = float(LEAST_DEVIATION * typical_entry)
        deviations = np.sqrt(variances + least_deviation**2)
        projected = seen[variable]
        step = int(n_entries[projected].sum()) // PROJECTED_ENTRIES + 1
        components = _components(_sampled(cells, depth, projected, step), deviations[projected])
        what = "counts" if depth else "values"
        return cls(
            candidate.name,
            "counts",
            f"sparse {what} of {len(seen):,} features, as {len(components)} principal components",
            depth=depth,
            features=feature_names(cells).gather(seen).to_list(),
            means=means[seen].tolist(),
            deviations=deviations[seen].tolist(),
            least_deviation=least_deviation,
            variable=variable.tolist(),
            components=components.tolist(),
        )

    def parts(self) -> list[Part]:
        return [*block_parts("component", len(self.components), weight=1.0), Part("standing out")]

    def read(self, cells: pl.Series) -> list[pl.Series]:
        cells = self._as_sparse(cells)
        positions = self._positions(cells)
        weights = self._weights[self._slots[positions]]
        centre = self._means[self.variable] @ self._weights[:-1]
        readings = np.empty((len(cells), len(self.components) + 1), np.float32)
        for rows, block in _normalised_blocks(cells, self.depth):
            readings[rows, :-1] = block @ weights - centre
            # The fourth power lets a few markers outweigh thousands of ordinary entries.
            block.data = np.square(np.square(self._z_scores(block, positions), dtype=np.float64))
            readings[rows, -1] = np.log1p(block.sum(axis=1))
        readings[cells.is_null().to_numpy()] = np.nan
        return block_readings(readings)

    def phrases(self, cells: pl.Series) -> pl.Series:
        """For each cell, the features that stand out most, as in "high in CD3E (12), IL7R (7)"."""
        cells = self._as_sparse(cells)
        positions = self._positions(cells)
        names = feature_names(cells)
        phrases = []
        for _, block in row_blocks(cells):
            values = block.data.copy()
            _normalise(block, self.depth)
            z_scores = self._z_scores(block, positions)
            for start, stop in zip(block.indptr[:-1], block.indptr[1:], strict=True):
                if start == stop:
                    phrases.append(f"{self.name} is empty")
                    continue
                best = start + _standing_out(z_scores[start:stop])
                named = zip(names.gather(block.indices[best]), values[best].tolist(), strict=True)
                side = "high" if z_scores[best[0]] >= 0 else "low"
                phrases.append(f"{side} in {', '.join(f'{name} ({rounded(value)})' for name, value in named)}")
        return pl.Series(self.name, phrases, dtype=pl.String)

    def contrast(self, feature: Feature, own: pl.Series, rest: pl.Series) -> tuple[str, str]:
        own = self._as_sparse(own)
        positions = self._positions(own)
        _, means, _ = _moments(own, self.depth)
        z_scores = (means - self._means[positions]) / self._deviations[positions]
        return f"high in {listed(feature_names(own).gather(np.argsort(-z_scores)[:NAMED_FEATURES]))}", "lower in those"

    def needs_no_check(self, cells: list[Any]) -> bool:
        return any(cells)

    def validate(self) -> None:
        n_features = len(self.features)
        if not len(set(self.features)) == n_features == len(self.means) == len(self.deviations):
            raise ValueError("a sparse column's features do not agree")
        if self.depth < 0 or min(self.least_deviation, *self.deviations) <= 0:
            raise ValueError("a sparse column's scale is out of range")
        if not self.variable or not all(0 <= position < n_features for position in self.variable):
            raise ValueError("a sparse column's variable features are out of range")
        if {len(component) for component in self.components} != {len(self.variable)}:
            raise ValueError("a sparse column's components do not fit its features")

    # The last item of each of these arrays serves for any feature that is not among the others.

    @cached_property
    def _means(self) -> np.ndarray:
        return np.array([*self.means, 0], np.float32)

    @cached_property
    def _deviations(self) -> np.ndarray:
        return np.array([*self.deviations, self.least_deviation], np.float32)

    @cached_property
    def _slots(self) -> np.ndarray:
        """Each feature's row of `_weights`."""
        slots = np.full(len(self.features) + 1, -1)
        slots[self.variable] = np.arange(len(self.variable))
        return slots

    @cached_property
    def _weights(self) -> np.ndarray:
        return np.vstack([np.transpose(self.components), np.zeros(len(self.components))]).astype(np.float32)

    def _as_sparse(self, cells: pl.Series) -> pl.Series:
        """A project keeps a row as text, and a few rows come as Python objects."""
        if is_sparse(cells.dtype):
            return cells
        found = as_sparse(cells, self.features)
        n_new = len(feature_names(found)) - len(self.features)
        if n_new > MOST_NEW_FEATURES and n_new == found.explode().struct.field("feature").drop_nulls().n_unique():
            raise InputError(f'column "{self.name}" lacks most of the features in use; name them as before')
        return found

    def _positions(self, cells: pl.Series) -> np.ndarray:
        """For each of the cells' features, the fitted one of that name, or -1."""
        fitted = pl.Series(self.features)
        positions = feature_names(cells).replace_strict(fitted, np.arange(len(fitted)), default=-1).to_numpy()
        lacking = np.setdiff1d(self.variable, positions)
        if len(lacking) > len(self.variable) / 2:
            names = listed(fitted.gather(lacking), NAMED_FEATURES)
            raise InputError(f'column "{self.name}" lacks most of the features in use ({names}); name them as before')
        return positions

    def _z_scores(self, block: "csr_array", positions: np.ndarray) -> np.ndarray:
        """How far each normalised entry is from its feature's mean."""
        z_scores = block.data - self._means[positions].take(block.indices)
        z_scores /= self._deviations[positions].take(block.indices)
        return z_scores


def _standing_out(z_scores: np.ndarray) -> np.ndarray:
    """The position of the one that is farthest out, and of a few more that stand out on its side."""
    if -z_scores.min() > z_scores.max():
        z_scores = -z_scores
    best = np.argsort(-z_scores, kind="stable")[:NAMED_FEATURES]
    return best[: max(1, np.count_nonzero(z_scores[best] >= STANDS_OUT))]


def _median_depth(cells: pl.Series) -> float:
    """The median total of the rows that have entries; 0 unless all entries are counts."""
    totals = []
    for _, block in row_blocks(cells):
        if (block.data < 0).any() or (block.data != np.rint(block.data)).any():
            return 0.0
        totals.append(block.sum(axis=1))
    depths = np.concatenate(totals)
    return float(np.median(depths[depths > 0])) if depths.any() else 0.0


def _normalise(block: "csr_array", depth: float) -> None:
    if depth:
        np.maximum(block.data, 0, out=block.data)  # a later table may hold what is no count
        factors = depth / np.maximum(block.sum(axis=1), 1)
        block.data *= np.repeat(factors, np.diff(block.indptr))
        np.log1p(block.data, out=block.data)


def _normalised_blocks(cells: pl.Series, depth: float) -> Iterator[tuple[slice, "csr_array"]]:
    for rows, block in row_blocks(cells):
        _normalise(block, depth)
        yield rows, block


def _moments(cells: pl.Series, depth: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each feature's number of entries, and the mean and variance of its normalised values."""
    width = len(feature_names(cells))
    n_entries, sums, sums_of_squares = np.zeros((3, width))
    for _, block in _normalised_blocks(cells, depth):
        features = block.indices.astype(np.intp)
        values = block.data.astype(np.float64)
        n_entries += np.bincount(features, minlength=width)
        sums += np.bincount(features, values, width)
        sums_of_squares += np.bincount(features, values**2, width)
    means = sums / len(cells)
    variances = sums_of_squares / len(cells) - means**2
    variances[variances < np.finfo(np.float32).eps * means**2] = 0  # rounding
    return n_entries, means, variances


def _most_variable(means: np.ndarray, variances: np.ndarray, *, are_counts: bool) -> np.ndarray:
    """The positions of the features to project, in order."""
    varying = np.flatnonzero(variances)
    if len(varying) <= VARIABLE_FEATURES:
        return varying
    sizes = np.abs(means[varying])
    scores = variances[varying]
    if are_counts or (means[varying] > 0).all():
        scores = np.log(scores / sizes)
        for like in np.array_split(np.argsort(sizes, kind="stable"), MEAN_BINS):
            scores[like] -= np.median(scores[like])
            scores[like] /= np.median(np.abs(scores[like])) or 1
    return np.sort(varying[np.argsort(-scores, kind="stable")[:VARIABLE_FEATURES]])


def _sampled(cells: pl.Series, depth: float, features: np.ndarray, step: int) -> "csr_array":
    """The normalised values of some features, in about one row in `step`."""
    from scipy.sparse import vstack

    is_drawn = np.random.default_rng(0).random(len(cells)) < 1 / step
    blocks = [block[:, features][is_drawn[rows]] for rows, block in _normalised_blocks(cells, depth)]
    return vstack(blocks, format="csr").sorted_indices()


def _components(values: "csr_array", deviations: np.ndarray) -> np.ndarray:
    """Weights for the values that give their principal components once standardised, with a mean variance of 1.

    The last component found stands for noise. Each is shrunk to the share of its variance that is above that (the
    Wiener filter), so that no number of components has to be chosen.
    """
    from sklearn.decomposition import PCA

    n_components = min(MOST_COMPONENTS, min(values.shape) - 1)
    if n_components <= FEWEST_COMPONENTS:  # too few rows or features to leave any out
        return np.diag(1 / deviations)[:MOST_COMPONENTS]
    values.data /= deviations.take(values.indices)
    pca = PCA(n_components, svd_solver="arpack", random_state=0).fit(values)
    variances = pca.explained_variance_.astype(np.float64)
    signal = np.maximum(1 - variances[-1] / np.maximum(variances, np.finfo(np.float32).tiny), 0)
    n_kept = max(FEWEST_COMPONENTS, np.count_nonzero(signal >= LEAST_SIGNAL))
    shrinkage = np.maximum(signal[:n_kept], LEAST_SIGNAL)
    spread = np.sqrt(np.mean(variances[:n_kept] * shrinkage**2)) or 1
    return pca.components_[:n_kept] * shrinkage[:, None] / deviations / spread
