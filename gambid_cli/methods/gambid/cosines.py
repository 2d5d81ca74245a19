"""Orthonormal cosine transforms of 4, 8 or 16 vectors, each lane by itself.

They are written out as LLVM instructions, so that all values stay in registers and compiling takes no time.
A run of vectors is given as (flat array, start, places): vector i begins at start + places[i].
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types

from gambid_cli.core.simd import LANES, address_of, as_vector, intrinsic

SIZES = (4, 8, 16)
_FUSE = ("contract",)


def _combination(builder: ir.IRBuilder, factors: list[float], values: list[ir.Value]) -> ir.Value:
    terms = [
        builder.fmul(value, ir.Constant(value.type, [ir.FloatType()(factor)] * LANES), flags=_FUSE)
        for factor, value in zip(factors, values, strict=True)
    ]
    return functools.reduce(lambda a, b: builder.fadd(a, b, flags=_FUSE), terms)


def _odd_part(builder: ir.IRBuilder, values: list[ir.Value], size: int) -> list[ir.Value]:
    """The odd frequencies from the differences of mirrored samples. The matrix is its own transpose."""
    half = len(values)
    angle, norm = math.pi / (4 * half), math.sqrt(2 / size)
    return [
        _combination(builder, [norm * math.cos(angle * (2 * k + 1) * (2 * i + 1)) for i in range(half)], values)
        for k in range(half)
    ]


def _forward(builder: ir.IRBuilder, samples: list[ir.Value], size: int) -> list[ir.Value]:
    if len(samples) == 1:
        return [_combination(builder, [size**-0.5], samples)]
    pairs = [(samples[i], samples[-1 - i]) for i in range(len(samples) // 2)]
    even = _forward(builder, [builder.fadd(*pair) for pair in pairs], size)
    odd = _odd_part(builder, [builder.fsub(*pair) for pair in pairs], size)
    return [value for pair in zip(even, odd, strict=True) for value in pair]


def _inverse(builder: ir.IRBuilder, spectrum: list[ir.Value], size: int) -> list[ir.Value]:
    if len(spectrum) == 1:
        return [_combination(builder, [size**-0.5], spectrum)]
    pairs = list(zip(_inverse(builder, spectrum[::2], size), _odd_part(builder, spectrum[1::2], size), strict=True))
    return [builder.fadd(*pair) for pair in pairs] + [builder.fsub(*pair) for pair in reversed(pairs)]


def _generate(
    transform: Callable[..., list[ir.Value]], context: Any, builder: ir.IRBuilder, signature: Any, args: Any
) -> None:
    kinds = signature.args

    def item(argument: int, index: int) -> ir.Value:
        fetch = context.get_function(operator.getitem, kinds[argument].dtype(kinds[argument], types.intp))
        return fetch(builder, (args[argument], context.get_constant(types.intp, index)))

    def address(run: int, index: int) -> ir.Value:
        at = builder.add(args[run + 1], item(run + 2, index))
        return address_of(context, builder, kinds[run], args[run], [types.intp], [at])

    for size in SIZES:
        with builder.if_then(builder.icmp_signed("==", args[0], args[0].type(size))):
            results = transform(builder, [builder.load(address(1, i), align=4) for i in range(size)], size)
            for i, result in enumerate(results):
                target = address(4, i)
                if len(args) > 7:
                    weight = builder.fmul(args[7], as_vector(context, builder, item(8, i), types.float32))
                    weighted = builder.fmul(result, weight, flags=_FUSE)
                    result = builder.fadd(builder.load(target, align=4), weighted, flags=_FUSE)
                builder.store(result, target, align=4)


@intrinsic
def forward(context: Any, size: Any, source: Any, start: Any, places: Any, target: Any, to: Any, homes: Any) -> Any:
    """Transform one run of vectors into another."""
    signature = types.void(types.intp, source, types.intp, places, target, types.intp, homes)
    return signature, functools.partial(_generate, _forward)


@intrinsic
def inverse(context: Any, size: Any, source: Any, start: Any, places: Any, target: Any, to: Any, homes: Any) -> Any:
    signature = types.void(types.intp, source, types.intp, places, target, types.intp, homes)
    return signature, functools.partial(_generate, _inverse)


@intrinsic
def add_inverse(
    context: Any,
    size: Any,
    source: Any,
    start: Any,
    places: Any,
    target: Any,
    to: Any,
    homes: Any,
    weight: Any,
    taper: Any,
) -> Any:
    """Add weight x taper[i] x the inverse transform to the target, `weight` being a vector."""
    signature = types.void(types.intp, source, types.intp, places, target, types.intp, homes, weight, taper)
    return signature, functools.partial(_generate, _inverse)
