"""Class names: what can be one, and when two spellings name one class.

A label that a program passes is an exact value, as in scikit-learn. A name that a person types, or that stands in a
table's column, is compared by `name_key`.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from numbers import Integral, Real

import numpy as np
import polars as pl

from rarefind.errors import InputError
from rarefind.frames.gaps import GAP_WORDS
from rarefind.frames.text import as_text
from rarefind.limits import MAX_CLASSES

Label = str | int

UNLABELED = -1  # in place of a class's code
MAX_NAME_CHARACTERS = 200  # far more than fits on a button


def as_label(value: object) -> Label:
    """A plain string or integer. Whole floats count, since a column of integers with gaps arrives as floats."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str) and value.strip():
        return str(value)
    if isinstance(value, bool):
        return value
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real) and float(value).is_integer():
        return int(float(value))
    raise InputError(f"{value!r} cannot name a class; give a string that is not blank, or an integer")


def as_labels(given: object) -> list[Label]:
    """Of one label, or of any collection of them."""
    if isinstance(given, Iterable) and not isinstance(given, str | bytes):
        return [as_label(label) for label in given]
    return [as_label(given)]


def class_name(typed: str) -> str:
    """A name as it is stored: without stray spaces, and with its accents composed."""
    name = _tidied(checked_text(typed, "class name", MAX_NAME_CHARACTERS))
    if not name:
        raise InputError("a class name cannot be blank; type a name, or skip the row")
    return name


def _tidied(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def name_key(name: Label) -> str:
    """Equal for two spellings of one name. A phone adds a full stop, and a spreadsheet turns 01 into 1 or 1.0.

    Stored projects are replayed under this rule, so a change to it would merge or part their classes.

    Examples
    --------
    >>> {name_key(name) for name in ["Straße", "STRASSE", " strasse."]}
    {'strasse'}
    """
    plain = " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())
    plain = re.sub(r"(?<=\w)\.$", "", plain)
    return re.sub(r"^0*([0-9]+)(\.0)?$", r"\1", plain)


def checked_text(text: str, what: str, limit: int) -> str:
    """Typed text that can be stored. `what` names it in the error."""
    if len(text) > limit:
        raise InputError(
            f'the {what} "{text[:30]}…" has {len(text):,} characters and the limit is {limit:,}; shorten it'
        )
    if re.search("[\ud800-\udfff\0]", text):
        raise InputError(f"the {what} {text!a} holds bytes that are not text; set your terminal to UTF-8")
    return text


def check_class_count(n_classes: int) -> None:
    if n_classes > MAX_CLASSES:
        raise InputError(
            f"that makes more than {MAX_CLASSES:,} classes, which is the limit; "
            "check that the labels are classes and not ids or amounts, or merge some"
        )


class ClassNames:
    """The classes met so far, each under its first spelling."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._by_key = {name_key(name): name for name in known}

    def find(self, typed: str) -> str | None:
        return self._by_key.get(name_key(typed))

    def add(self, typed: str) -> str:
        """The class of this typed name, which is made if it is new."""
        return self.adopt(class_name(typed))

    def adopt(self, cell: str) -> str:
        """The same for a table's cell, which may be as long as a log's template."""
        name = _tidied(cell)
        if (known := self.find(name)) is not None:
            return known
        check_class_count(len(self._by_key) + 1)
        self._by_key[name_key(name)] = name
        return name


def word_for_no_label(counts: Mapping[str | None, int], known: Iterable[str] = ()) -> str | None:
    """The word, such as R's NA, that a column of labels has in place of empty cells, if it has one.

    `counts` has the cells of each class, and the empty ones under None. A word for a gap names a class like any other
    (NA is also sodium, and North America), unless it is the commonest cell of a column in which none is empty.
    """
    if not counts or counts.get(None):
        return None
    commonest = max(counts, key=counts.__getitem__)
    if commonest is None or name_key(commonest) not in GAP_WORDS:
        return None
    return commonest if ClassNames(known).find(commonest) is None else None


def spelled_labels(column: pl.Series, names: ClassNames) -> pl.Series:
    """Each cell as its class's name, and null for an empty cell. New classes are added to `names`."""
    cells = as_text(column)
    spellings = cells.drop_nulls().unique(maintain_order=True)
    classes = [names.adopt(spelling) if spelling.strip() else None for spelling in spellings]
    return cells.replace_strict(spellings, pl.Series(classes, dtype=pl.String), default=None)


def read_labels(column: pl.Series, known: Iterable[str] = ()) -> tuple[pl.Series, list[str]]:
    """A whole column of labels as class names, with null for no label; and notes on what was guessed."""
    known = list(known)
    labels = spelled_labels(column, ClassNames(known))
    counts = dict(labels.alias("label").value_counts().sort("label").rows())
    word = word_for_no_label(counts, known)
    if word is not None:
        labels = labels.replace(word, None)
    return labels, gap_word_notes(counts, word, known)


def gap_word_notes(names: Iterable[str | None], no_label: str | None, known: Iterable[str] = ()) -> list[str]:
    """Say what became of each of `names` that is a word for a gap. `no_label` is from `word_for_no_label`."""
    earlier = ClassNames(known)
    notes = []
    for name in names:
        if name is None or name_key(name) not in GAP_WORDS or earlier.find(name) is not None:
            continue
        if name == no_label:
            notes.append(f'took "{name}" for no label')
        else:
            notes.append(f'took "{name}" for a class; to give a row no label, leave its cell empty')
    return notes
