"""Discovery on tables with machine text, and what it says about a line."""

import numpy as np
import polars as pl
import pytest
from generated_logs import SIZES, TEMPLATES, log

from rarefind import Discovery
from rarefind.discovery.terms import key_terms, suggested_name

TABLE, KINDS = log()


def labels_to_see_all(table, classes):
    discovery = Discovery(table)
    while len(set(discovery.labels.values())) < len(set(classes)):
        row = discovery.ask()[0]
        discovery.tell(row, int(classes[row]))
    return len(discovery.labels)


def with_noise(table):
    return table.hstack(pl.from_numpy(np.random.default_rng(0).normal(size=(len(table), 10))))


def first_of(kind):
    return int(np.flatnonzero(kind == KINDS)[0])


@pytest.fixture(scope="module")
def discovery():
    return Discovery(TABLE)


def test_each_question_shows_a_new_template():
    assert labels_to_see_all(TABLE, KINDS) == len(TEMPLATES)


def test_noise_beside_the_text_costs_little():
    assert labels_to_see_all(with_noise(TABLE), KINDS) <= 1.3 * len(TEMPLATES)


def test_numbers_are_still_searched_beside_an_irrelevant_text():
    values = np.random.default_rng(1).normal(size=(len(TABLE), 6))
    classes = np.zeros(len(TABLE), int)
    for rare in range(1, 7):
        values[3 * rare : 3 * rare + 3, rare - 1] += 12
        classes[3 * rare : 3 * rare + 3] = rare
    numbers = pl.from_numpy(values)
    assert labels_to_see_all(numbers.hstack(TABLE), classes) <= 1.3 * labels_to_see_all(numbers, classes)


def test_questions_depend_on_the_answers_alone():
    table = with_noise(TABLE)
    discovery = Discovery(table)
    for _ in range(4):
        for row in discovery.ask(4):
            discovery.tell(row, int(KINDS[row]) % 3)
    discovery.undo()
    assert discovery.ask(5).tolist() == Discovery(table, labels=discovery.labels).ask(5).tolist()


def test_every_row_can_be_asked_once_and_a_label_stays_on_its_row():
    table = TABLE.head(60).with_columns(shift=pl.int_range(60) % 2 > 0)
    discovery = Discovery(table)
    assert sorted(discovery.ask(100)) == list(range(60))
    discovery.tell(0, "fine")
    assert discovery.labels == {0: "fine"}


def test_a_question_says_how_many_share_its_template_and_what_varies(discovery):
    row = first_of(5)
    explanation = discovery.explain(row)
    [text] = explanation.texts
    line = TABLE["line"][row]
    assert text.template.n_rows == SIZES[5]
    assert text.template.text.endswith("gate[<*>]: failed password for <*> from <*> port <*>")
    assert [line[slot.start : slot.end] for slot in text.template.slots[-3:]] == line.split()[-5::2]
    assert all(len(slot.examples) == 3 for slot in text.template.slots[-3:])
    assert f"one of {SIZES[5]} lines with the template" in explanation.reason
    assert "the only line with its template" in discovery.explain(first_of(9)).reason


def test_words_tell_of_a_row_and_of_a_class():
    labels = {first_of(0): "login", first_of(1): "traffic", first_of(7): "corruption"}
    discovery = Discovery(TABLE, labels=labels)
    row = first_of(5)
    [term] = discovery.explain(row).texts[0].terms
    assert TABLE["line"][row][term.start : term.end] == "failed"
    assert suggested_name(discovery.pool, first_of(9), labels) == "memory killed process"
    terms = key_terms(discovery.pool, labels)
    assert terms["corruption"][:2] == ["checksum", "mismatch"]
    assert "gate" not in terms["login"]


def test_a_table_without_text_has_no_words():
    discovery = Discovery({"size": [1.0, 2.0, 9.0]}, labels={0: "small"})
    assert discovery.explain(2).texts == ()
    assert key_terms(discovery.pool, discovery.labels) == {"small": []}
    assert suggested_name(discovery.pool, 2, discovery.labels) is None
