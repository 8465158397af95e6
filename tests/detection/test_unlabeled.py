"""When the pool is, and is not, taken for normal."""

import numpy as np
import pytest

import rarefind
from rarefind.detection.members.forest import grow_balanced
from rarefind.detection.rows import TrainingRows
from rarefind.detection.trees import forest_votes, oblique_directions
from rarefind.neighbors.gaps import farthest_first


def clusters(centers, sizes, seed):
    y = np.repeat(np.arange(1, len(sizes) + 1), sizes)
    noise = np.random.default_rng(seed).normal(size=(len(y), centers.shape[1]))
    return (centers[y - 1] + noise).astype(np.float32), y


@pytest.mark.parametrize("normal", [[], [1]])
def test_labels_that_cover_the_table_keep_their_classes(normal):
    centers = np.vstack([np.zeros(4), 7 * np.eye(4)])
    X, y = clusters(centers, [150] * 5, 0)
    asked = farthest_first(X, 25)
    detector = rarefind.RareDetector(normal=normal).fit(X[asked], y[asked], unlabeled=np.delete(X, asked, axis=0))
    new, truth = clusters(centers, [60] * 5, 1)
    assert np.mean(detector.predict(new) == truth) > 0.85


def test_examples_of_rare_classes_alone_leave_the_pool_normal():
    centers = np.vstack([7 * np.eye(4)[:3], np.zeros(4)])
    X, y = clusters(centers, [8, 8, 8, 700], 0)
    detector = rarefind.RareDetector(normal=[]).fit(X[:24], y[:24], unlabeled=X[24:])
    new, truth = clusters(centers, [20, 20, 20, 300], 1)
    assert np.mean(detector.predict(new) == np.where(truth == 4, 0, truth)) > 0.97


def test_near_copies_of_a_lone_example_are_not_learned_as_normal():
    centers = 100 * np.eye(5)
    X, y = clusters(centers, [500, 40, 40, 40, 40], 0)
    _, asked = np.unique(y, return_index=True)
    detector = rarefind.RareDetector(normal=[1]).fit(X[asked], y[asked], unlabeled=np.delete(X, asked, axis=0))
    new, truth = clusters(centers, [50] * 5, 1)
    assert np.mean((detector.predict(new) == 1) == (truth == 1)) > 0.97


def test_a_common_row_of_the_pool_is_in_most_trees_however_light_its_copies():
    groups = np.repeat(np.arange(3), [1, 1, 500])
    is_labeled = groups < 2
    view = np.array([[0], [10], [11]], np.float32)[groups]
    rows = TrainingRows(view, (groups == 1).astype(int), np.where(is_labeled, 1, 0.02), groups, is_labeled)
    trees, _ = grow_balanced(rows, groups == 1, oblique_directions(view), n_trees=100, seed=0)
    n_normal, _ = forest_votes(trees, view[-1:], 2)[0]
    assert n_normal > 70
