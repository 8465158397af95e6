"""The detector on wide, dense features with many classes."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, roc_auc_score

import rarefind
from rarefind.detection import centroids, choice
from rarefind.detection.blocks import block_numbers
from rarefind.detection.members import discriminant
from rarefind.detection.members.discriminant import Discriminant
from rarefind.detection.trees import BLOCK_TRIES, oblique_directions
from rarefind.encoding.encoder import Encoder

WIDTH = 128
N_COMMON = 6
N_CLASSES = 8
MEANS = np.random.default_rng(0).normal(size=(N_CLASSES + 1, WIDTH))


def embeddings(y, seed):
    noise = np.random.default_rng(seed).normal(size=(len(y), WIDTH))
    return centroids.unit_rows(MEANS[y] + 2.3 * noise).astype(np.float32)


def table(vectors):
    return pl.DataFrame({"vector": vectors})


def members(detector):
    return [term.member.name for term in detector.model_.stack.others]


@pytest.fixture(scope="module")
def labeled():
    y = np.repeat(np.arange(N_CLASSES), 6)
    return embeddings(y, 1), y


@pytest.fixture(scope="module")
def detector(labeled):
    X, y = labeled
    pool = embeddings(np.repeat(np.arange(N_CLASSES), [80] * N_COMMON + [15, 15]), 2)
    return rarefind.RareDetector(normal=range(N_COMMON)).fit(table(X), y, unlabeled=table(pool))


def test_the_pool_lifts_it_above_logistic_regression(detector, labeled):
    y = np.repeat(np.arange(N_CLASSES), 60)
    X = embeddings(y, 3)
    peer = LogisticRegression(C=100).fit(*labeled)
    ours = f1_score(y, detector.predict(table(X)), average="macro")
    assert ours > f1_score(y, peer.predict(X), average="macro") + 0.03


def test_an_unseen_class_is_novel(detector):
    y = np.repeat(np.arange(N_CLASSES + 1), 40)
    novelty = detector.novelty(table(embeddings(y, 4)))
    assert roc_auc_score(y == N_CLASSES, novelty) > 0.93
    assert np.mean(novelty[y < N_COMMON] > 1) < 0.05


def test_scores_are_the_same_alone_in_a_batch_and_from_a_file(detector, tmp_path):
    assert members(detector) == ["discriminant"]
    new = table(embeddings(np.arange(27) % (N_CLASSES + 1), 5))
    detector.save(tmp_path / "wide.model")
    loaded = rarefind.load(tmp_path / "wide.model")
    for method in ("predict_proba", "novelty"):
        alone = np.concatenate([getattr(loaded, method)(new[row]) for row in range(len(new))])
        assert_array_equal(alone, getattr(detector, method)(new))
    assert_allclose(detector.predict_proba(new).sum(axis=1), 1)
    assert_array_equal(detector.decision_function(new).argmax(axis=1), detector.predict(new))
    assert_array_equal(detector.assess(new)["novelty"], detector.novelty(new))


@pytest.mark.parametrize("name", ["center", "gains", "columns"])
def test_stored_arrays_of_the_wrong_size_are_refused(detector, name):
    arrays = detector.model_.stack.others[0].member.to_arrays()
    for damaged in (arrays[name][1:], arrays[name] + np.float32(1e30)):
        with pytest.raises(ValueError, match=r"shape|range"):
            Discriminant.from_arrays(arrays | {name: damaged}, WIDTH)


def test_an_irrelevant_block_leaves_the_numbers_their_say():
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(900, 3))
    y = numbers[:, 0] * numbers[:, 1] > 0.9
    frame = pl.DataFrame(numbers).with_columns(vector=embeddings(rng.integers(N_CLASSES, size=900), 6))
    detector = rarefind.RareDetector().fit(frame[:500], y[:500])
    assert "discriminant" not in members(detector)
    assert f1_score(y[500:], detector.predict(frame[500:])) > 0.8


def test_a_block_is_tried_as_often_as_a_few_columns(labeled):
    frame = table(labeled[0]).with_columns(size=np.random.default_rng(0).normal(size=len(labeled[0])))
    encoder = Encoder().fit(frame)
    directions = oblique_directions(encoder.transform(frame), block_numbers(encoder.features_))
    tried = [encoder.features_[feature].column for feature in directions.features]
    assert tried.count("vector") == BLOCK_TRIES * tried.count("size")


def test_refining_asks_about_the_border_of_a_rare_class():
    y = np.repeat(np.arange(N_CLASSES), [100] * N_COMMON + [15, 15])
    discovery = rarefind.Discovery(table(embeddings(y, 7)))
    for code in range(N_CLASSES):
        for row in np.flatnonzero(y == code)[: 8 if code < N_COMMON else 2]:
            discovery.tell(row, code)
    n_rare = 0
    for _ in range(20):
        (row,) = discovery.ask(goal="refine")
        discovery.tell(row, y[row])
        n_rare += y[row] >= N_COMMON
    assert n_rare >= 4  # random rows would give one


def test_held_out_cosines_match_centroids_made_without_the_point():
    rng = np.random.default_rng(0)
    points = centroids.unit_rows(rng.normal(size=(12, 5)))
    memberships = rng.dirichlet(np.ones(3), size=12)
    is_labeled = np.arange(12) < 4
    weighted = memberships * np.where(is_labeled, centroids.LABEL_WEIGHT, 1)[:, None]
    found = centroids.held_out_cosines(points, memberships, is_labeled)
    for row, point in enumerate(points):
        sums = np.delete(weighted, row, axis=0).T @ np.delete(points, row, axis=0)
        assert_allclose(found[row], sums @ point / np.linalg.norm(sums, axis=1), atol=1e-9)


def test_the_regression_matches_scikit_learn(labeled):
    points, y = labeled
    memberships = np.eye(N_CLASSES, dtype=np.float32)[y]
    expected = Ridge(discriminant.RIDGE, fit_intercept=False).fit(points, memberships - 1 / N_CLASSES).coef_
    assert_allclose(discriminant._regression(points, memberships, np.ones(len(y), bool)), expected, atol=1e-5)


def test_the_weight_of_a_choice_matches_a_search_without_gradients():
    codes = np.arange(90) % 3
    scores = np.random.default_rng(0).normal(size=(90, 3)) + 2 * np.eye(3)[codes]

    def loss(weight):
        fit = log_softmax(weight * scores, axis=1)[np.arange(90), codes].sum()
        return choice.WEIGHT_RIDGE * (weight - 1) ** 2 / 2 - fit

    found = choice.fit_choice(scores[None], codes, usual=np.ones(1))
    assert_allclose(found.weights, minimize_scalar(loss).x, rtol=1e-3)
