import numpy as np
import pytest

from rarefind import InputError, RareDetector, load

CORNERS = np.array([[4.0, 4, 0], [0, -4, 4]])


def fit_two_kinds(labels, **options):
    rng = np.random.default_rng(0)
    examples = np.repeat(CORNERS, 6, axis=0) + 0.4 * rng.normal(size=(12, 3))
    return RareDetector(**options).fit(examples, np.repeat(labels, 6), unlabeled=rng.normal(size=(300, 3)))


@pytest.mark.parametrize(
    ("labels", "normal", "expected"),
    [
        (["scam", "theft"], None, "normal"),
        (["Normal", "theft"], [], "normal 2"),
        (["abnormal", "theft"], "normal", "normal"),
        (["type 1", "type 2"], "type 0", "type 0"),
        ([1, 2], None, 0),
        ([0, 1], [], 2),
        ([1.0, 2.0], 0, 0.0),
        ([True, True], None, False),
        ([False, False], [], True),
        ([False, True], [], "normal"),
    ],
    ids=str,
)
def test_the_pool_stands_for_a_normal_class_under_a_free_name(labels, normal, expected):
    detector = fit_two_kinds(labels, normal=normal)
    assert detector.normal_ == [expected]
    predicted = detector.predict([*CORNERS, np.zeros(3)]).tolist()
    assert [(label, type(label)) for label in predicted] == [(label, type(label)) for label in [*labels, expected]]
    quality = detector.quality_
    assert np.isnan([quality.precision, quality.f1, *(found.precision for found in quality.classes)]).all()


def test_a_name_decides_even_for_the_smaller_class():
    X = np.random.default_rng(0).normal(size=(200, 2))
    assert RareDetector().fit(X, np.where(X.sum(axis=1) > 1.5, "Benign", "Malicious")).normal_ == ["Benign"]


def test_no_normal_class_needs_a_pool():
    with pytest.raises(InputError, match="no class is marked as normal"):
        RareDetector(normal=[]).fit(np.eye(4), list("abab"))


@pytest.mark.parametrize("container", [list, np.array])
def test_bytes_labels_are_read_as_text(container, tmp_path):
    X = np.random.default_rng(0).normal(size=(100, 2))
    y = container([b"odd" if row.sum() > 1.5 else b"even" for row in X])
    RareDetector(normal=b"even").fit(X, y).save(tmp_path / "model")
    assert load(tmp_path / "model").predict([[2.0, 2], [0, -1]]).tolist() == ["odd", "even"]


def test_common_classes_of_interest_are_not_learned_as_normal_from_the_pool():
    rng = np.random.default_rng(0)
    kinds = rng.choice(5, 3000, p=[0.4, 0.15, 0.15, 0.15, 0.15])
    X = rng.normal(size=(3000, 5)) + 5 * np.eye(5)[kinds]
    rows = np.concatenate([np.flatnonzero(kinds == kind)[:18] for kind in range(5)])
    detector = RareDetector(normal=0).fit(X[rows], kinds[rows], unlabeled=np.delete(X, rows, axis=0)[:1500])
    assert np.mean(detector.predict(X[2000:]) == kinds[2000:]) > 0.97
