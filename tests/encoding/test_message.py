"""Machine text: which columns are that, and what makes two lines alike."""

import json

import numpy as np
import polars as pl
import pytest
from generated_logs import TEMPLATES, log, names
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from rarefind import InputError, RareDetector
from rarefind.encoding import lexicon
from rarefind.encoding.encoder import Encoder
from rarefind.encoding.kinds import message

TABLE, KINDS = log()
NUMBERS = np.random.default_rng(0).integers(100_000, size=200).tolist()
FIXED = [template.replace("{", "").replace("}", "") for template in TEMPLATES]


@pytest.fixture(scope="module")
def encoder():
    return Encoder().fit(TABLE)


def templates_of(encoder, lines):
    return encoder.columns_[0].templates(pl.Series(lines)).to_list()


@pytest.mark.parametrize(
    ("cells", "role"),
    [
        ([f"job {n} {'done' if n % 9 else 'lost'}" for n in NUMBERS], "message"),
        ([f"https://example.org/{'cart' if n % 9 else 'admin'}/{n}?from=mail" for n in NUMBERS], "message"),
        ([f"{'Mozilla' if n % 9 else 'curl'}/5.{n} (X11; Linux)" for n in NUMBERS], "message"),
        ([f"tar -{'czf' if n % 9 else 'xzf'} backup_{n}.tgz /srv/data" for n in NUMBERS], "message"),
        ([f"用户{n}登录{'成功' if n % 9 else '失败'}了" for n in NUMBERS], "message"),
        ([FIXED[n % 10] for n in NUMBERS], "message"),
        ([f"request {n} was served in {n % 70} ms" for n in NUMBERS], "constant"),
        ([f"papers/train/{n}.pdf" for n in NUMBERS], "id"),
        ([f"first.last{n}@example.org" for n in NUMBERS], "id"),
        ([f"Store {n % 40} North" for n in NUMBERS], "category"),
        ([("card", "bank transfer", "cash on delivery at the door")[n % 3] for n in NUMBERS], "category"),
        ([f"tier {n % 12} of the monthly plan" for n in NUMBERS], "category"),
    ],
)
def test_roles(cells, role):
    assert Encoder().fit({"cell": cells, "amount": NUMBERS}).columns_[0].role == role


@pytest.mark.parametrize(
    "values",
    [
        ("Mon Jan  5 10:00:01 2026", "Sat Oct 17 9:30:00 PM 2027"),
        ("10.0.0.1:80", "fe80::1ff:fe23:4567:890a"),
        ("3f2504e0-abcd-11d3-9a0c-0305e82c3301", "ffffffff"),
        ("FF:F2:9F:16:E2:DC", "-17.5"),
        ("/home/ann/a.txt", r"C:\Users\bob\b.doc"),
        ("ann@example.org", "db.example.org"),
        ("512 B in 3 s", "1.5 MiB in 20 ms"),
        ("blk_1 blk_-2 blk_3", "blk_4"),
    ],
)
def test_parameters_of_any_shape_leave_the_template_alone(encoder, values):
    first, second = templates_of(encoder, [f"quota reached by {value} today" for value in values])
    assert first == second


def test_templates_are_those_that_wrote_the_lines_also_with_new_names(encoder):
    later, kinds = log(seed=1, sizes=[20] * 10)
    found = templates_of(encoder, [*TABLE["line"], *later["line"]])
    pairs = set(zip(found, [*KINDS, *kinds], strict=True))
    assert len(pairs) == len(set(found)) == len(TEMPLATES)


def test_new_wording_is_far_and_a_new_name_is_near(encoder):
    lines = [
        "Jun 1 10:00 gate[1]: accepted password for ann from 10.0.0.1 port 22",
        "Oct 9 23:59 gate[77]: accepted password for bartholomew from 10.9.9.9 port 4",
        "Jun 1 10:00 gate[1]: accepted token for ann from 10.0.0.1 port 22",
    ]
    known, renamed, reworded = encoder.transform({"line": lines})
    assert np.linalg.norm(known - renamed) < 0.1 * np.linalg.norm(known - reworded)


def test_distances_match_those_of_the_sets_of_words(encoder):
    rng = np.random.default_rng(0)
    pairs = [(names(rng, 5), names(rng, 5), names(rng, 5)) for _ in range(200)]
    first = encoder.transform({"line": [" ".join(shared + own) for shared, own, _ in pairs]})
    second = encoder.transform({"line": [" ".join(shared + own) for shared, _, own in pairs]})
    cosine = (5 + 4 * lexicon.PAIR_WEIGHT + lexicon.DETAIL_WEIGHT) / (
        10 + 9 * lexicon.PAIR_WEIGHT + lexicon.DETAIL_WEIGHT
    )
    assert_allclose((first * second).sum() / (first * first).sum(), cosine, atol=0.02)


@pytest.mark.parametrize(
    "pair",
    [
        ("primary follows replica", "replica follows primary"),
        ("limit > 5", "limit < 5"),
        ("trace " * 500 + "timeout", "trace " * 500 + "refused"),
    ],
    ids=["order", "punctuation", "late word"],
)
def test_lines_that_differ_beyond_parameters_are_two_points(encoder, pair):
    assert len(encoder.distinct_rows({"line": list(pair)})[0]) == 2


def test_many_paths_do_not_make_many_points(monkeypatch):
    monkeypatch.setattr(lexicon, "MOST_VARIED_LINES", 20)
    encoder = Encoder().fit(TABLE)
    _, point_of, counts = encoder.distinct_rows(TABLE)
    assert len(counts) <= len(TEMPLATES) + 20
    assert len(set(zip(point_of, KINDS, strict=True))) == len(counts)


def test_remembered_keys_change_nothing(encoder, monkeypatch):
    monkeypatch.setattr(message, "REMEMBERED_ROWS", len(TABLE))
    remembering = Encoder().fit(TABLE)
    for table in (TABLE, TABLE.reverse()):
        assert_array_equal(remembering.transform(table), encoder.transform(table))
        assert_array_equal(remembering.distinct_rows(table)[1], encoder.distinct_rows(table)[1])


ODD_CELLS = [None, "", " ", "N/A", "!!!", "💥🔥", "ошибка 磁盘 خطأ", "\x00\x01\ufffd\x7f", "İß", "ab 1 " * 2000]


@settings(derandomize=True, deadline=None, max_examples=15, database=None)
@given(st.lists(st.text() | st.sampled_from([*ODD_CELLS, *TABLE["line"][:9]]), min_size=1, max_size=8))
def test_a_line_is_encoded_alike_in_any_batch(encoder, cells):
    table = pl.DataFrame({"line": [*cells, *TABLE["line"][:5]]})
    matrix = encoder.transform(table)
    assert np.isfinite(matrix).all()
    assert_array_equal(encoder.transform(table[:1]), matrix[:1])
    assert_array_equal(encoder.transform(table.reverse())[::-1], matrix)


def test_odd_cells_and_a_huge_one_can_be_fitted():
    table = pl.DataFrame({"line": [*TABLE["line"], *ODD_CELLS, "dump of the heap 0x1f " * 50_000]})
    encoder = Encoder().fit(table)
    assert encoder.columns_[0].role == "message"
    assert encoder.columns_[0].n_gaps == 4
    assert np.isfinite(encoder.transform(table)).all()


def test_the_stored_state_has_no_word_and_ignores_the_order_of_rows(encoder):
    stored = json.dumps(encoder.to_dict())
    words = {word for line in TABLE["line"] for word in line.split() if len(word) > 6}
    assert not [word for word in words if word in stored]
    assert Encoder().fit(TABLE.reverse()).columns_ == encoder.columns_
    assert_array_equal(Encoder.from_dict(json.loads(stored)).transform(TABLE), encoder.transform(TABLE))


@pytest.mark.parametrize("damage", [{"counts": []}, {"n_rows": 0}, {"slot_sizes": [0]}, {"kept_variants": [-1]}])
def test_damage_is_refused(encoder, damage):
    stored = encoder.to_dict()
    stored["columns"][0] |= damage
    with pytest.raises(InputError):
        Encoder.from_dict(stored)


def test_the_detector_knows_old_kinds_flags_new_ones_and_names_their_words():
    table, kinds = log(sizes=[300, 250, 150, 100, 60, 30])
    detector = RareDetector(normal="fine").fit(table, np.where(kinds == 5, "break-in", "fine"))
    later, kinds = log(seed=1, sizes=[20] * 10)
    found = detector.assess(later)
    is_old = kinds <= 5
    assert_array_equal(found["alert"].filter(is_old), kinds[is_old] == 5)
    assert_array_equal(found["unknown"], ~is_old)
    assert found["reason"].filter(kinds == 5).eq('line has "failed"').all()
    assert found["reason"].filter(kinds == 7).str.contains('the new words "checksum", "mismatch"').all()


def test_one_template_whose_parameter_recurs_is_a_category():
    statuses = [f"the server answered with status {200 + 10 * (row % 12)}" for row in range(240)]
    assert [column.role for column in Encoder().fit({"answer": statuses}).columns_] == ["category"]
