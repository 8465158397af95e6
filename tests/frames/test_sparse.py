import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from rarefind.errors import InputError
from rarefind.frames import sparse
from rarefind.frames.convert import as_frame, sparse_frame
from rarefind.frames.keys import row_keys
from rarefind.frames.text import as_text


def counts(n_rows=30, width=300):
    values = np.random.default_rng(0).poisson(0.1, (n_rows, width))
    values[::7] = 0
    return values


def dense(column):
    return np.vstack([block.toarray() for _, block in sparse.row_blocks(column)])


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "dok", "lil", "bsr"])
@pytest.mark.parametrize("container", [sp.csr_array, sp.csr_matrix])
def test_every_layout_gives_one_column_with_the_same_values(layout, container, monkeypatch):
    monkeypatch.setattr(sparse, "BLOCK_ENTRIES", 100)
    frame = as_frame(container(counts()).asformat(layout))
    assert frame.columns == ["counts"]
    assert_array_equal(dense(frame["counts"]), counts())


@pytest.mark.parametrize("width", [101, 255, 256, 257, 65_535, 65_536, 65_537])
@pytest.mark.parametrize("n_rows", [0, 1, 2])
def test_the_last_feature_keeps_its_name_at_any_width(width, n_rows):
    matrix = sp.lil_array((n_rows, width))
    matrix[:, -1] = 2.5
    assert as_text(as_frame(matrix)["counts"]).to_list() == [f"x{width - 1}: 2.5"] * n_rows


def test_a_narrow_matrix_is_the_table_that_its_array_is():
    assert as_frame(sp.csr_array(counts(width=8))).equals(as_frame(counts(width=8)))


def test_repeated_unsorted_zero_and_missing_entries_are_tidied_in_a_copy():
    values = np.array([1, 0, 2, 4, np.nan], np.float32)
    matrix = sp.csr_array((values.copy(), [9, 5, 9, 1, 7], [0, 5]), shape=(1, 200))
    assert as_text(as_frame(matrix)["counts"]).to_list() == ["x1: 4, x9: 3"]
    assert_array_equal(matrix.data, values)


def test_keys_follow_the_named_values_and_not_the_order_of_rows_or_features():
    values = counts()
    names = np.array([f"gene {j}" for j in range(300)])
    keys = row_keys(sparse_frame(values, names))
    assert keys.n_unique() == len(np.unique(values, axis=0))
    assert row_keys(sparse_frame(values[::-1, ::-1], names[::-1])).equals(keys.reverse())
    assert (row_keys(sparse_frame(values, names[::-1])) != keys)[1]


def test_text_and_parquet_give_the_rows_back(tmp_path):
    names = [f"chr1: {j}" for j in range(300)]
    frame = sparse_frame(counts() / 3, names)
    assert_array_equal(dense(sparse.as_sparse(as_text(frame["counts"]), names)), dense(frame["counts"]))
    frame.write_parquet(tmp_path / "cells.parquet")
    assert row_keys(pl.read_parquet(tmp_path / "cells.parquet")).equals(row_keys(frame))


@pytest.mark.parametrize(
    ("matrix", "message"),
    [(sp.csr_array((2, 10**9)), "the limit is"), (sp.eye_array(200) * 1j, "Complex"), (sp.coo_array([1, 2]), "2D")],
)
def test_a_matrix_that_is_no_table_is_refused(matrix, message):
    with pytest.raises(InputError, match=message):
        as_frame(matrix)
