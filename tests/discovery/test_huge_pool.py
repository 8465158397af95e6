"""What a huge table leaves unmade changes no result."""

import polars as pl
from numpy.testing import assert_array_equal

from rarefind import Discovery, make_payments
from rarefind.discovery import pool
from rarefind.discovery.goals import audit


def test_a_pool_without_its_matrix_has_the_same_values_and_reasons(monkeypatch):
    frame = make_payments(3000).drop("kind")
    frame = pl.concat([frame[:50], frame])
    usual = Discovery(frame)
    monkeypatch.setattr(pool, "MOST_HELD_TWICE", 0)
    lean = Discovery(frame)
    points = usual.pool.point_of[[2000, 7, 57, 7]]
    assert_array_equal(lean.pool.robust, usual.pool.robust)
    assert_array_equal(lean.pool.encoded(points), usual.pool.matrix[points])
    assert [lean.explain(row) for row in (7, 2000)] == [usual.explain(row) for row in (7, 2000)]
    assert_array_equal(lean.pool.matrix, usual.pool.matrix)


def test_a_huge_table_is_put_in_random_order_only_once_an_audit_may_have_begun(monkeypatch):
    frame = make_payments(1000).drop("kind")
    monkeypatch.setattr(audit, "MANY_POINTS", 0)
    discovery = Discovery(frame)
    discovery.tell(discovery.ask()[0], "usual")
    with monkeypatch.context() as patched:
        patched.delattr(audit, "random_order")
        assert discovery.outlook().audit.n_rows == 0
    for row in discovery.ask(20, goal="audit"):
        discovery.tell(row, "usual")
    assert discovery.outlook().audit.n_rows == 20
    assert Discovery(frame, labels=discovery.labels).outlook().audit.n_rows == 20
