"""A row's texts in words: the terms that tell of it, a log line's template, and each class's key terms."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np

from rarefind.discovery.pool import Pool
from rarefind.encoding.kinds.message import Message
from rarefind.encoding.kinds.protocol import Column
from rarefind.encoding.terms import Term, key_words, located, telling_words, word_table
from rarefind.frames.text import as_text
from rarefind.learning.labels import Label
from rarefind.wording import shortened

WILDCARD = "<*>"  # as log parsers write it
COMPARED_LINES = 30  # of a template, to see what varies
COMPARED_CHARACTERS = 1000  # of each; the comparison takes up to the square of this
COMPARED_ANSWERS = 1000  # the latest, which a row's words are held against
N_EXAMPLES = 3
EXAMPLE_CHARACTERS = 40
N_KEY_TERMS = 5
NAME_WORDS = 3
NAME_CHARACTERS = 40

_TOKEN = re.compile(r"/?\w+(?:[-./:@]+\w+)*|\S")


class Slot(NamedTuple):
    """A part of a cell, in characters, and what other lines of its template have there."""

    start: int
    end: int
    examples: list[str]


class Template(NamedTuple):
    """`text` is the cell with "<*>" for each of its `slots`. `n_rows` have this template, the row itself included."""

    text: str
    n_rows: int
    slots: list[Slot]


class TextFinding(NamedTuple):
    """The words that set a text apart from the labelled ones and, for machine text, its template."""

    column: str
    terms: list[Term]
    template: Template | None


def text_findings(pool: Pool, row: int, labels: Mapping[int, Label]) -> tuple[TextFinding, ...]:
    """One for each column with words in which the row has a text."""
    answered = np.array([other for other in labels if other != row][-COMPARED_ANSWERS:], np.intp)
    findings = []
    for column in pool.text_columns:
        cells = pool.frame[column.name]
        cell = cells.slice(row, 1)
        words = telling_words(column, cell, cells.gather(answered))
        if words is not None and not cell.has_nulls():
            findings.append(TextFinding(column.name, located(words, cell), _template(pool, column, row)))
    return tuple(findings)


def suggested_name(pool: Pool, row: int, labels: Mapping[int, Label]) -> str | None:
    """A name for a new class of this row, from its telling words; None if it has no text."""
    for finding in text_findings(pool, row, labels):
        if finding.terms:
            longest = sorted(finding.terms, key=lambda term: -len(term.text))[:NAME_WORDS]
            name = " ".join(term.text.lower() for term in finding.terms if term in longest)
            return name[:NAME_CHARACTERS].strip()
    return None


def key_terms(pool: Pool, labels: Mapping[int, Label]) -> dict[Label, list[str]]:
    """For each class, the few words that its labelled rows have and the others lack, the best first."""
    terms: dict[Label, list[str]] = {label: [] for label in labels.values()}
    code_of = {label: code for code, label in enumerate(terms)}
    codes = np.array([code_of[label] for label in labels.values()])
    rows = np.array(list(labels), np.intp)
    table = word_table(*((column, pool.frame[column.name].gather(rows)) for column in pool.text_columns))
    if table is not None:
        for label, code in code_of.items():
            terms[label] = key_words(table, codes == code)["word"].head(N_KEY_TERMS).to_list()
    return terms


def _template(pool: Pool, column: Column, row: int) -> Template | None:
    if not isinstance(column, Message):
        return None
    templates = pool.templates(column)
    own = templates[pool.point_of[row]]
    if np.isnan(own):  # a word for a gap
        return None
    is_fellow = templates == own
    rows = np.flatnonzero(is_fellow[pool.point_of])
    spread = rows[np.linspace(0, len(rows) - 1, min(len(rows), COMPARED_LINES)).astype(np.intp)]
    line, *others = as_text(pool.frame[column.name].gather(np.append(row, spread)))
    slots = _slots(line[:COMPARED_CHARACTERS], [other[:COMPARED_CHARACTERS] for other in others])
    text = shortened(line, COMPARED_CHARACTERS)
    for slot in reversed(slots):
        text = text[: slot.start] + WILDCARD + text[slot.end :]
    return Template(text, int(pool.counts[is_fellow].sum()), slots)


def _slots(line: str, others: list[str]) -> list[Slot]:
    tokens = list(_TOKEN.finditer(line))
    words = [token[0] for token in tokens]
    examples = defaultdict(list)
    for other in others:
        for position, example in _differences(words, _TOKEN.findall(other)):
            examples[position].append(shortened(example, EXAMPLE_CHARACTERS))
    slots = []
    for position, found in sorted(examples.items()):
        distinct = [example for example in dict.fromkeys(found) if example]
        slots.append(Slot(*tokens[position].span(), distinct[:N_EXAMPLES]))
    return slots


def _differences(words: list[str], others: list[str]) -> Iterator[tuple[int, str]]:
    """The position of each word that the other line lacks, and what that has instead, if anything."""
    if len(words) == len(others):  # equal values in different places would mislead an alignment
        yield from ((position, other) for position, other in enumerate(others) if other != words[position])
        return
    for change, start, stop, other_start, other_stop in SequenceMatcher(None, words, others, False).get_opcodes():
        if change != "equal":
            instead = iter(others[other_start:other_stop])
            yield from ((position, next(instead, "")) for position in range(start, stop))
