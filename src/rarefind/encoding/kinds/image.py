"""Paths or addresses of image files. They are left out, since a folder's name often gives the class away.

The cells' text alone decides, so a table has the same features on a machine that lacks the files.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from rarefind.encoding.candidates import Candidate
from rarefind.encoding.kinds.identifier import Identifier
from rarefind.encoding.kinds.presence import Presence
from rarefind.encoding.kinds.protocol import Column
from rarefind.frames.text import as_text, folded

SUFFIX = r"(?i)\.(a?png|jpe?g|jfif|gif|bmp|webp|tiff?|p[bgp]m|avif|hei[cf]|jp2|svg)(\?\S*)?$"  # an address may go on
# A line that only ends in a path has a space before that path, or after a colon or a clock.
SENTENCE = r"\s([/\\]|\w+:[/\\])|:\s|:\d\d\S*\s"
JUDGED_CELLS = 200  # drawn at random; they tell the share of paths to within a few percent
LEAST_SHARE = 0.9  # of the filled cells, which leaves room for a few videos and notes


@dataclass
class ImagePath(Column):
    roles = ("image",)

    is_id: bool = False

    @property
    def names_rows(self) -> bool:
        return self.is_id

    @classmethod
    def recognize(cls, candidate: Candidate) -> Column | None:
        if not holds_image_paths(candidate.values):
            return None
        is_id = Identifier.recognize(candidate) is not None
        return Presence.instead_of(cls(candidate.name, "image", "paths of image files", is_id), candidate.written)


def holds_image_paths(cells: pl.Series) -> bool:
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return False
    if cells.null_count() > len(cells) / 2:  # or the sample could miss the filled cells
        cells = cells.drop_nulls()
    if len(cells) > JUDGED_CELLS:
        cells = cells.gather(np.random.default_rng(0).integers(len(cells), size=JUDGED_CELLS))
    sample = as_text(cells).str.strip_chars()
    is_path = sample.str.contains(SUFFIX)
    if not is_path.any():
        return False
    n_paths = (is_path & ~sample.str.contains(SENTENCE)).sum()
    return n_paths >= LEAST_SHARE * folded(sample).count()
