"""Digests of byte strings: Fowler, Noll and Vo's FNV-1a. Model files store them, so the recipe must never change."""

import numpy as np

from rarefind.kernels.simd.jit import bare_kernel

OFFSET_BASIS = np.uint64(0xCBF29CE484222325)
PRIME = np.uint64(0x100000001B3)


@bare_kernel
def caseless_fnv1a(joined: np.ndarray, lengths: np.ndarray, digests: np.ndarray) -> None:
    """Fill in a digest for each of the strings that lie end to end in `joined`, taking A to Z for a to z."""
    start = 0
    for i in range(len(lengths)):
        digest = OFFSET_BASIS
        for byte in joined[start : start + lengths[i]]:
            lower = byte + 32 if 65 <= byte <= 90 else byte
            digest = (digest ^ np.uint64(lower)) * PRIME
        # FNV's high bits hardly depend on the last byte. SplitMix64's finaliser spreads it over them.
        digest = (digest ^ digest >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        digest = (digest ^ digest >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        digests[i] = digest ^ digest >> np.uint64(31)
        start += lengths[i]
