import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist

from rarefind import SEDER
from rarefind.kernels.binned import Tallies
from rarefind.seder.bandwidth import CANDIDATES, RULES, oversmoothed

rng = np.random.default_rng(0)
NORMAL = rng.normal(size=400)
COLUMNS = {
    "normal": NORMAL,
    "two bumps": NORMAL * 0.2 + (rng.random(400) < 0.3) * 3,
    "heavy tails": rng.standard_t(2, 400),
    "skewed": rng.lognormal(size=400),
    "rounded": NORMAL.round(2),
    "counts": rng.poisson(3, 400).astype(float),
}


def bandwidth(column, rule="cv"):
    return SEDER(rule).fit(np.asarray(column, float)[:, None]).bandwidths_[0]


@pytest.mark.parametrize("name", COLUMNS)
def test_binned_ucv_minimises_the_exact_criterion(name):
    z = (COLUMNS[name] - COLUMNS[name].mean()) / COLUMNS[name].std()
    gaps = pdist(z[:, None])

    def density(at, scale):
        return np.exp(-((at / scale) ** 2) / 2) / (np.sqrt(2 * np.pi) * scale)

    def criterion(h):
        over_all_pairs = 2 * density(gaps, h * np.sqrt(2)).sum() + len(z) * density(0, h * np.sqrt(2))
        return over_all_pairs / len(z) ** 2 - 2 * density(gaps, h).mean()

    least = min(map(criterion, CANDIDATES * oversmoothed(len(z))))
    assert criterion(bandwidth(COLUMNS[name], "ucv")) == pytest.approx(least, rel=1e-4)


@pytest.mark.parametrize(
    "column",
    [
        NORMAL.repeat(3),
        NORMAL.round(2),
        NORMAL.round(1),
        NORMAL.round(),
        NORMAL.round(1) + rng.normal(size=400) * 1e-12,
    ],
    ids=["copies", "two digits", "one digit", "whole numbers", "rounding error"],
)
def test_ties_collapse_ucv_and_not_the_default(column):
    assert 0.5 < bandwidth(column) / bandwidth(NORMAL) < 2
    assert bandwidth(column, "ucv") <= bandwidth(column)


@pytest.mark.parametrize("column", [[1, 1, 1, 1, 2], NORMAL * (NORMAL > 1), NORMAL > 0, COLUMNS["counts"]])
def test_mostly_tied_columns_keep_a_wide_kernel(column):
    assert bandwidth(column) > 3 * bandwidth(column, "ucv")


def test_the_default_still_sees_narrow_structure():
    assert bandwidth(COLUMNS["two bumps"]) < bandwidth(NORMAL) / 3


@pytest.mark.parametrize("name", COLUMNS)
def test_nudging_one_value_barely_moves_the_bandwidth(name):
    nudged = COLUMNS[name].copy()
    nudged[0] += 1e-4
    assert bandwidth(nudged) == pytest.approx(bandwidth(COLUMNS[name]), rel=0.15)


def test_many_rows_do_not_make_ties_out_of_the_bins():
    z = np.random.default_rng(0).normal(size=1_000_000)
    for rule in RULES.values():
        [chosen] = rule(Tallies(np.sort(z), np.ones(len(z)), starts=np.array([0, len(z)])))
        assert chosen == pytest.approx(1.06 * len(z) ** -0.2, rel=0.3)


@pytest.mark.parametrize("rule", RULES)
def test_a_column_is_fitted_alike_alone_and_among_many(rule):
    columns = [*COLUMNS.values(), np.ones(400)]
    weights = np.random.default_rng(0).choice([1, 1, 0.5, 3], 400)
    together = SEDER(rule).fit(np.column_stack(columns * 30), sample_weight=weights)
    alone = [SEDER(rule).fit(column[:, None], sample_weight=weights) for column in columns]
    for name in "mean_", "scale_", "bandwidths_", "shrinkage_":
        assert_allclose(getattr(together, name), [getattr(model, name)[0] for model in alone] * 30, rtol=1e-10)
