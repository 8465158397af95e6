"""The operations of `lanes` in NumPy. Kernels run on these under ``NUMBA_DISABLE_JIT=1``, and tests compare with them.

A mask is a Python integer in the range of an int64, so lane 63 is its sign.
"""

from typing import Any

import numpy as np

from rarefind.kernels.simd.layout import WIDTH

_ALL_LANES = 2**WIDTH - 1
_LAST_LANE = 2 ** (WIDTH - 1)


class EmulatedLanes:
    """64 floats. As in compiled code, the operand on the right takes their type."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values

    def __repr__(self) -> str:
        return f"Lanes({self.values})"

    def __add__(self, other: Any) -> "EmulatedLanes":
        return EmulatedLanes(self.values + self.operand(other))

    def __sub__(self, other: Any) -> "EmulatedLanes":
        return EmulatedLanes(self.values - self.operand(other))

    def __mul__(self, other: Any) -> "EmulatedLanes":
        return EmulatedLanes(self.values * self.operand(other))

    def operand(self, other: Any) -> Any:
        if isinstance(other, EmulatedLanes):
            return other.values
        return self.values.dtype.type(other)


def _signed(bits: int) -> int:
    if bits & _LAST_LANE:
        return bits - 2**WIDTH
    return bits


def _unsigned(mask: int) -> int:
    return int(mask) & _ALL_LANES


def load(array: np.ndarray, row: int) -> EmulatedLanes:
    return EmulatedLanes(array[row].copy())


def store(array: np.ndarray, row: int, lanes: EmulatedLanes) -> None:
    array[row] = lanes.values


def spread(number: float) -> EmulatedLanes:
    return EmulatedLanes(np.full(WIDTH, number))


def minimum(lanes: EmulatedLanes, upper: Any) -> EmulatedLanes:
    """A lane that is NaN becomes `upper`."""
    upper = lanes.operand(upper)
    return EmulatedLanes(np.where(lanes.values < upper, lanes.values, upper))


def maximum(lanes: EmulatedLanes, lower: Any) -> EmulatedLanes:
    """A lane that is NaN becomes `lower`."""
    lower = lanes.operand(lower)
    return EmulatedLanes(np.where(lanes.values > lower, lanes.values, lower))


def clamp(lanes: EmulatedLanes, lower: Any, upper: Any) -> EmulatedLanes:
    return minimum(maximum(lanes, lower), upper)


def replace_zeros(lanes: EmulatedLanes, substitute: Any) -> EmulatedLanes:
    return EmulatedLanes(np.where(lanes.values == 0, lanes.operand(substitute), lanes.values))


def at_most(lanes: EmulatedLanes, limit: Any) -> int:
    packed = np.packbits(lanes.values <= lanes.operand(limit), bitorder="little")
    return int.from_bytes(packed.tobytes(), "little", signed=True)


def total(lanes: EmulatedLanes) -> np.floating:
    return lanes.values.sum()


def dot(lanes: EmulatedLanes, others: EmulatedLanes) -> np.floating:
    return total(lanes * others)


def smallest(lanes: EmulatedLanes) -> np.floating:
    return lanes.values.min()


def exp2(lanes: EmulatedLanes) -> EmulatedLanes:
    return EmulatedLanes(np.exp2(lanes.values))


def log2_floor(lanes: EmulatedLanes) -> EmulatedLanes:
    exponents = np.frexp(lanes.values)[1] - 1.0
    exponents[lanes.values < np.finfo(np.float64).smallest_normal] = -1023
    exponents[np.isinf(lanes.values)] = 1024
    return EmulatedLanes(exponents)


def first_lanes(count: int) -> int:
    return _signed(2 ** int(count) - 1)


def count_lanes(mask: int) -> int:
    return _unsigned(mask).bit_count()


def pop_lane(mask: int) -> tuple[int, int]:
    bits = _unsigned(mask)
    if bits == 0:
        return WIDTH - 1, 0
    lowest = bits & -bits
    return lowest.bit_length() - 1, _signed(bits ^ lowest)


def float_bits(number: Any) -> np.int64:
    if isinstance(number, np.float32):
        return np.int64(number.view(np.uint32))
    return np.float64(number).view(np.int64)


def float32_from_bits(bits: int) -> np.float32:
    return np.int64(bits).astype(np.uint32).view(np.float32)


def insert_sorted(keys: np.ndarray, row: int, key: int) -> None:
    keys[row] = np.sort(np.append(keys[row], key))[:-1]


def tally(votes: np.ndarray, tile: int, code: int, mask: int) -> None:
    votes[tile, code] += np.int64(mask) >> np.arange(WIDTH) & 1
