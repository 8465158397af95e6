"""Class sizes and their ranges."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from rarefind import Discovery, make_payments
from rarefind.discovery.simulate import answer_from


def overlapping(seed, n_rows=1500):
    """A bulk, and three classes of falling size that overlap it."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(4, n_rows, p=[0.85, 0.1, 0.04, 0.01])
    centers = 1.5 * rng.normal(size=(4, 5))
    return centers[truth] + rng.normal(size=(n_rows, 5)), truth


def coverage(discovery, truth):
    sizes = np.bincount(truth)
    return [each.estimated_range[0] <= sizes[each.label] <= each.estimated_range[1] for each in discovery.classes]


def log_widths(discovery):
    return [np.log2(high / low) for low, high in (each.estimated_range for each in discovery.classes)]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    cells=st.lists(st.integers(0, 12), min_size=2, max_size=40).filter(lambda cells: len(set(cells)) > 1),
    answers=st.lists(st.sampled_from(["a", "b", "c", None]), min_size=1, max_size=40),
    goal=st.sampled_from(["discover", "audit"]),
)
def test_estimates_add_up_and_lie_in_their_ranges_whatever_the_answers(cells, answers, goal):
    discovery = Discovery({"x": np.array(cells) + 0.5}, strategy="farthest")
    answer_from(discovery, np.resize(np.array(answers, object), len(cells)), len(answers), goal=goal)
    classes = discovery.classes
    assert sum(each.estimated_rows for each in classes) == (len(cells) if classes else 0)
    for each in classes:
        low, high = each.estimated_range
        assert 1 <= low <= each.estimated_rows <= high <= len(cells)
        assert each.n_labeled <= low


def test_a_table_with_every_label_has_exact_sizes():
    values, truth = overlapping(0, n_rows=600)
    for each in Discovery(values, labels=dict(enumerate(truth))).classes:
        size = np.count_nonzero(truth == each.label)
        assert (each.estimated_rows, each.estimated_range) == (size, (size, size))


def test_ranges_hold_and_narrow_as_labels_come():
    covered = []
    early = []
    late = []
    for seed in range(8):
        values, truth = overlapping(seed)
        discovery = Discovery(values)
        answer_from(discovery, truth, 8)
        covered += coverage(discovery, truth)
        early += log_widths(discovery)
        answer_from(discovery, truth, 60, batch=10, goal="refine")
        covered += coverage(discovery, truth)
        late += log_widths(discovery)
    assert np.mean(covered) >= 0.85
    assert np.mean(late) < 0.6 * np.mean(early)


def test_one_label_among_rows_like_it_gives_a_wide_range():
    values = np.random.default_rng(0).normal(size=(3000, 4))
    labels = dict.fromkeys(range(1, 10), "usual") | {0: "other"}
    low, high = Discovery(values, labels=labels).classes[1].estimated_range
    assert high > 20 * low


@pytest.fixture
def audited():
    """One row in ten is of a class that no column shows, so only an audit can count it."""
    rng = np.random.default_rng(0)
    truth = (rng.random(20_000) < 0.1).astype(int)
    discovery = Discovery(rng.normal(size=(len(truth), 3)))
    return discovery, truth, discovery.ask(400, goal="audit")


def test_a_long_audit_gives_about_the_binomial_range(audited):
    discovery, truth, rows = audited
    for row in rows:
        discovery.tell(row, truth[row])
    [rare] = [each for each in discovery.classes if each.label == 1]
    expected = binomtest(rare.n_labeled, len(rows)).proportion_ci(0.9)
    np.testing.assert_allclose(np.array(rare.estimated_range) / len(truth), expected, rtol=0.15)


def test_the_range_allows_for_what_the_skipped_rows_of_an_audit_may_be(audited):
    discovery, truth, rows = audited
    hard = rows[truth[rows] == 1][::2]
    for row in rows:
        if row in hard:
            discovery.skip(row)
        else:
            discovery.tell(row, truth[row])
    assert all(coverage(discovery, truth))


def test_ranges_hold_through_skipped_changed_and_new_verifying_answers():
    table = make_payments(3000)
    names, truth = np.unique(table.drop_in_place("kind"), return_inverse=True)
    discovery = Discovery(table, normal=[names.tolist().index("legitimate")])
    answer_from(discovery, truth, 12)
    rows = discovery.ask(50, goal="verify")
    for row in rows[:10]:
        discovery.skip(row)
    for row in rows[10:]:
        discovery.tell(row, len(names))
        discovery.tell(row, truth[row])
    assert sum(each.estimated_rows for each in discovery.classes) == len(truth)
    assert np.mean(coverage(discovery, truth)) >= 0.8
