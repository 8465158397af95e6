"""Moved to `gaps`."""

from rarefind.frames.gaps import GAP_WORDS

__all__ = ["GAP_WORDS"]
