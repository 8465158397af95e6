import numpy as np
import pytest

from rarefind.learning.labels import UNLABELED
from rarefind.learning.roles import normal_classes


def by_counts(counts):
    n_classes = len(counts)
    return normal_classes(list(counts), np.arange(n_classes), np.eye(n_classes), np.array(list(counts.values())))


def beside_pool(view, labels):
    classes = list(dict.fromkeys(labels.values()))
    codes = np.full(len(view), UNLABELED)
    codes[list(labels)] = [classes.index(label) for label in labels.values()]
    return normal_classes(classes, codes, view.astype(np.float32), np.ones(len(view)))


@pytest.mark.parametrize(
    ("counts", "normal"),
    [
        ({"flood": 57, "web": 22, "mail": 20, "scan": 1}, ["flood", "web", "mail"]),
        ({0: 89, 1: 11}, [0]),
        ({0: 45, 1: 55}, [1]),
        ({"a": 12, "b": 13, **dict.fromkeys("cdefghijkl", 10)}, ["b"]),
        ({"Malicious": 90, "Benign": 10}, ["Benign"]),
        ({"smurf.": 57, "neptune.": 22, "normal.": 20, "land.": 1}, ["normal."]),
        ({"fraud": 70, "not fraud": 30}, ["not fraud"]),
        ({"NOT_OK": 70, "OK": 30}, ["OK"]),
        ({"disk failure": 80, "idle": 20}, ["idle"]),
        ({"abnormal": 95, "rest": 5}, ["rest"]),
        ({"purchase": 98, "good faith dispute": 1, "parking fine": 1}, ["purchase"]),
        ({"purchase": 99, "no error message": 1}, ["purchase"]),
    ],
)
def test_names_and_then_counted_shares_decide(counts, normal):
    assert by_counts(counts) == normal


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("spread", [0.2, 3.0])
def test_labels_of_rare_classes_alone_make_none_normal(seed, spread):
    rng = np.random.default_rng(seed)
    view = rng.normal(size=(3000, 6))
    view[:30] = 3 + spread * view[:30]
    view[30:60] = -3 + spread * view[30:60]
    assert beside_pool(view, dict.fromkeys(range(15), "a") | dict.fromkeys(range(30, 45), "b")) == []


@pytest.mark.parametrize("seed", range(8))
def test_a_rare_class_inside_the_bulk_is_not_normal_for_having_more_labels_there(seed):
    view = np.random.default_rng(seed).normal(size=(2000, 8))
    view[:20] = 0.6 * view[:20] + np.eye(8)[0] * 2
    by_radius = 20 + np.argsort(np.linalg.norm(view[20:], axis=1))
    labels = dict.fromkeys([by_radius[0], *by_radius[-15:]], "bulk") | dict.fromkeys(range(11), "rare")
    assert "rare" not in beside_pool(view, labels)


def test_the_bulk_is_known_by_its_centre_or_by_many_labels_or_by_its_copies():
    view = np.random.default_rng(0).normal(size=(2000, 5))
    view[0] = 9
    central = int(np.linalg.norm(view, axis=1).argmin())
    assert beside_pool(view, {central: "bulk", 0: "odd"}) == ["bulk"]
    assert beside_pool(view, {0: "odd"} | dict.fromkeys(range(1, 30), "bulk")) == ["bulk"]
    view[1000:] = 5
    assert beside_pool(view, {0: "odd", 1500: "copied"}) == ["copied"]


def test_with_many_labels_the_largest_class_is_normal_though_another_holds_the_centre():
    rng = np.random.default_rng(0)
    kinds = np.repeat(["west", "east", "north", "middle"], [900, 500, 500, 100])
    centers = {"west": [-5, -2], "east": [9, -2], "north": [0, 6], "middle": [0, 0]}
    view = np.array([centers[kind] for kind in kinds]) + 0.5 * rng.normal(size=(2000, 2))
    central = int(np.linalg.norm(view - view.mean(axis=0), axis=1).argmin())
    assert beside_pool(view, {row: kinds[row] for row in [central, *range(0, 2000, 20)]}) == ["west"]


@pytest.mark.parametrize("n_bulk", [12, 30])
def test_random_labels_of_the_bulk_are_enough_among_more_of_a_rare_class(n_bulk):
    found = []
    for seed in range(10):
        view = np.random.default_rng(seed).normal(size=(3000, 6))
        view[:60, :3] = 2 + 0.4 * view[:60, :3]
        found.append(beside_pool(view, dict.fromkeys(range(40), 1) | dict.fromkeys(range(60, 60 + n_bulk), 0)))
    assert found.count([0]) >= 8
    assert found.count([0]) + found.count([]) == 10
