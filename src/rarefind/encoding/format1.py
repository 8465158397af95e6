"""Encoders of format 1, restated in the present format so that they give the same features.

Such a column is marked `format1` when it is saved again, and is then loaded as one of the kinds here. They read cells
as release 0.1.0 did, also where today's reader gives those cells another type.
"""

import datetime as dt
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from rarefind.encoding.digests import LEAST_BITS, look_up, short_digests, validate_digests
from rarefind.encoding.kinds.category import MAX_ONE_HOT, MOST_FREQUENT, Category, shapes_of
from rarefind.encoding.kinds.date import Date
from rarefind.encoding.kinds.protocol import FINGERPRINT, Column, Part
from rarefind.encoding.synonyms import choose_rule, respelled
from rarefind.frames.formats import Format
from rarefind.frames.parsing import type_column
from rarefind.frames.text import as_text, folded

UNKNOWN_GAP_SHARE = 0.5  # format 1 says only that a column had gaps

_FORMAT_FIELDS = ("decimal", "date_order", "unit")


@dataclass
class Format1Category(Category):
    """It has no fingerprint, and its values stay readable."""

    format1: bool = True

    def parts(self) -> list[Part]:
        return [part for part in super().parts() if part not in FINGERPRINT]

    def _positions(self, cells: pl.Series) -> np.ndarray:
        if cells.dtype in (pl.Date, pl.Datetime):
            cells = self._as_values(cells)
        return super()._positions(cells)

    def _as_values(self, moments: pl.Series) -> pl.Series:
        """Dates among which one word recurred, such as "Pending", were a category. The word is now a gap."""
        values = pl.Series(self.name, self.values)
        known = pl.DataFrame({"value": values, "moment": type_column(values, Format("date")).values})
        words = known.filter(pl.col("moment").is_null())["value"]
        known = known.drop_nulls().unique("moment", keep="first")
        moments = moments.cast(pl.Datetime("us"))
        text = moments.replace_strict(known["moment"], known["value"], default=moments.cast(pl.String))
        return text.fill_null(words[0]) if len(words) == 1 else text


@dataclass
class Format1Text(Column):
    """A text's length, its shares of digits and of symbols, and how common its words are.

    `digests` and `counts` are those of the common words. It may be given numbers in round brackets, which are now
    read as lists.
    """

    digests: list[int] = field(default_factory=list)
    digest_bits: int = LEAST_BITS
    counts: list[int] = field(default_factory=list)
    format1: bool = True

    def parts(self) -> list[Part]:
        return [Part("text", name) for name in ("length", "digits", "symbols", "word frequency")]

    def read(self, cells: pl.Series) -> list[pl.Series]:
        if isinstance(cells.dtype, pl.List | pl.Array) and cells.dtype.inner.is_numeric():
            cells = "(" + cells.cast(pl.List(pl.String)).list.join(", ") + ")"
        text = folded(as_text(cells))
        length = text.str.len_chars()
        return [
            length.log(2),
            text.str.count_matches(r"\d") / length,
            text.str.count_matches(r"[^\w ]") / length,
            pl.Series(self._word_frequency(text)).set(text.is_null(), None),
        ]

    @cached_property
    def _known(self) -> pl.Series:
        return pl.Series(self.digests, dtype=pl.Int64)

    @cached_property
    def _log_counts(self) -> np.ndarray:
        """Of each common word, and then of any other."""
        return np.log2([*self.counts, 1])

    def _word_frequency(self, text: pl.Series) -> np.ndarray:
        """The mean logarithm of the counts of each text's words."""
        words = text.str.extract_all(r"\p{L}+")
        n_words = words.list.len().fill_null(0).to_numpy()
        positions = look_up(words.explode().drop_nulls(), self._known, self.digest_bits).fill_null(-1).to_numpy()
        totals = np.bincount(np.repeat(np.arange(len(text)), n_words), self._log_counts[positions], len(text))
        return totals / np.maximum(n_words, 1)

    def validate(self) -> None:
        validate_digests(self.digests, self.digest_bits, self.counts)


@dataclass
class Format1Date(Date):
    """It may be given a workbook's elapsed times, which were read as moments from the spreadsheet's first day."""

    def typed(self, cells: pl.Series) -> pl.Series:
        if cells.dtype == pl.Duration:
            has_leap_day = pl.first() >= dt.timedelta(days=60)  # spreadsheets count 29 February 1900
            start = pl.when(has_leap_day).then(dt.datetime(1899, 12, 30)).otherwise(dt.datetime(1899, 12, 31))
            cells = cells.to_frame().select(start + pl.first()).to_series()
        return super().typed(cells)


FORMAT_1_KINDS: dict[str, type[Column]] = {"category": Format1Category, "text": Format1Text, "date": Format1Date}


def from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    columns = [_column(dict(fields)) for fields in stored["columns"]]
    used = [fields for fields in columns if fields["role"] not in ("id", "counter", "constant", "ignored")]
    for group in stored["gaps"]:
        for position in group:
            used[position]["gap_share"] = UNKNOWN_GAP_SHARE
    return stored | {"columns": columns, "order": None}


def _column(fields: dict[str, Any]) -> dict[str, Any]:
    role = fields["role"]
    if role in FORMAT_1_KINDS or "decimal" in fields:
        fields["format1"] = True
    if "decimal" in fields:
        fields["written_as"] = {name: fields.pop(name) for name in _FORMAT_FIELDS}
    if role == "text":
        fields["digests"], fields["digest_bits"] = short_digests(pl.Series(fields.pop("values"), dtype=pl.String))
    if role == "category":
        plain = folded(pl.Series(fields["values"], dtype=pl.String))
        rule = choose_rule(plain)
        if respelled(plain, rule).n_unique() == len(plain):  # values that were apart stay apart
            fields["synonyms"] = rule
            plain = respelled(plain, rule)
        fields["digests"], fields["digest_bits"] = short_digests(plain)
        fields["n_indicators"] = len(plain) if len(plain) <= MAX_ONE_HOT else MOST_FREQUENT
        fields["shapes"] = shapes_of(plain)
    return fields
