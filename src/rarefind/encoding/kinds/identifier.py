"""Values that name rows. They are left out, since they say nothing about any other row."""

from dataclasses import dataclass

from rarefind.encoding.candidates import MIN_ROWS, NEARLY_ALL, Candidate, recurs
from rarefind.encoding.kinds.protocol import Column
from rarefind.frames.name_patterns import CODE_NAME, SERIAL_NAME


@dataclass
class Identifier(Column):
    roles = ("id",)

    @property
    def names_rows(self) -> bool:
        return True

    @classmethod
    def recognize(cls, candidate: Candidate) -> Column | None:
        name = candidate.name
        n_rows = len(candidate.values)
        if candidate.is_text:
            counts = candidate.sample_counts["count"]
            if counts.sum() == len(counts):  # a sample without a repeat settles it
                n_rows = len(candidate.sample)
            else:
                counts = candidate.counts["count"]
        elif candidate.is_code or (candidate.is_whole and SERIAL_NAME.search(name)):
            counts = candidate.filled.sort().rle().struct.field("len")
        else:
            return None
        n_filled = int(counts.sum())
        least_rows = 1 if CODE_NAME.search(name) else MIN_ROWS
        if n_filled < max(least_rows, n_rows / 2):  # a column that is mostly empty describes the rows that it fills
            return None
        if len(counts) < NEARLY_ALL * n_filled or recurs(counts.to_numpy().max(), n_filled):
            return None
        return cls(name, "id", "a different value in nearly every row")
