import numpy as np
import polars as pl
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.manifold import trustworthiness

from rarefind.discovery.pool import Pool
from rarefind.encoding.encoder import Encoder
from rarefind.report.embedding import embed
from rarefind.report.table_map import TableMap


def test_neighbours_on_the_map_are_truer_than_with_principal_components():
    points = load_digits().data[:800].astype(np.float32)
    score = trustworthiness(points, embed(points, np.random.default_rng(0)))
    assert score > max(0.95, trustworthiness(points, PCA(2).fit_transform(points)))


def test_a_large_table_is_sampled_and_a_rare_group_gets_a_place_of_its_own():
    values = np.random.default_rng(0).normal(size=(15_000, 6))
    values[:15] = 8 + values[:15] / 4
    table_map = TableMap(Pool(pl.DataFrame(values), Encoder()))
    places = table_map.places(range(15_000))
    assert len(table_map.rows) == 2000
    assert set(range(15)) <= set(table_map.rows)
    assert 0 <= places.min() < places.max() <= 1
    assert np.linalg.norm(places[:15] - places[0], axis=1).max() < np.linalg.norm(places[15:] - places[0], axis=1).min()
    np.testing.assert_array_equal(table_map.places([4321])[0], places[4321])
