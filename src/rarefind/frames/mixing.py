"""Digest rows with fixed integer arithmetic. Project files store the result, so it must never change."""

import numpy as np

_NAN = np.float64(np.nan).view(np.uint64)


def number_bits(values: np.ndarray) -> np.ndarray:
    """The bits of each number as a float64, with one pattern for zero and one for NaN."""
    numbers = np.add(values, 0.0, dtype=np.float64)
    bits = numbers.view(np.uint64)
    bits[np.isnan(numbers)] = _NAN
    return bits


def mix(bits: np.ndarray) -> np.ndarray:
    """Scramble 64-bit words in place, one to one (the finaliser of SplitMix64)."""
    bits ^= bits >> np.uint64(30)
    bits *= np.uint64(0xBF58476D1CE4E5B9)
    bits ^= bits >> np.uint64(27)
    bits *= np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return bits
