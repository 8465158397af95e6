"""Keep matrix products on one thread."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController


@cache  # finding the loaded libraries takes milliseconds
def _controller(has_scipy: bool) -> ThreadpoolController:
    """It sees only the libraries that are loaded already, and SciPy has a BLAS of its own."""
    return ThreadpoolController()


@contextmanager
def serial_blas() -> Iterator[None]:
    """BLAS's own threads slow small products down, and their number changes the rounding.

    Import what you need of SciPy before the block.
    """
    # Some OpenBLAS kernels raise the invalid flag from unused vector lanes, with finite inputs and results.
    with _controller("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas"), np.errstate(invalid="ignore"):
        yield
