import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import average_precision_score

from rarefind import RareDetector
from rarefind.detection.members.forest import bag_rates
from rarefind.detection.trees import check_trees, feature_credit, forest_votes, grow_trees, oblique_directions
from rarefind.encoding.views import robust_view


def grown(X, y, groups=None, n_trees=12, rates=None):
    return grow_trees(
        X,
        y,
        weights=np.ones(len(y)),
        rates=bag_rates(y) if rates is None else rates,
        groups=np.arange(len(y)) if groups is None else groups,
        directions=oblique_directions(X),
        n_trees=n_trees,
        seed=0,
    )


def leaf_classes(forest, X):
    """Each tree's class for each row, one step at a time."""
    found = np.empty((len(forest.starts) - 1, len(X)), int)
    for tree, start in enumerate(forest.starts[:-1]):
        for i, x in enumerate(X):
            node = 0
            while node >= 0:
                feature, partner, low, high = forest.links[start + node]
                slope, threshold = forest.planes[start + node, :2]
                node = high if x[feature] + slope * x[partner] > threshold else low
            found[tree, i] = ~node
    return found


def as_bits(masks, n_rows):
    return np.unpackbits(masks.view(np.uint8), axis=1, bitorder="little")[:, :n_rows].astype(bool)


@pytest.mark.parametrize(("n_rows", "n_features", "n_classes"), [(1, 1, 2), (63, 3, 2), (64, 5, 4), (330, 9, 7)])
def test_votes_match_walking_each_tree(n_rows, n_features, n_classes):
    rng = np.random.default_rng(n_rows)
    X, new = (rng.normal(size=(n, n_features)).astype(np.float32) for n in (150, n_rows))
    forest, _ = grown(X, np.arange(150) % n_classes)
    check_trees(forest, n_features, n_classes)
    expected = (leaf_classes(forest, new)[..., None] == np.arange(n_classes)).sum(axis=0)
    assert_array_equal(forest_votes(forest, new, n_classes), expected)


def test_a_tree_fits_its_bag_and_votes_only_on_the_other_rows():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 4)).astype(np.float32), rng.integers(3, size=200)
    forest, masks = grown(X, y)
    found, unseen = leaf_classes(forest, X), as_bits(masks, 200)
    assert (found == y)[~unseen].all()
    assert 0.15 < unseen.mean() < 0.25
    expected = ((found[..., None] == np.arange(3)) & unseen[..., None]).sum(axis=0)
    assert_array_equal(forest_votes(forest, X, 3, masks), expected)


def test_no_tree_votes_on_a_copy_of_a_row_in_its_bag():
    rng = np.random.default_rng(0)
    groups = np.arange(300) % 100
    X, y = rng.normal(size=(100, 3)).astype(np.float32)[groups], rng.integers(2, size=100)[groups]
    forest, masks = grown(X, y, groups, n_trees=60, rates=np.repeat([0.8, 0.3, 0.1], 100))
    unseen = as_bits(masks, 300).reshape(-1, 3, 100)
    assert (unseen == unseen[:, :1]).all()
    assert np.mean(forest_votes(forest, X, 2, masks).argmax(axis=1) == y) < 0.65  # the labels are noise


def test_equal_rows_with_different_labels_split_the_votes():
    y = np.repeat([0, 1], [30, 10])
    forest, _ = grown(np.zeros((40, 2), np.float32), y, n_trees=400)
    assert_allclose(forest_votes(forest, np.zeros((1, 2)), 2)[0] / 400, [0.75, 0.25], atol=0.07)


def test_oblique_splits_find_a_difference_between_correlated_columns():
    rng = np.random.default_rng(0)
    size, shape = rng.normal(size=(2, 2400))
    X, y = np.column_stack([size, size + 0.05 * shape, rng.normal(size=2400)]).astype(np.float32), (shape > 1) * 1
    forest, _ = grown(X[:400], y[:400], n_trees=40)
    assert np.mean(forest_votes(forest, X[400:], 2).argmax(axis=1) == y[400:]) > 0.97
    credit = feature_credit(forest.first(20), X[y == 1], y[y == 1]).mean(axis=0)
    assert credit[2] < 0.2 * credit[:2].min()


def test_a_forest_with_few_examples_uses_evidence_that_is_spread_over_many_columns():
    y = (np.arange(4300) % 25 == 0).astype(int)
    precisions = []
    for seed in range(4):
        X = np.random.default_rng(seed).normal(size=(len(y), 20)) + 0.8 * y[:, None]
        model = RareDetector().fit(X[:300], y[:300]).model_
        view = robust_view(model.encoder.transform(X[300:]), model.encoder.is_indicator_)
        precisions.append(average_precision_score(y[300:], model.stack.forest.score(view).logits))
    assert np.mean(precisions) > 0.65  # with all tries it is 0.58
