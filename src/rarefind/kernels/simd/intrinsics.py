"""The operations of `lanes` as LLVM code, written against numba's extension API and llvmlite's IR builder.

An intrinsic is called at compile time with its arguments' types. It returns its signature, and a function that emits
its instructions. `emulation` says in NumPy what each must compute.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from rarefind.kernels.simd.layout import CACHE_LINE, KEY_GROUP, WIDTH

intrinsic: Any = extending.intrinsic  # its declared type counts the typing context among the arguments
_INT32 = ir.IntType(32)
_INT64 = ir.IntType(64)


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), WIDTH))


def _shuffle(builder: Any, first: Any, second: Any, picks: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT32, len(picks)), list(picks)))


def _repeat(builder: Any, number: Any, count: int = WIDTH) -> Any:
    vector = builder.insert_element(ir.Constant(ir.VectorType(number.type, count), ir.Undefined), number, _INT32(0))
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INT32, count), None))


def _operands(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """The arguments as vectors of the first one's type."""
    dtype = signature.args[0].dtype
    return [
        value if isinstance(kind, Lanes) else _repeat(builder, context.cast(builder, value, kind, dtype))
        for kind, value in zip(signature.args, arguments, strict=True)
    ]


def _vector_type(context: Any, kind: Any, count: int = WIDTH) -> Any:
    return ir.VectorType(context.get_data_type(kind.dtype), count)


def _vector_address(context: Any, builder: Any, kind: Any, array: Any, index: list[Any], count: int = WIDTH) -> Any:
    view = context.make_array(kind)(context, builder, array)
    first = cgutils.get_item_pointer(context, builder, kind, view, index)
    return builder.bitcast(first, _vector_type(context, kind, count).as_pointer())


def _lesser(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _fold(builder: Any, vector: Any, combine: Callable[..., Any]) -> Any:
    while (count := vector.type.count) > 1:
        halves = (_shuffle(builder, vector, vector, range(at, at + count // 2)) for at in (0, count // 2))
        vector = combine(builder, *halves)
    return builder.extract_element(vector, _INT32(0))


def _define_arithmetic(operation: Any, instruction: str) -> None:
    @type_callable(operation)
    def result_type(context: Any) -> Any:
        return lambda left, right: left if isinstance(left, Lanes) else None

    @lower_builtin(operation, Lanes, types.Any)
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*_operands(context, builder, signature, arguments), flags=["contract"])


for _operation, _instruction in ((operator.add, "fadd"), (operator.sub, "fsub"), (operator.mul, "fmul")):
    _define_arithmetic(_operation, _instruction)


@intrinsic
def load(typing: Any, array: Any, row: Any) -> Any:
    """A row of a C-ordered array with 64 columns."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_vector_address(context, builder, array, arguments[0], [arguments[1], _INT64(0)]), align=1)

    return Lanes(array.dtype)(array, types.int64), build


@intrinsic
def store(typing: Any, array: Any, row: Any, lanes: Any) -> Any:
    """Write a row. Lanes of float64 are rounded if the array is of float32."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _vector_address(context, builder, array, arguments[0], [arguments[1], _INT64(0)])
        builder.store(builder.fptrunc(arguments[2], _vector_type(context, array)), address, align=1)
        return context.get_dummy_value()

    return types.none(array, types.int64, lanes), build


@intrinsic
def spread(typing: Any, number: Any) -> Any:
    """The same number in every lane."""
    return Lanes(number)(number), lambda context, builder, signature, arguments: _repeat(builder, arguments[0])


@intrinsic
def clamp(typing: Any, lanes: Any, lower: Any, upper: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, low, high = _operands(context, builder, signature, arguments)
        return _lesser(builder, _greater(builder, values, low), high)

    return lanes(lanes, lower, upper), build


@intrinsic
def minimum(typing: Any, lanes: Any, upper: Any) -> Any:
    return lanes(lanes, upper), lambda context, builder, *call: _lesser(builder, *_operands(context, builder, *call))


@intrinsic
def maximum(typing: Any, lanes: Any, lower: Any) -> Any:
    return lanes(lanes, lower), lambda context, builder, *call: _greater(builder, *_operands(context, builder, *call))


@intrinsic
def replace_zeros(typing: Any, lanes: Any, substitute: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, others = _operands(context, builder, signature, arguments)
        return builder.select(builder.fcmp_ordered("==", values, ir.Constant(values.type, None)), others, values)

    return lanes(lanes, substitute), build


@intrinsic
def at_most(typing: Any, lanes: Any, limit: Any) -> Any:
    """The mask of the lanes that do not exceed `limit`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(builder.fcmp_ordered("<=", *_operands(context, builder, signature, arguments)), _INT64)

    return types.int64(lanes, limit), build


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _fold(builder, arguments[0], lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))

    return lanes.dtype(lanes), build


@intrinsic
def dot(typing: Any, lanes: Any, others: Any) -> Any:
    """The total of the products, as a chain of multiply-adds."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        step = 8 * CACHE_LINE // lanes.dtype.bitwidth
        parts = [[_shuffle(builder, v, v, range(at, at + step)) for v in arguments] for at in range(0, WIDTH, step)]
        running = builder.fmul(*parts[0])
        for pair in parts[1:]:
            running = builder.fadd(builder.fmul(*pair, flags=["contract"]), running, flags=["contract"])
        return _fold(builder, running, lambda builder, a, b: builder.fadd(a, b))

    return lanes.dtype(lanes, lanes), build


@intrinsic
def smallest(typing: Any, lanes: Any) -> Any:
    return lanes.dtype(lanes), lambda context, builder, signature, arguments: _fold(builder, arguments[0], _lesser)


@intrinsic
def exp2(typing: Any, lanes: Any) -> Any:
    """2 to the power of each lane, which must give a normal number. The error is 1e-12 in float64, and none at 0."""
    n_bits = lanes.dtype.bitwidth
    mantissa_bits = np.finfo(lanes.dtype.name).nmant
    curve = np.polynomial.Chebyshev.interpolate(np.exp2, 8 if n_bits == 64 else 6, (-0.5, 0.5))
    terms = [1.0, *curve.convert(kind=np.polynomial.Polynomial).coef[1:]]

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def constant(number: float) -> Any:
            return _repeat(builder, context.get_constant(lanes.dtype, float(number)))

        # Adding this rounds to a whole number, and leaves that number in the low bits.
        rounder = constant(1.5 * 2**mantissa_bits)
        rounded = builder.fadd(arguments[0], rounder)
        fraction = builder.fsub(arguments[0], builder.fsub(rounded, rounder))
        power = constant(terms[-1])
        for term in terms[-2::-1]:
            power = builder.fadd(builder.fmul(power, fraction, flags=["contract"]), constant(term), flags=["contract"])
        bits = ir.VectorType(ir.IntType(n_bits), WIDTH)
        exponent = builder.shl(builder.bitcast(rounded, bits), _repeat(builder, bits.element(mantissa_bits)))
        return builder.bitcast(builder.add(builder.bitcast(power, bits), exponent), power.type)

    return lanes(lanes), build


@intrinsic
def log2_floor(typing: Any, lanes: Any) -> Any:
    """The binary exponent of float64 lanes that are not negative; -1023 for zero."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], ir.VectorType(_INT64, WIDTH))
        exponent = builder.sub(builder.lshr(bits, _repeat(builder, _INT64(52))), _repeat(builder, _INT64(1023)))
        return builder.sitofp(builder.trunc(exponent, ir.VectorType(_INT32, WIDTH)), arguments[0].type)

    return Lanes(types.float64)(Lanes(types.float64)), build


@intrinsic
def first_lanes(typing: Any, count: Any) -> Any:
    """The mask of lanes 0 to `count` - 1, for a count from 1 to 64."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.lshr(_INT64(-1), builder.sub(_INT64(WIDTH), arguments[0]))

    return types.int64(types.int64), build


@intrinsic
def count_lanes(typing: Any, mask: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@intrinsic
def pop_lane(typing: Any, mask: Any) -> Any:
    """The first lane of a mask, and the mask without it. An empty mask gives the last lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lane = builder.cttz(builder.or_(arguments[0], _INT64(-(2**63))), cgutils.true_bit)
        rest = builder.and_(arguments[0], builder.sub(arguments[0], _INT64(1)))
        return context.make_tuple(builder, signature.return_type, [lane, rest])

    return types.Tuple([types.uint64, types.int64])(types.int64), build


@intrinsic
def float_bits(typing: Any, number: Any) -> Any:
    """The bits of a float as an int64. Floats that are not negative sort as their bits do."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(number.bitwidth)), _INT64)

    return types.int64(number), build


@intrinsic
def float32_from_bits(typing: Any, bits: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(builder.trunc(arguments[0], _INT32), ir.FloatType())

    return types.float32(types.int64), build


@intrinsic
def insert_sorted(typing: Any, keys: Any, row: Any, key: Any) -> Any:
    """Put `key` in its place in a sorted row of int64 and drop the largest. The row is whole groups of `KEY_GROUP`.

    Each place becomes max(its predecessor, min(itself, key)), which needs no search and no branch.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        width = builder.extract_value(context.make_array(keys)(context, builder, arguments[0]).shape, 1)
        newcomer = _repeat(builder, arguments[2], KEY_GROUP)
        previous = cgutils.alloca_once_value(builder, ir.Constant(newcomer.type, None))
        with cgutils.for_range_slice(builder, _INT64(0), width, _INT64(KEY_GROUP)) as (column, _):
            address = _vector_address(context, builder, keys, arguments[0], [arguments[1], column], KEY_GROUP)
            group = builder.load(address, align=1)
            before = _shuffle(builder, builder.load(previous), group, range(KEY_GROUP - 1, 2 * KEY_GROUP - 1))
            lower = builder.select(builder.icmp_signed("<", group, newcomer), group, newcomer)
            builder.store(builder.select(builder.icmp_signed(">", before, lower), before, lower), address, align=1)
            builder.store(group, previous)
        return context.get_dummy_value()

    return types.none(keys, types.int64, types.int64), build


@intrinsic
def tally(typing: Any, votes: Any, tile: Any, code: Any, mask: Any) -> Any:
    """Add one to the int16 counts `votes[tile, code, lane]` for the lanes of a mask."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(votes)(context, builder, arguments[0])
        first = cgutils.get_item_pointer(context, builder, votes, array, [*arguments[1:3], _INT64(0)])
        counts = ir.VectorType(ir.IntType(16), WIDTH)
        address = builder.bitcast(first, counts.as_pointer())
        ones = builder.zext(builder.bitcast(arguments[3], ir.VectorType(ir.IntType(1), WIDTH)), counts)
        builder.store(builder.add(builder.load(address, align=1), ones), address, align=1)
        return context.get_dummy_value()

    return types.none(votes, types.int64, types.int64, types.int64), build
