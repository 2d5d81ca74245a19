"""Vectors whose lanes each hold two 16-bit integers, or one 32-bit sum, in the bits of a float32.

Processors multiply such pairs twice as fast as floats, and integer sums are the same on every machine.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config
from numba.core import cgutils

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import inlined
from gambid_cli.core.simd import LANES, Vector, lanewise

LARGEST = 32_000
PART_SCALE = 1 << 16
"""How many times its integer `part_of` gives."""
_ROUNDER = float(3 << 22)
"""Adding this to a float32 leaves its nearest integer in the lowest bits."""

_SUMS, _HALVES = ir.VectorType(ir.IntType(32), LANES), ir.VectorType(ir.IntType(16), 2 * LANES)


def _x86_instruction() -> tuple[str, int] | None:
    """The widest multiplication of pairs that the processor has, with its lanes. LLVM does not find it unaided."""
    chosen = config.CPU_FEATURES  # type: ignore[attr-defined]
    features = binding.get_host_cpu_features().flatten() if chosen is None else chosen
    for feature, name, lanes in (("avx512bw", "avx512.pmaddw.d.512", 16), ("avx2", "avx2.pmadd.wd", 8)):
        if f"+{feature}" in features.split(","):
            return f"llvm.x86.{name}", lanes
    return None


HAS_MANY_REGISTERS = (_x86_instruction() or ("", 0))[1] == LANES
"""AVX-512 has 32 vectors, where AVX2 and NEON have room for 8."""


def _picked(builder: ir.IRBuilder, first: ir.Value, second: ir.Value, lanes: range) -> ir.Value:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes)))


def _products(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    if (instruction := _x86_instruction()) is None:
        wide = ir.VectorType(ir.IntType(32), 2 * LANES)
        both = builder.mul(builder.sext(a, wide), builder.sext(b, wide))
        return builder.add(*(_picked(builder, both, both, range(first, 2 * LANES, 2)) for first in (0, 1)))
    name, lanes = instruction
    kind = ir.FunctionType(ir.VectorType(ir.IntType(32), lanes), [ir.VectorType(ir.IntType(16), 2 * lanes)] * 2)
    multiply = cgutils.get_or_insert_function(builder.module, kind, name)
    parts = [
        builder.call(multiply, [_picked(builder, each, each, range(start, start + 2 * lanes)) for each in (a, b)])
        for start in range(0, 2 * LANES, 2 * lanes)
    ]
    return _picked(builder, parts[0], parts[-1], range(LANES))


def _add_products(builder: ir.IRBuilder, sums: Any, a: ir.Value, b: ir.Value) -> ir.Value:
    products = _products(builder, builder.bitcast(a, _HALVES), builder.bitcast(b, _HALVES))
    return builder.bitcast(builder.add(builder.bitcast(sums, _SUMS), products), sums.type)


def _interleaved(builder: ir.IRBuilder, first: Any, second: ir.Value) -> ir.Value:
    low = builder.and_(builder.bitcast(first, _SUMS), ir.Constant(_SUMS, [0xFFFF] * LANES))
    high = builder.shl(builder.bitcast(second, _SUMS), ir.Constant(_SUMS, [16] * LANES))
    return builder.bitcast(builder.or_(low, high), first.type)


add_products = lanewise(_add_products)
"""add_products(sums, a, b): in each lane, the sum plus the products of a's two integers with b's."""
_lowest_bits_paired = lanewise(_interleaved)
_shifted_up = lanewise(
    lambda builder, a: builder.bitcast(builder.shl(builder.bitcast(a, _SUMS), ir.Constant(_SUMS, [16] * LANES)), a.type)
)
sums_as_floats = lanewise(lambda builder, sums: builder.sitofp(builder.bitcast(sums, _SUMS), sums.type))


@inlined
def paired(first: Vector, second: Vector) -> Vector:
    """Two vectors of at most LARGEST, rounded."""
    return _lowest_bits_paired(first + _ROUNDER, second + _ROUNDER)


@inlined
def part_of(pairs: Vector, part: int) -> Vector:
    """The first or second integers, times PART_SCALE. The first adds less than 1 to the second, which does no harm."""
    return sums_as_floats(pairs if part else _shifted_up(pairs))


def pairs_of(first: np.ndarray, second: np.ndarray) -> Pixels:
    """`paired` for arrays of whole numbers."""
    return np.stack([first, second], -1).astype("<i2").view(np.float32)[..., 0]
