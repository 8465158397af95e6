"""The weight of a text's gap."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from prose import requests
from sklearn.neighbors import NearestNeighbors

from rarefind import Discovery
from rarefind.discovery.strategies import outlying
from rarefind.discovery.strategies.outlying import remoteness
from rarefind.discovery.strategies.texts import TextSearch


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


def test_columns_of_noise_get_few_of_the_questions_and_related_columns_more():
    texts, topic_of = requests([40] * 10)
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(len(texts), 6))
    related = rng.normal(size=(len(texts), 2)) @ rng.normal(size=(2, 6))
    n_by_text = []
    for numbers in (noise, related):
        discovery = Discovery(pl.from_numpy(numbers).with_columns(texts))
        search = TextSearch(discovery.pool, discovery.columns[-1])
        for _ in range(11):
            [row] = discovery.ask()
            discovery.tell(row, int(topic_of[row]))
        rows = np.array(list(discovery.labels))
        n_by_text.append(sum(search.was_choice(rows[:n_asked]) for n_asked in range(2, len(rows) + 1)))
    assert n_by_text[0] >= 8 > n_by_text[1]
