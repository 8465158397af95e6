"""Keep matrix products on one thread."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController


@cache  # finding the loaded libraries takes milliseconds
def _controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, and a controller sees only those already loaded

    return ThreadpoolController()


@contextmanager
def serial_blas() -> Iterator[None]:
    """BLAS's own threads slow small products down, and their number changes the rounding."""
    # Some OpenBLAS kernels raise the invalid flag from unused vector lanes, with finite inputs and results.
    with _controller().limit(limits=1, user_api="blas"), np.errstate(invalid="ignore"):
        yield
