"""The weight of a text's gap."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.neighbors import NearestNeighbors

from rarefind.discovery.strategies import outlying
from rarefind.discovery.strategies.outlying import remoteness


def topics(sizes, spreads):
    rng = np.random.default_rng(0)
    groups = [
        rng.normal(size=64) + spread * rng.normal(size=(size, 64)) for size, spread in zip(sizes, spreads, strict=True)
    ]
    return np.concatenate(groups).astype(np.float32)


def test_it_is_a_power_of_the_distance_to_the_twentieth_neighbour_or_so(monkeypatch):
    monkeypatch.setattr(outlying, "BLOCK_TEXTS", 70)
    view = topics([150, 150, 6], [1, 1, 1])
    distances, neighbors = NearestNeighbors(n_neighbors=24).fit(view).kneighbors()
    radii = distances[:, 14:].mean(axis=1)
    radii += radii[neighbors[:, 0]] + radii[neighbors[:, 1]]
    assert_allclose(remoteness(view), (radii / np.median(radii)) ** 4, rtol=1e-4)


@pytest.mark.parametrize(("size", "spread"), [(5, 1), (60, 0.2)], ids=["a rare topic", "a form letter"])
@pytest.mark.parametrize("most_landmarks", [2500, 300])
def test_a_new_topic_outweighs_the_common_ones(size, spread, most_landmarks, monkeypatch):
    monkeypatch.setattr(outlying, "MOST_LANDMARKS", most_landmarks)
    factors = remoteness(topics([300, 300, size], [1, 1, spread]))
    assert np.median(factors[600:]) > np.quantile(factors[:600], 0.9)


@pytest.mark.parametrize("n_rows", [1, 2, 16, 17, 30])
@pytest.mark.parametrize("spread", [0, 1])
def test_few_or_equal_rows_get_usable_factors(n_rows, spread):
    factors = remoteness(topics([n_rows], [spread]))
    assert factors.shape == (n_rows,)
    assert np.isfinite(factors).all()
    assert factors.any()
