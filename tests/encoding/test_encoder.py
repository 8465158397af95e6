import copy
import datetime as dt
import json
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from awkward_tables import AWKWARD_TABLES, mixed_table
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist

from rarefind.compute.blocks import resources
from rarefind.encoding.encoder import Encoder
from rarefind.encoding.views import robust_view
from rarefind.errors import InputError

awkward = pytest.mark.parametrize("frame", AWKWARD_TABLES.values(), ids=AWKWARD_TABLES)


def by_feature(encoder, data):
    """The matrix's columns, by each feature's column and its category or kind."""
    names = [(feature.column, feature.category or feature.kind) for feature in encoder.features_]
    return dict(zip(names, encoder.transform(data).T.tolist(), strict=True))


def distances(data):
    return pdist(Encoder().fit_transform(data, np.float64))


def test_numbers_are_scaled_by_the_median_of_the_non_zero_deviations():
    values = np.array([0, 0, 0, 0, 0, 2, 4, 50.0])
    assert_allclose(Encoder().fit_transform(values[:, None]).ravel(), values / 4)


def test_indicators_and_their_descriptions():
    table = {"n": [5, 9, 9, 9], "c": ["b", "a", "a", "z"], "two": ["u", "v", "u", "u"], "g": [1.0, None, 2.0, 4.0]}
    encoder = Encoder().fit(table)
    assert by_feature(encoder, table) == {
        ("n", "binary"): [1, 0, 0, 0],
        ("two", "v"): [0, 1, 0, 0],
        ("g", "number"): pytest.approx([-2 / 3, 0, 0, 4 / 3]),
        ("c", "a"): [0, 1, 1, 0],
        ("c", "b"): [1, 0, 0, 0],
        ("c", "z"): [0, 0, 0, 1],
        ("g", "gap"): [0, 1, 0, 0],
    }
    assert encoder.is_indicator_.tolist() == [feature.kind != "number" for feature in encoder.features_]


def test_robust_view():
    matrix = np.array([[3.0, 1.0], [-40.0, 0.0]], np.float32)
    view = robust_view(matrix, np.array([False, True]))
    assert view.dtype == np.float32
    assert_allclose(view, np.column_stack([2 * np.arcsinh(matrix[:, 0] / 2), [1.5, 0]]))
    assert_array_equal(robust_view(np.tile(matrix, (70_000, 1)), np.array([False, True])), np.tile(view, (70_000, 1)))


@awkward
def test_matrix_is_finite_and_every_feature_varies(frame):
    encoder = Encoder()
    matrix = encoder.fit_transform(frame)
    assert matrix.dtype == np.float32
    assert matrix.flags.c_contiguous
    assert np.isfinite(matrix).all()
    texts = {column.name for column in encoder.columns_ if column.is_text}  # these keep room for later words
    assert (np.ptp(matrix, axis=0) > 0)[[feature.column not in texts for feature in encoder.features_]].all()


@awkward
def test_rows_encode_alike_alone_in_pandas_and_after_saving(frame):
    encoder = Encoder().fit(frame)
    matrix = encoder.transform(frame)
    loaded = Encoder.from_dict(json.loads(json.dumps(encoder.to_dict(), allow_nan=False)))
    assert loaded.features_ == encoder.features_
    as_pandas = frame.to_pandas().set_axis([f"r{i % 3}" for i in range(len(frame))])
    assert_array_equal(loaded.transform(as_pandas), matrix)
    assert_array_equal(Encoder().fit_transform(as_pandas), matrix)
    for row in range(min(len(frame), 25)):
        assert_array_equal(loaded.transform(frame[row])[0], matrix[row])
        assert_array_equal(loaded.transform(as_pandas.iloc[[row]])[0], matrix[row])


@awkward
def test_distinct_rows_match_those_of_the_matrix(frame):
    frame = pl.concat([frame, frame[::3]])
    encoder = Encoder().fit(frame)
    first, inverse, counts = encoder.distinct_rows(frame)
    matrix = encoder.transform(frame, np.float64)
    assert_array_equal(first, np.sort(np.unique(matrix, axis=0, return_index=True)[1]))
    assert_array_equal(matrix[first][inverse], matrix)
    assert_array_equal(encoder.transform(frame, np.float64, rows=first), matrix[first])
    assert_array_equal(counts, np.bincount(inverse))


@pytest.mark.parametrize(("factor", "offset"), [(1e-9, 0), (1e9, 0), (-3, 5), (1, 1e9), (1, -1e9)])
def test_units_and_offsets_leave_distances_alone(factor, offset):
    frame = mixed_table().with_columns(two=pl.col("paid") * 4.0, sorted=pl.col("amount").sort())
    moved = frame.with_columns(pl.col("amount", "items", "weight", "two", "sorted") * factor + offset)
    assert_allclose(distances(moved), distances(frame), rtol=1e-6)


def test_column_order_and_category_names_leave_distances_alone():
    frame = mixed_table(600)
    renamed = frame.with_columns(("z" + pl.col("channel", "side", "seller").str.reverse()).name.keep())
    assert_allclose(distances(renamed[:, ::-1]), distances(frame))


def test_case_and_stray_spaces_do_not_make_new_categories():
    clean = {"city": ["New York", "Köln", "Oslo"] * 4}
    typed = {"city": ["New York", "KÖLN", "oslo ", " new  york", "Ko\u0308ln", "Oslo", "NEW\xa0YORK", "köln.", "Ｏslo"]}
    expected = Encoder().fit_transform(clean)[:9]
    assert_array_equal(Encoder().fit_transform(typed), expected)
    encoder = Encoder().fit(clean)
    assert_array_equal(encoder.transform(typed), expected)
    cells = np.array([[cell] for cell in [*typed["city"], "Oslo.", "Rome", "N/A", "1.0"]], dtype=object)
    assert_array_equal(np.vstack([encoder.transform(row[None]) for row in cells]), encoder.transform(cells))


@pytest.mark.parametrize("n_values", [2, 3, 50, 400])
def test_an_unseen_category_is_away_from_all_seen_ones(n_values):
    encoder = Encoder().fit(table := {"c": [f"v{i}" for i in range(n_values)] * 3})
    assert cdist(encoder.transform({"c": ["new"]}), encoder.transform(table)).min() >= 1


def test_many_values_make_few_features():
    rng = np.random.default_rng(0)
    encoder = Encoder().fit({"user": [f"u{i}" for i in rng.zipf(1.3, 20_000) % 3_000]})
    assert Counter(feature.kind for feature in encoder.features_) == {"frequency": 1, "fingerprint": 2, "category": 16}
    common, rare = by_feature(encoder, {"user": ["u1", "u200"]})["user", "frequency"]
    assert common > rare


def test_codes_match_as_integers_floats_and_text():
    encoder = Encoder(categorical="code").fit({"code": [1, 2, 30, 1]})
    for codes in ([30.0, 1.0] * 3, ["30", " 1.0"] * 3, [30.0, 1.0]):
        assert_array_equal(encoder.transform({"code": codes})[:2], encoder.transform({"code": [30, 1]}))


def test_identical_gap_indicators_appear_once_and_answer_for_each_column():
    encoder = Encoder().fit({"a": [1, None, 3, 9], "b": [2, None, 5, 6], "c": [None, 1, 2, 7]})
    features = by_feature(encoder, {"a": [3], "b": [None], "c": [2]})
    assert {name: values for (name, kind), values in features.items() if kind == "gap"} == {"a": [1], "c": [0]}


def test_infinities_lie_beyond_the_finite_values():
    column = Encoder().fit_transform({"x": [1, 2, 4, 8, np.inf, -np.inf]}).ravel()
    assert column.argsort().tolist() == [5, 0, 1, 2, 3, 4]
    extremes = Encoder().fit({"x": [1e-300, 2e-300, 4e-300]}).transform({"x": [1e308, -1e308]})
    assert np.isfinite(extremes**2).all()


def test_a_rare_value_outside_the_sample_is_kept():
    X = np.zeros((400_000, 3), np.float32)
    X[123_457, 0] = 5
    X[[7, 300_001], 1] = 2, 9
    X[:, 2] = np.arange(len(X)) % 2
    X[11, 2] = 0.5
    encoder = Encoder().fit(X)
    position = {feature[:2]: j for j, feature in enumerate(encoder.features_)}
    assert set(position) == {("x0", "binary"), ("x1", "number"), ("x2", "number")}
    with resources(threads=1):
        matrix = encoder.transform(X)
    assert matrix[123_457, position["x0", "binary"]] == 1
    assert_allclose(matrix[300_001, position["x1", "number"]], 9 / 5.5)
    with resources(threads=3):
        assert_array_equal(encoder.transform(pl.from_numpy(X, ["x0", "x1", "x2"])), matrix)


def test_columns_match_by_name_and_arrays_by_position():
    frame = mixed_table().select("order_id", "amount", "items")
    encoder = Encoder().fit(frame)
    matrix = encoder.transform(frame)
    assert_array_equal(encoder.transform(frame.select("items", pl.lit(1), pl.col("amount").alias(" Amount"))), matrix)
    assert_array_equal(encoder.transform(frame.cast(pl.Float64).to_numpy()), matrix)
    assert encoder.transform(frame.clear()).shape == (0, 2)
    with pytest.raises(InputError, match='no column "items"'):
        encoder.transform(frame.drop("items"))
    with pytest.raises(InputError, match="2 features"):
        encoder.transform(matrix)


def test_text_that_holds_numbers_and_dates_is_typed():
    frame = mixed_table().select("amount", "placed", "paid")
    written = frame.select(
        pl.col("amount").cast(pl.String).str.replace(".", ",", literal=True) + " €",
        pl.col("placed").dt.to_string("%d/%m/%Y %H:%M:%S"),
        pl.col("paid").cast(pl.String).str.to_uppercase(),
    )
    expected = Encoder().fit_transform(frame)
    encoder = Encoder().fit(written)
    assert_array_equal(encoder.transform(written), expected)
    assert_array_equal(Encoder().fit(frame).transform(written), expected)
    assert_array_equal(np.vstack([encoder.transform(written[row]) for row in range(12)]), expected[:12])


def test_words_among_numbers_are_reported():
    with pytest.warns(UserWarning, match='"ca. 3"'):
        encoder = Encoder().fit({"mass": ["1.5", "2", "ca. 3", "7", "4"]})
    assert sorted(encoder.transform({"mass": ["ca. 3"] * 5})[0]) == [0, 1, 1]
    encoder = Encoder().fit({"mass": [1.5, 2, None, 7, 4]})
    with pytest.warns(UserWarning, match='row 2, column "mass": "heavy"'):
        assert by_feature(encoder, {"mass": ["3", "heavy", "3", "3", "3"]})["mass", "gap"] == [0, 1, 0, 0, 0]
    with pytest.raises(InputError, match='"red" is not a number'):
        encoder.transform({"mass": ["red", "green"] * 3})
    with pytest.raises(InputError, match="now holds Date"):
        encoder.transform({"mass": [dt.date(2024, 1, 1)]})


def test_later_rows_look_like_earlier_ones():
    frame = mixed_table().with_row_index("line").with_columns(ts=pl.col("placed").dt.epoch("s"))
    later = frame.with_columns(
        pl.col("line") + 10**6, pl.col("placed") + dt.timedelta(weeks=200), pl.col("ts") + 200 * 7 * 86_400
    )
    encoder = Encoder().fit(frame)
    assert_allclose(encoder.transform(later), encoder.transform(frame), atol=1e-6)


def test_midnight_is_near_the_hour_before_it_by_the_local_clock():
    times = pd.date_range("2024-03-01", periods=72, freq="h", tz="Asia/Tokyo")
    table = pd.DataFrame({"at": times})
    matrix = Encoder().fit_transform(table)
    assert_allclose(by_feature(Encoder().fit(table), table[:7:6])["at", "sin"], [0, 1], atol=1e-6)
    assert_allclose(np.linalg.norm(np.diff(matrix, axis=0), axis=1), 2 * np.sin(np.pi / 24), rtol=1e-4)


def changed_scales(encoder, data):
    return [finding.message for finding in encoder.check(data) if finding.kind == "units"]


def test_changed_scales_names_only_the_changed_columns():
    encoder = Encoder().fit(mixed_table())
    fresh = mixed_table(seed=1)
    assert changed_scales(encoder, fresh) == []
    assert changed_scales(encoder, fresh.cast({pl.Float64: pl.Float32, pl.Int64: pl.Int8})) == []
    assert changed_scales(Encoder().fit(X := np.eye(30, dtype=np.float32).cumsum(0).cumsum(0)), X) == []
    assert changed_scales(encoder, fresh.clear()) == []
    messages = changed_scales(encoder, fresh.with_columns(pl.col("amount") * 100, pl.col("weight") + 273))
    assert [message.split('"')[1] for message in messages] == ["amount", "weight"]


def test_a_few_more_or_fewer_zeros_are_no_change_of_scale():
    rng = np.random.default_rng(0)
    sizes = np.where(rng.random(2_000) < 0.2, rng.uniform(30, 60, 2_000), rng.lognormal(7, 1, 2_000))
    encoder = Encoder().fit({"bytes": sizes * (rng.random(2_000) < 0.45)})
    assert changed_scales(encoder, {"bytes": sizes * (rng.random(2_000) < 0.55)}) == []
    assert changed_scales(encoder, {"bytes": sizes * (rng.random(2_000) < 0.45) / 1000})


def test_the_stored_state_holds_no_ids_or_ignored_values():
    state = json.dumps(Encoder(ignore=["channel"]).fit(mixed_table()).to_dict())
    assert "000017" not in state
    assert "shop" not in state
    assert "left" in state


def leaves(node, path=()):
    yield path
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(min(len(node), 13 if len(path) == 1 else 2)):
            yield from leaves(node[key], (*path, key))


def test_a_damaged_state_is_refused_or_still_gives_a_finite_matrix():
    frame = mixed_table(60)
    state = json.loads(json.dumps(Encoder().fit(frame).to_dict()))
    n_refused = 0
    for *steps, last in list(leaves(state))[1:]:
        for wrong in (None, -1, 10**30, "x", [], [[]], float("nan")):
            damaged = node = copy.deepcopy(state)
            for step in steps:
                node = node[step]
            node[last] = wrong
            try:
                assert np.isfinite(Encoder.from_dict(damaged).transform(frame[0])).all()
            except InputError:
                n_refused += 1
    assert n_refused > 500


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.empty((0, 3)), {}, "no rows"),
        (np.empty((3, 0)), {}, "no columns"),
        ([[1, 2]], {}, "one row"),
        (np.ones((5, 2)), {}, "all rows of the table count as equal"),
        ({"id": ["a", "b"], "x": [1, 1]}, {}, 'no column is usable .*"id"'),
        ({"mass": [1, 2]}, {"ignore": ["mas"]}, 'did you mean "mass"'),
        ({"mass": [1, 2], "age": [3, 5]}, {"ignore": ["Mass, age"]}, "name each column by itself"),
        ({"day": ["01/02/2024", "03/04/2024"]}, {}, 'row 1, column "day".*convert the column'),
        (np.zeros((2, 20_001)), {}, "limit is 20,000"),
    ],
)
def test_unusable_tables_name_the_cause(data, options, message):
    with pytest.raises(InputError, match=message):
        Encoder(**options).fit(data)
