"""The survey's ranges on made scores, for which the truth is known, and the default cut."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

from rarefind import RareDetector
from rarefind.detection.chance_curve import Prior, RankedTable, posterior_curves
from rarefind.detection.default_cut import cut_beside_pool
from rarefind.detection.survey import Draws, KnownRows, draw_weights, run_survey

NONE_KNOWN = KnownRows(np.empty(0), np.empty(0), np.empty(0, bool))


def is_covered(rng, *, n_draws, drift, skips):
    """One survey of a detector that is off in level and slope, with draws by a detector `drift` away from it."""
    logits = np.sort(rng.normal(-4, 2, 2000))[::-1]
    is_positive = rng.random(len(logits)) < expit(rng.uniform(0.8, 2) * (logits + 1) + rng.normal(-1, 0.8))
    # The earlier detector knew something that this one does not.
    earlier = logits + drift * (rng.normal(size=len(logits)) + is_positive)
    chances = draw_weights(1 + np.argsort(np.argsort(-earlier)), 150)
    chances /= chances.sum()
    rows = rng.choice(len(logits), n_draws, replace=False, p=chances)
    is_settled = ~(is_positive[rows] & (rng.random(n_draws) < skips))
    draws = Draws(logits[rows], chances[rows], is_positive[rows] & is_settled, is_settled)
    ranking = RankedTable.of(np.delete(logits, rows), np.ones(len(logits) - n_draws))
    survey, cut = run_survey(ranking, draws, copies=NONE_KNOWN, labeled=NONE_KNOWN, shift=0)

    is_positive = np.delete(is_positive, rows)
    is_alert = ranking.logits > cut
    _, precision, recall, _ = survey.figures(cut)
    return [
        precision.low <= is_positive[is_alert].mean() <= precision.high,
        recall.low <= is_alert[is_positive].mean() <= recall.high,
    ]


@pytest.mark.parametrize(
    ("n_draws", "drift", "skips", "n_runs"), [(12, 0, 0, 15), (50, 0, 0, 15), (150, 1.5, 0, 15), (50, 0, 0.6, 6)]
)
def test_the_ranges_cover(n_draws, drift, skips, n_runs):
    rng = np.random.default_rng(0)
    assert np.mean([is_covered(rng, n_draws=n_draws, drift=drift, skips=skips) for _ in range(n_runs)]) >= 0.83


def test_the_posterior_agrees_with_weighted_draws_from_the_prior():
    rng = np.random.default_rng(0)
    prior = Prior(RankedTable.of(rng.normal(-3, 2, 500), np.ones(500)), shift=0)
    logits = np.linspace(-5, 1, 12)
    is_positive = np.arange(12) % 3 == 1
    curves = posterior_curves(prior, logits, is_positive, np.ones(12), rng)

    chances = prior.chances(rng.normal(size=(100_000, curves.shape[1])), logits)
    weights = softmax(np.log(np.where(is_positive, chances, 1 - chances)).sum(axis=1))
    assert_allclose(prior.chances(curves, logits).mean(axis=0), weights @ chances, atol=0.025)


@pytest.mark.parametrize("level", [-3.5, -1, 3])
@pytest.mark.parametrize("example", [np.inf, 4])
def test_a_group_that_is_ranked_apart_is_alerted_on(level, example):
    rng = np.random.default_rng(0)
    logits = np.concatenate([[example] * 2, rng.normal(level, 0.2, 60), rng.normal(-7.5, 0.4, 3000)])
    is_labeled = np.arange(len(logits)) < 2
    cut = cut_beside_pool(logits, is_labeled, is_labeled, np.ones(len(logits)))
    assert np.count_nonzero(logits > cut) == 62


def test_a_chance_gap_among_a_few_rows_does_not_split_them():
    examples = [1.3, 0.8, 0.9, 1.5, 1.2, 1.3, 1.4]
    group = [2.8, 2.7, 2.7, 2.5, 2.5, 2.2, 2.1, 1.8, -0.1, -0.1, -1.4, -1.4]
    logits = np.concatenate([examples, group, np.random.default_rng(0).normal(-5.5, 0.4, 200)])
    is_labeled = np.arange(len(logits)) < len(examples)
    cut = cut_beside_pool(logits, is_labeled, is_labeled, np.ones(len(logits)))
    assert np.count_nonzero(logits > cut) == len(examples) + len(group)


def test_a_pool_with_nothing_in_it_raises_few_alerts():
    rng = np.random.default_rng(0)
    pool = rng.normal(size=(20_000, 4))
    detector = RareDetector().fit(rng.normal(4, 1, (6, 4)), [1] * 6, unlabeled=pool)
    assert detector.predict(pool).sum() < 60


def test_untested_scores_do_not_alert_on_the_bulk():
    logits = np.repeat([np.inf, 5.8, 1.1, -0.6], [4, 170, 400, 300])
    is_labeled = np.isinf(logits)
    cut = cut_beside_pool(logits, is_labeled, is_labeled, np.ones(len(logits)))
    assert np.count_nonzero(logits > cut) == 174
