"""Moved to `formats` and `gaps`."""

from rarefind.frames.formats import AmbiguousCell
from rarefind.frames.formats import Format as Spelling
from rarefind.frames.gaps import GAP_WORDS

__all__ = ["GAP_WORDS", "AmbiguousCell", "Spelling"]
