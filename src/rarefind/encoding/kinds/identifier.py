"""Values that name rows. They are left out, since they say nothing about any other row."""

from dataclasses import dataclass

from rarefind.encoding.candidates import MIN_ROWS, NEARLY_ALL, Candidate
from rarefind.encoding.kinds.protocol import Column
from rarefind.frames.names import CODE_NAME, SERIAL_NAME


@dataclass
class Identifier(Column):
    roles = ("id",)

    @property
    def names_rows(self) -> bool:
        return True

    @classmethod
    def recognize(cls, candidate: Candidate) -> Column | None:
        name = candidate.name
        if candidate.is_text:
            counts = candidate.sample_counts
            if counts["count"].sum() > len(counts):  # a sample without a repeat settles it
                counts = candidate.counts
            if _are_distinct(name, n_values=len(counts), n_filled=int(counts["count"].sum())):
                return cls(name, "id", "a different value in nearly every row")
        elif candidate.is_whole and (CODE_NAME.search(name) or SERIAL_NAME.search(name)):
            filled = candidate.values.drop_nulls()
            if _are_distinct(name, n_values=filled.n_unique(), n_filled=len(filled)):
                return cls(name, "id", "named like an id, with a different value in each row")
        return None


def _are_distinct(name: str, *, n_values: int, n_filled: int) -> bool:
    least_rows = 1 if CODE_NAME.search(name) else MIN_ROWS
    return n_filled >= least_rows and n_values >= NEARLY_ALL * n_filled
