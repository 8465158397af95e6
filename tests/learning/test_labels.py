import numpy as np
import polars as pl
import pytest

from rarefind import InputError
from rarefind.learning.labels import ClassNames, as_label, read_labels


@pytest.mark.parametrize(
    "pair", [("01", "1"), ("1.0", "1"), ("Straße", "STRASSE"), ("Fraud", " fraud."), ("ａb", "AB")]
)
def test_two_spellings_are_one_class_under_the_first(pair):
    assert read_labels(pl.Series(pair))[0].to_list() == [pair[0]] * 2
    assert ClassNames(pair[:1]).add(pair[1]) == pair[0]


@pytest.mark.parametrize("pair", [("1", "10"), ("1.5", "15"), ("a b", "ab"), ("-1", "1")])
def test_different_names_stay_apart(pair):
    assert read_labels(pl.Series(pair))[0].to_list() == list(pair)


@pytest.mark.parametrize(
    ("cells", "known", "expected", "note"),
    [
        (["EU", "EU", "NA"], [], ["EU", "EU", "NA"], 'took "NA" for a class'),
        (["NA", "NA", "odd", " "], [], ["NA", "NA", "odd", None], 'took "NA" for a class'),
        (["NA", "NA", "odd"], [], [None, None, "odd"], 'took "NA" for no label'),
        (["NA", "na", "odd"], ["Na"], ["Na", "Na", "odd"], None),
    ],
)
def test_a_word_for_a_gap_is_a_class_unless_it_stands_in_for_empty_cells(cells, known, expected, note):
    labels, notes = read_labels(pl.Series(cells), known)
    assert labels.to_list() == expected
    assert [each.partition(";")[0] for each in notes] == ([note] if note else [])


def test_a_column_may_hold_names_too_long_to_type_but_not_too_many():
    assert read_labels(pl.Series(["x" * 500]))[0].to_list() == ["x" * 500]
    with pytest.raises(InputError, match="more than 1,000 classes"):
        read_labels(pl.Series(np.arange(1001)))


@pytest.mark.parametrize(
    ("value", "label"), [(b"odd", "odd"), (np.bytes_(b"odd"), "odd"), (np.True_, True), (np.float32(2), 2)]
)
def test_a_programs_label_becomes_a_plain_value(value, label):
    assert (type(as_label(value)), as_label(value)) == (type(label), label)
