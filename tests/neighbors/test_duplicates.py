import numpy as np
import pytest
from awkward_points import KINDS, awkward_points

from rarefind.neighbors import duplicates
from rarefind.neighbors.duplicates import distinct_rows


@pytest.fixture(params=["sorted", "hashed"], autouse=True)
def route(request, monkeypatch):
    monkeypatch.setattr(duplicates, "SMALL", 2**30 if request.param == "sorted" else 0)
    monkeypatch.setattr(duplicates, "BLOCK", 1000)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", KINDS)
def test_groups_match_a_dictionary(kind, dtype):
    matrix = awkward_points(kind, 500).round().astype(dtype)  # rounding makes both 0.0 and -0.0
    groups = {}
    for row, cells in enumerate(matrix.tolist()):
        groups.setdefault(tuple(cells), []).append(row)
    first, inverse, counts = distinct_rows(matrix)
    assert first.tolist() == [rows[0] for rows in groups.values()]
    assert counts.tolist() == [len(rows) for rows in groups.values()]
    assert np.array_equal(matrix[first][inverse], matrix)


def test_no_rows_and_no_columns():
    assert [part.tolist() for part in distinct_rows(np.empty((0, 3)))] == [[], [], []]
    assert [part.tolist() for part in distinct_rows(np.empty((3, 0)))] == [[0], [0, 0, 0], [3]]
