"""Text that a program wrote: log lines, error messages, commands, URLs and user agents.

A line is read as its weighted terms, at length 1, under a random projection with signs (Achlioptas, 2003). The signs
are the bits of each term's digest, so a word that was never seen has its own direction too. The work is done once for
each distinct masked line.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rarefind.compute.blocks import map_blocks
from rarefind.encoding.candidates import MIN_ROWS, Candidate
from rarefind.encoding.digests import FLOAT_BITS, cut, digests_of, look_up
from rarefind.encoding.kinds.category import MAX_READABLE
from rarefind.encoding.kinds.parameters import Parameters
from rarefind.encoding.kinds.protocol import TEXT_WEIGHT, Column, Feature, Part, block_parts
from rarefind.encoding.lexicon import DIGEST_BITS, STATE_WEIGHT, Lexicon, Terms, Weighed, joined
from rarefind.encoding.masking import distinct_texts, masked, tokens_of
from rarefind.encoding.terms import contrast_in_words
from rarefind.frames.gaps import GAP_WORDS, blanked
from rarefind.frames.name_patterns import CODE_NAME
from rarefind.frames.text import as_text
from rarefind.wording import counted

WIDTH = 64  # the bits of a digest; half as many cost up to 8% more labels on the design logs
LEARNED_LINES = 20_000  # distinct ones; a template that is not among them is still new wording
BLOCK_LINES = 20_000  # a fraction of a second
REMEMBERED_ROWS = 300_000  # more than a detector trains on, so that none holds the keys of its rows
RECENT_LINES = 2000  # whose readings are kept when rows come one at a time; about 5 MB

JUDGED_VALUES = 2000  # enough to tell messages from names and from prose
FEWEST_MESSAGES = 8  # fewer fixed sentences are the answers on a form
SENTENCE_WORDS = 3.5  # on average; names of places and products have fewer
MACHINE_SHARE = 0.2  # of the chunks between spaces have a digit or a symbol; in prose, a few in a hundred do
REPEATS = 4  # rows for each template, on average; what people write freely hardly recurs
MOST_SENTENCES = 500  # more that recur without any parameter are a corpus of prose with copies in it

_MACHINE_CHUNK = r"\S*[0=_/\\\[\]{}<>|]\S*"
_PATH = r"^\S*/\S*\pL|^\S+/0"


@dataclass
class Message(Column, Lexicon):
    roles = ("message",)

    def __post_init__(self) -> None:
        self._last_keys: tuple[pl.Series, pl.Series] | None = None  # no fields, so neither is stored
        self._recent: dict[int, list[float]] = {}

    @property
    def is_text(self) -> bool:
        return True

    @classmethod
    def recognize(cls, candidate: Candidate) -> Column | None:
        if not candidate.is_text or CODE_NAME.search(candidate.name):
            return None
        values = candidate.sample_counts
        if len(values) > JUDGED_VALUES:
            values = values[np.argsort(digests_of(values["plain"]))[:JUDGED_VALUES]]
        if len(values) < FEWEST_MESSAGES or not _are_messages(values["value"], values["count"].to_numpy()):
            return None
        column, n_templates = cls._fitted(candidate.name, candidate.sample)
        if n_templates == 1 and len(candidate.sample) < len(candidate.written):
            column, n_templates = cls._fitted(candidate.name, candidate.written)
        if n_templates > 1 or column.key(candidate.sample).drop_nulls().n_unique() > 1:
            return column
        if np.median(values["count"].to_numpy()) > 1:
            return None  # its parameter recurs, as in "status 500" or "Store 12", and makes a category
        if values["plain"].str.contains(" ", literal=True).any():
            return Parameters.of(candidate)
        return None  # numbered files or links, which name their rows

    @classmethod
    def _fitted(cls, name: str, cells: pl.Series) -> tuple["Message", int]:
        """The column, and the number of templates in the lines that it learned from."""
        lines = _masked_lines(cells).drop_nulls().rename("line").value_counts()
        lines = lines[np.argsort(digests_of(lines["line"]))[:LEARNED_LINES]]  # whatever the order of the rows
        tokens = tokens_of(lines["line"])
        column = cls(name, "message", "")
        column.learn(tokens, lines["count"].to_numpy().astype(np.int64))
        n_templates = len(np.unique(column.weigh(tokens).templates()))
        column.reason = f"machine text, with about {counted(n_templates, 'template')}"
        return column, n_templates

    def parts(self) -> list[Part]:
        return block_parts("message", WIDTH, TEXT_WEIGHT)

    def read(self, cells: pl.Series) -> list[pl.Series]:
        return [pl.Series(entries) for entries in self._matrix(cells)]

    def _matrix(self, cells: pl.Series) -> np.ndarray:
        """A row for each part."""
        if (keys := self._remembered_keys(cells)) is not None:
            _, first, same = np.unique(keys.to_numpy(), return_index=True, return_inverse=True)
            vectors, which = self._over_lines(cells.gather(first), _vectors)
            which = which[same]
        else:
            vectors, which = self._over_lines(cells, _vectors)
        with_gap = np.vstack([vectors, np.full(WIDTH, np.nan, np.float32)])
        return np.ascontiguousarray(with_gap.T).take(which, axis=1)

    def read_cell(self, cell: Any) -> list[float] | None:
        """Reading one line takes milliseconds, but a stream's masked lines soon repeat."""
        if not isinstance(cell, str):
            return None
        cells = pl.Series([cell])
        digest = hash(masked(cells)[0])  # a pickled detector is to hold no line
        readings = self._recent.get(digest)
        if readings is None:
            readings = self._matrix(cells)[:, 0].tolist()
            if len(self._recent) >= RECENT_LINES:
                self._recent.clear()
            self._recent[digest] = readings
        return readings

    def key(self, cells: pl.Series) -> pl.Series:
        keys = self._remembered_keys(cells)
        if keys is None:
            keys = _as_numbers(*self._over_lines(cells, Weighed.keys))
            if len(cells) >= REMEMBERED_ROWS:
                self._last_keys = (as_text(cells).hash(), keys)
        return keys

    def _remembered_keys(self, cells: pl.Series) -> pl.Series | None:
        """Discovery fits, groups and encodes one long column, and a pass over it is most of the time to start."""
        if self._last_keys is None:
            return None
        hashes, keys = self._last_keys
        return keys if len(cells) == len(hashes) and as_text(cells).hash().equals(hashes) else None

    def templates(self, cells: pl.Series) -> pl.Series:
        """A number for each cell, equal for those that differ only in parameters; null at a gap."""
        return _as_numbers(*self._over_lines(cells, Weighed.templates))

    def _over_lines(self, cells: pl.Series, function: Callable[[Weighed], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The function's result for each distinct masked line, and each cell's position in it: -1 for a gap."""
        lines = _masked_lines(cells)
        distinct, positions = distinct_texts(lines.drop_nulls())
        which = np.full(len(cells), -1)
        which[lines.is_not_null().to_numpy()] = positions

        def on_block(start: int, stop: int) -> np.ndarray:
            return function(self.weigh(tokens_of(distinct[start:stop])))

        blocks = map_blocks(on_block, n_items=max(len(distinct), 1), block_size=BLOCK_LINES, local=True)
        return np.concatenate([result for _, result in blocks]), which

    def words(self, cells: pl.Series) -> pl.Series:
        distinct, which = distinct_texts(_masked_lines(cells).fill_null(""))
        tokens = tokens_of(distinct)
        is_named = self.weigh(tokens).word_weights >= STATE_WEIGHT
        words = tokens.words
        found = pl.DataFrame({"line": words.lines[is_named], "word": words.text.gather(words.which[is_named])})
        lists = found.group_by("line", maintain_order=True).agg("word")
        return pl.DataFrame({"line": which}).join(lists, on="line", how="left", maintain_order="left")["word"]

    def word_shares(self, words: pl.Series) -> np.ndarray:
        known = pl.Series(self.wording + self.fillers, dtype=pl.Int64)
        positions = look_up(words, known, DIGEST_BITS).fill_null(-1).to_numpy()
        return np.array([*self.counts, 0])[positions] / self.n_rows

    def contrast(self, feature: Feature, own: pl.Series, rest: pl.Series) -> tuple[str, str]:
        return contrast_in_words(self, own, rest)

    def needs_no_check(self, cells: list[Any]) -> bool:
        """Only an empty column is a finding."""
        return any(isinstance(cell, str) and cell.strip().lower() not in GAP_WORDS for cell in cells)

    def validate(self) -> None:
        self.validate_lexicon()


def _are_messages(values: pl.Series, counts: np.ndarray) -> bool:
    """Whether these distinct values, with their numbers of rows, are wording around parameters or are repeated."""
    lines = masked(values.str.strip_chars()).unique()
    is_mostly_single = np.count_nonzero(counts == 1) > len(values) / 2
    is_many = len(values) > MAX_READABLE or (is_mostly_single and len(values) >= MIN_ROWS)
    n_words = lines.str.count_matches(r"\p{Han}|[\pL\pM--\p{Han}]{2,}").to_numpy().mean()
    if lines.str.contains(_PATH).to_numpy().mean() > 0.5:
        return bool(is_many and n_words >= 2)
    n_chunks = lines.str.count_matches(r"\p{Han}|[\S--\p{Han}]+").to_numpy()
    if np.mean(n_chunks > 1) <= 0.5:
        return False
    if is_mostly_single and len(lines) <= len(values) / 2:  # they differ in their numbers
        return n_words >= 2
    if n_words < SENTENCE_WORDS:
        return False
    if not is_many and not is_mostly_single and len(lines) < len(values):  # a few values that their numbers tell apart
        return False
    if lines.str.count_matches(_MACHINE_CHUNK).to_numpy().sum() >= MACHINE_SHARE * n_chunks.sum():
        return True
    n_templates = Message._fitted("", values)[1]
    return n_templates <= min(counts.sum() / REPEATS, MOST_SENTENCES)


def _masked_lines(cells: pl.Series) -> pl.Series:
    text = as_text(cells)

    def on_block(start: int, stop: int) -> pl.Series:
        return masked(blanked(text[start:stop], GAP_WORDS))

    blocks = map_blocks(on_block, n_items=max(len(text), 1), block_size=BLOCK_LINES, local=True)
    return pl.concat([lines for _, lines in blocks])


def _as_numbers(digests: np.ndarray, which: np.ndarray) -> pl.Series:
    exact = cut(digests, FLOAT_BITS).astype(np.float64)
    return pl.Series(np.append(exact, np.nan)[which], nan_to_null=True)


def _vectors(weighed: Weighed) -> np.ndarray:
    """Each line's projection. It is worked out once for all the lines with the same terms."""
    _, first, which = np.unique(weighed.keys(), return_index=True, return_inverse=True)
    terms = joined(weighed.wording, weighed.variants)
    is_first = first[which[terms.lines]] == terms.lines
    terms = Terms(which[terms.lines[is_first]], terms.digests[is_first], terms.weights[is_first])
    return _projected(terms, len(first))[which]


def _projected(terms: Terms, n_lines: int) -> np.ndarray:
    from scipy.sparse import csr_array  # here, so that commands which only name the kinds do not load it

    order = np.lexsort((terms.weights, terms.digests, terms.lines))  # so that sums round alike in any batch
    lines, digests, weights = (values[order] for values in terms)
    is_last = np.ones(len(lines), bool)  # a repeated term counts once, at its greatest weight
    is_last[:-1] = (lines[1:] != lines[:-1]) | (digests[1:] != digests[:-1])
    lines = lines[is_last]
    weights = weights[is_last]
    distinct, which = np.unique(digests[is_last], return_inverse=True)
    bits = np.unpackbits(distinct.astype("<u8").view(np.uint8)).reshape(-1, WIDTH)
    lengths = np.sqrt(weights / (WIDTH * np.bincount(lines, weights)[lines])).astype(np.float32)
    return csr_array((lengths, (lines, which)), shape=(n_lines, len(distinct))) @ (np.float32(2) * bits - 1)
