"""The former home of these names."""

from rarefind.encoding.kinds.parsed import Parsed
from rarefind.encoding.kinds.protocol import Column

__all__ = ["Column", "Parsed"]
