"""Explicit SIMD for kernels: 64 floats in one value, which LLVM splits into the processor's own vectors.

Lanes take `+`, `-` and `*`, with each other or with a number on the right. A mask is an int64 with a bit per lane.
Each operation exists twice: as LLVM code in `intrinsics`, and in NumPy in `emulation`, for ``NUMBA_DISABLE_JIT=1``.
"""

from typing import Any

import numba

from rarefind.kernels.simd import emulation, intrinsics
from rarefind.kernels.simd.layout import KEY_GROUP, WIDTH, aligned_empty

__all__ = [
    "KEY_GROUP",
    "WIDTH",
    "aligned_empty",
    "at_most",
    "clamp",
    "count_lanes",
    "dot",
    "exp2",
    "first_lanes",
    "float32_from_bits",
    "float_bits",
    "insert_sorted",
    "load",
    "log2_floor",
    "maximum",
    "minimum",
    "pop_lane",
    "replace_zeros",
    "smallest",
    "spread",
    "store",
    "tally",
    "total",
]

_operations: Any = emulation if numba.config.DISABLE_JIT else intrinsics  # type: ignore[attr-defined]

at_most = _operations.at_most
clamp = _operations.clamp
count_lanes = _operations.count_lanes
dot = _operations.dot
exp2 = _operations.exp2
first_lanes = _operations.first_lanes
float32_from_bits = _operations.float32_from_bits
float_bits = _operations.float_bits
insert_sorted = _operations.insert_sorted
load = _operations.load
log2_floor = _operations.log2_floor
maximum = _operations.maximum
minimum = _operations.minimum
pop_lane = _operations.pop_lane
replace_zeros = _operations.replace_zeros
smallest = _operations.smallest
spread = _operations.spread
store = _operations.store
tally = _operations.tally
total = _operations.total
