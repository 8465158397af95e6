"""Group the equal rows of a matrix."""

from rarefind.kernels.duplicates import distinct_rows

__all__ = ["distinct_rows"]
