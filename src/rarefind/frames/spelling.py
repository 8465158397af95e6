"""Moved to `formats` and `gaps`."""

from rarefind.frames.formats import UNKNOWN, AmbiguousCell, place
from rarefind.frames.formats import Format as Spelling
from rarefind.frames.gaps import GAP_WORDS, NO_VALUE_WORDS, SPACES, blanked

__all__ = ["GAP_WORDS", "NO_VALUE_WORDS", "SPACES", "UNKNOWN", "AmbiguousCell", "Spelling", "blanked", "place"]
