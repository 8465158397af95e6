"""Each intrinsic, compiled by the installed numba and LLVM, against NumPy; and the emulation against the same."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rarefind.kernels.simd import emulation, intrinsics
from rarefind.kernels.simd.layout import CACHE_LINE, KEY_GROUP, WIDTH, aligned_empty

FLOATS = [np.float32, np.float64]
MASKS = [0, 1, 0b101000, -1, -(2**63), 0x0123_4567_89AB_CDE0]


@pytest.fixture(params=["compiled", "emulated"])
def backend(request):
    """The operations, and the decorator for a function that uses them."""
    if request.param == "emulated":
        return emulation, lambda function: function
    if numba.config.DISABLE_JIT:
        pytest.skip("NUMBA_DISABLE_JIT is set")
    return intrinsics, numba.njit


def two_rows(dtype):
    rows = np.random.default_rng(0).normal(size=(2, WIDTH)).astype(dtype)
    rows[0, [3, 63]] = 0
    rows[1, 5] = rows[0, 5]
    return rows


def lanes_of(mask):
    return [lane for lane in range(WIDTH) if mask >> lane & 1]


@pytest.mark.parametrize("dtype", FLOATS)
def test_operations_lane_by_lane(backend, dtype):
    simd, compiled = backend

    @compiled
    def compute(rows, out):
        a = simd.load(rows, 0)
        b = simd.load(rows, 1)
        simd.store(out, 0, a + b)
        simd.store(out, 1, a - 0.1)
        simd.store(out, 2, a * b)
        simd.store(out, 3, simd.spread(rows[1, 7]))
        simd.store(out, 4, simd.minimum(a, b))
        simd.store(out, 5, simd.maximum(a, 0.25))
        simd.store(out, 6, simd.clamp(a, -0.5, 0.5))
        simd.store(out, 7, simd.replace_zeros(a, np.inf))
        return simd.at_most(a, b), simd.total(a), simd.dot(a, b), simd.smallest(a)

    a, b = rows = two_rows(dtype)
    out = np.empty((8, WIDTH), dtype)
    mask, total, dot, smallest = compute(rows, out)
    expected = [a + b, a - 0.1, a * b, np.full(WIDTH, b[7]), np.minimum(a, b), np.maximum(a, 0.25), a.clip(-0.5, 0.5)]
    assert_array_equal(out, [*expected, np.where(a == 0, np.inf, a)])
    assert lanes_of(mask) == np.flatnonzero(a <= b).tolist()
    assert_allclose([total, dot], [a.sum(), a @ b], atol=100 * np.finfo(dtype).eps)
    assert smallest == a.min()


def test_storing_rounds_and_nan_is_within_no_limit(backend):
    simd, compiled = backend

    @compiled
    def compute(rows, out):
        simd.store(out, 0, simd.load(rows, 0))
        simd.store(out, 1, simd.clamp(simd.load(rows, 0), -1.0, 1.0))
        return simd.at_most(simd.load(rows, 0), np.inf)

    rows = two_rows(np.float64)
    rows[0, 9] = np.nan
    out = np.empty((2, WIDTH), np.float32)
    assert lanes_of(~compute(rows, out)) == [9]
    assert_array_equal(out[0], rows[0].astype(np.float32))
    assert out[1, 9] == -1


@pytest.mark.parametrize(("dtype", "lowest", "rtol"), [(np.float32, -120, 3e-7), (np.float64, -1000, 2e-12)])
def test_exp2(backend, dtype, lowest, rtol):
    simd, compiled = backend

    @compiled
    def compute(rows):
        for row in range(len(rows)):
            simd.store(rows, row, simd.exp2(simd.load(rows, row)))

    exponents = np.random.default_rng(0).uniform(lowest, 100, (20, WIDTH)).astype(dtype)
    exponents[0, 0] = 0
    powers = exponents.copy()
    compute(powers)
    assert_allclose(powers, 2 ** exponents.astype(np.float64), rtol=rtol)
    assert powers[0, 0] == 1


def test_log2_floor_and_the_bits_of_floats(backend):
    simd, compiled = backend

    @compiled
    def compute(rows, single):
        simd.store(rows, 1, simd.log2_floor(simd.load(rows, 0)))
        bits = simd.float_bits(single)
        return simd.float_bits(rows[0, 9]), bits, simd.float32_from_bits(bits)

    rows = np.exp(50 * two_rows(np.float64))
    rows[0, :4] = 0, 1, 0.5, 7.99
    single = np.float32(-2.7)
    assert compute(rows, single) == (rows[0, 9].view(np.int64), single.view(np.uint32), single)
    assert_array_equal(rows[1], [-1023, *np.floor(np.log2(rows[0, 1:]))])


def test_masks(backend):
    simd, compiled = backend

    @compiled
    def compute(mask, count, votes):
        simd.tally(votes, 1, 2, mask)
        return simd.first_lanes(count), simd.count_lanes(mask), simd.pop_lane(mask)

    for mask, count in zip(MASKS, [1, 2, 31, 32, 63, 64], strict=True):
        votes = np.full((2, 3, WIDTH), 5, np.int16)
        expected_votes = votes.copy()
        lanes = lanes_of(mask)
        expected_votes[1, 2, lanes] += 1
        first_lanes, n_lanes, (lane, rest) = compute(mask, count, votes)
        assert lanes_of(first_lanes) == list(range(count))
        assert n_lanes == len(lanes)
        assert [lane, *lanes_of(rest)] == (lanes or [63])
        assert_array_equal(votes, expected_votes)


def test_insert_sorted_keeps_the_smallest_keys(backend):
    simd, compiled = backend

    @compiled
    def compute(keys, newcomers):
        for key in newcomers:
            simd.insert_sorted(keys, 1, key)

    newcomers = np.random.default_rng(0).integers(100, size=200) << 40
    for width in KEY_GROUP, 3 * KEY_GROUP:
        keys = np.full((3, width), 2**62)
        compute(keys, newcomers)
        assert_array_equal(keys[1], np.sort(newcomers)[:width])
        assert (keys[[0, 2]] == 2**62).all()


def test_aligned_arrays_start_on_a_cache_line():
    arrays = [aligned_empty((n, WIDTH), np.float32) for n in range(1, 20)]
    assert {array.ctypes.data % CACHE_LINE for array in arrays} == {0}
