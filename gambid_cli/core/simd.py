"""Vectors of 16 float32 values, for use inside kernels.

Numba only vectorises simple loops, and silently gives up on the rest. With these, a kernel says what it means:

    for col in range(0, width, LANES):
        gap = load(image, row, col) - load(image, row + 1, col)
        store(out, row, col, exp(-gap * gap))

LLVM maps a vector to one AVX-512 register, two AVX2 ones or four NEON ones. Numbers mix with vectors, as
float32. Comparisons give masks for `where`, which combine with `&`. Nothing checks bounds: give arrays room
for a whole vector past the last column, as `padded_rows` does.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import inlined

LANES = 16
Vector = Any  # Vectors exist only inside kernels.
intrinsic: Any = extending.intrinsic  # Its annotations describe the definition, not the calls in kernels.

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_BITS = ir.VectorType(ir.IntType(1), LANES)
_FUSE = ("contract",)  # Only fused multiply-adds, so that NaN and the order of sums stay as written.


class _LaneType(types.Type):
    pass


_vector, _mask = _LaneType("gambid.vector"), _LaneType("gambid.mask")


@register_model(_LaneType)
class _LaneModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lane_type: _LaneType) -> None:
        super().__init__(manager, lane_type, _FLOATS if lane_type == _vector else _BITS)


def padded_rows(rows: int, columns: int) -> Pixels:
    """An uninitialised array whose rows start on cache lines and have a spare vector past `columns`."""
    # An odd count of cache lines keeps the rows of a block out of each other's cache sets.
    stride = ((columns + 2 * LANES - 1) // LANES | 1) * LANES
    return _from_cache_line(np.empty(rows * stride + LANES, np.float32)).reshape(rows, stride)


def aligned_array(*shape: int) -> Pixels:
    """Zeros that start on a cache line, so that their vectors straddle none."""
    return _from_cache_line(np.zeros(math.prod(shape) + LANES, np.float32)).reshape(shape)


@inlined
def aligned_zeros(size: int) -> Pixels:
    """`aligned_array` for kernels."""
    return _from_cache_line(np.zeros(size + LANES, np.float32))


@extending.register_jitable
def _from_cache_line(memory: Pixels) -> Pixels:
    skip = -np.int64(memory.ctypes.data) % (4 * LANES) // 4
    return memory[skip : skip + memory.size - LANES]


def _constant(value: int) -> ir.Constant:
    return ir.Constant(_INTEGERS, [value] * LANES)


def as_vector(context: Any, builder: ir.IRBuilder, value: ir.Value, kind: types.Type) -> ir.Value:
    if isinstance(kind, _LaneType):
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(ir.Constant(_FLOATS, ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _constant(0))


def lanewise(build: Callable[..., ir.Value], result: types.Type = _vector) -> Any:
    """An intrinsic of vectors, masks or numbers, from a function that builds its LLVM instructions."""

    def define(typing_context: Any, *operands: Any) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
            pairs = zip(cgutils.unpack_tuple(builder, args[0]), signature.args[0], strict=True)
            return build(builder, *(as_vector(context, builder, *pair) for pair in pairs))

        return result(types.StarArgTuple.from_types(operands)), generate

    return intrinsic(define)


def _llvm(name: str) -> Callable[..., ir.Value]:
    def call(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32"), [value])

    return call


def _define(operations: tuple[Any, ...], build: Callable[..., ir.Value], result: types.Type = _vector) -> None:
    """Give vectors a binary operator. Lowering it directly compiles much faster than an overload would."""

    def result_type(a: types.Type, b: types.Type) -> types.Type | None:
        return result if isinstance(a, _LaneType) or isinstance(b, _LaneType) else None

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        return build(builder, *(as_vector(context, builder, *pair) for pair in zip(args, signature.args, strict=True)))

    for operation in operations:
        type_callable(operation)(lambda context: result_type)
        for operands in ((_LaneType, _LaneType), (_LaneType, types.Number), (types.Number, _LaneType)):
            lower_builtin(operation, *operands)(generate)


_define((operator.add, operator.iadd), lambda builder, a, b: builder.fadd(a, b, flags=_FUSE))
_define((operator.sub, operator.isub), lambda builder, a, b: builder.fsub(a, b, flags=_FUSE))
_define((operator.mul, operator.imul), lambda builder, a, b: builder.fmul(a, b, flags=_FUSE))
_define((operator.truediv, operator.itruediv), lambda builder, a, b: builder.fdiv(a, b))
_define((operator.and_,), lambda builder, a, b: builder.and_(a, b), _mask)
_define((operator.lt,), lambda builder, a, b: builder.fcmp_ordered("<", a, b), _mask)
_define((operator.le,), lambda builder, a, b: builder.fcmp_ordered("<=", a, b), _mask)
_define((operator.gt,), lambda builder, a, b: builder.fcmp_ordered(">", a, b), _mask)
_define((operator.ge,), lambda builder, a, b: builder.fcmp_ordered(">=", a, b), _mask)
type_callable(operator.neg)(lambda context: lambda a: a if a == _vector else None)
lower_builtin(operator.neg, _LaneType)(lambda context, builder, signature, args: builder.fneg(args[0]))

splat = lanewise(lambda builder, number: number)
where = lanewise(lambda builder, mask, a, b: builder.select(mask, a, b))
is_nan = lanewise(lambda builder, a: builder.fcmp_unordered("uno", a, a), _mask)
sqrt = lanewise(_llvm("sqrt"))
absolute = lanewise(_llvm("fabs"))
# Both give their second argument where either is NaN.
minimum = lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
maximum = lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


def shuffle(lanes: list[int]) -> Any:
    """A function of two vectors that picks the given lanes, numbered 0 to 15 in the first and 16 to 31 in the other."""
    return lanewise(lambda builder, a, b: builder.shuffle_vector(a, b, ir.Constant(_INTEGERS, lanes)))


evens = shuffle(list(range(0, 2 * LANES, 2)))
odds = shuffle(list(range(1, 2 * LANES, 2)))
# The inverse of evens and odds: the first and second halves of a0 b0 a1 b1 ...
weave_low = shuffle([lane // 2 + lane % 2 * LANES for lane in range(LANES)])
weave_high = shuffle([lane // 2 + lane % 2 * LANES for lane in range(LANES, 2 * LANES)])


def address_of(context: Any, builder: ir.IRBuilder, kind: Any, array: Any, index_kinds: Any, indices: Any) -> ir.Value:
    at = [context.cast(builder, *pair, types.intp) for pair in zip(indices, index_kinds, strict=True)]
    pointer = cgutils.get_item_pointer(context, builder, kind, context.make_array(kind)(context, builder, array), at)
    return builder.bitcast(pointer, _FLOATS.as_pointer())


def _holds_vectors(array: Any, indices: int) -> bool:
    return isinstance(array, types.Array) and (array.dtype, array.layout, array.ndim) == (types.float32, "C", indices)


@intrinsic
def load(typing_context: Any, array: Any, *index: Any) -> Any:
    """load(array, i, ..., k): the 16 values from array[i, ..., k] on. Negative indices do not wrap."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        indices = cgutils.unpack_tuple(builder, args[1])
        return builder.load(address_of(context, builder, array, args[0], signature.args[1], indices), align=4)

    return (
        (_vector(array, types.StarArgTuple.from_types(index)), generate) if _holds_vectors(array, len(index)) else None
    )


@intrinsic
def broadcast(typing_context: Any, array: Any, *index: Any) -> Any:
    """broadcast(array, i, ..., k): that one value in every lane. Negative indices do not wrap."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        address = address_of(
            context, builder, array, args[0], signature.args[1], cgutils.unpack_tuple(builder, args[1])
        )
        value = builder.load(builder.bitcast(address, ir.FloatType().as_pointer()))
        return as_vector(context, builder, value, types.float32)

    return (
        (_vector(array, types.StarArgTuple.from_types(index)), generate) if _holds_vectors(array, len(index)) else None
    )


@intrinsic
def store(typing_context: Any, array: Any, *index_and_vector: Any) -> Any:
    """store(array, i, ..., k, vector): the reverse of `load`."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        *indices, vector = cgutils.unpack_tuple(builder, args[1])
        address = address_of(context, builder, array, args[0], tuple(signature.args[1])[:-1], indices)
        builder.store(vector, address, align=4)

    if index_and_vector[-1] != _vector or not _holds_vectors(array, len(index_and_vector) - 1):
        return None
    return types.void(array, types.StarArgTuple.from_types(index_and_vector)), generate


def _build_total(builder: ir.IRBuilder, a: ir.Value) -> ir.Value:
    for half in (8, 4, 2, 1):
        a = builder.fadd(a, builder.shuffle_vector(a, a, ir.Constant(_INTEGERS, [i ^ half for i in range(LANES)])))
    return builder.extract_element(a, ir.IntType(32)(0))


def _build_power_of_two(builder: ir.IRBuilder, whole: ir.Value) -> ir.Value:
    exponent = builder.add(builder.fptosi(whole, _INTEGERS), _constant(127))
    return builder.bitcast(builder.shl(exponent, _constant(23)), _FLOATS)


def _build_nearest_exponent(builder: ir.IRBuilder, a: ir.Value) -> ir.Value:
    above_half_root = builder.sub(builder.bitcast(a, _INTEGERS), _constant(0x3F3504F3))  # The bits of sqrt(1/2).
    return builder.sitofp(builder.ashr(above_half_root, _constant(23)), _FLOATS)


total = lanewise(_build_total, types.float32)
floor = lanewise(_llvm("floor"))
_power_of_two = lanewise(_build_power_of_two)
_nearest_exponent = lanewise(_build_nearest_exponent)
_LOG_2 = float(np.log(2))


@inlined
def exp(x: Vector) -> Vector:
    """To about 2e-7 (1 + |x|). It stops at exp(-80) and exp(80), which keeps slow denormal numbers out."""
    x = minimum(80.0, maximum(-80.0, x))
    whole = floor(x * (1 / _LOG_2) + 0.5)
    r = x - whole * _LOG_2
    series = 1.0 + r * (1.0 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return series * _power_of_two(whole)


@inlined
def log(x: Vector) -> Vector:
    """Of normal numbers above 0, to float32 rounding."""
    exponent = _nearest_exponent(x)
    mantissa = x * _power_of_two(-exponent)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    z = s * s
    return exponent * _LOG_2 + s * (2.0 + z * (2 / 3 + z * (2 / 5 + z * (2 / 7))))
