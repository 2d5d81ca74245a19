"""The last step of a filter that works on stabilised values: give back point targets and local power."""

import math
from typing import NamedTuple

import numpy as np

from gambid_cli.arrays import Pixels
from gambid_cli.jit import inlined, kernel
from gambid_cli.methods.base import GRID
from gambid_cli.methods.planes import Box
from gambid_cli.noise.laws import Variance
from gambid_cli.simd import LANES, Vector, is_nan, load, maximum, minimum, splat, sqrt, store, total, where

TARGET_REACH = 3
"""A target is compared with the ground this far away, which leaves room for its main lobe."""
REACH = GRID + TARGET_REACH
"""How far beyond a tile the estimate must be known."""
_LEAST_DEVIATION = 1e-5
_LEAST_TARGET_RATIO = 10.0


class Law(NamedTuple):
    """A `Variance` in units of the band's level, for kernels."""

    speckle: float
    gain: float
    constant: float
    least: float


def law_of(noise: Variance, level: float) -> Law:
    gain = noise.gain / level
    # Anscombe's 3/8 of a photon, as in the stabilising curve, keeps the noise above 0 in the dark.
    dark = 3 / 8 * gain**2
    return Law(
        noise.speckle, gain, noise.constant / level**2 + dark, dark + _LEAST_DEVIATION**2 * max(noise.speckle, 1e-4)
    )


@inlined
def variance_at(level: Vector, law: Law) -> Vector:
    return maximum((level * law.speckle + law.gain) * level + law.constant, law.least)


def restore(noisy: Pixels, estimate: Pixels, law: Law, interior: Box, scene: Box, scale: float) -> Pixels:
    """The interior of the estimate, times `scale`, with its targets and its local mean taken from the noisy plane.

    Both are planes in units of the band's level, and the interior starts on the scene's GRID. `estimate` is finite
    for REACH around it, or TARGET_REACH beyond the scene. `noisy` has NaN for nodata, and gets it outside the scene.
    """
    noisy[: scene.top] = noisy[scene.bottom :] = noisy[:, : scene.left] = noisy[:, scene.right :] = np.nan
    rows, columns = interior.bottom - interior.top, interior.right - interior.left
    cells = -(-rows // GRID), -(-columns // GRID)
    result = np.empty((rows, cells[1] * GRID), np.float32)
    # Speckle passes this many deviations about once in a million pixels: 13 at one look, 5 at very many.
    rare = 4.8 + 8 * math.sqrt(law.speckle)
    nodes = _gather_residuals(noisy, estimate, law, rare, interior.top, interior.left, *cells)
    _share_residuals(noisy, estimate, law, rare, interior.top, interior.left, nodes, scale, result)
    return result[:, :columns]


@inlined
def _with_targets(noisy: Pixels, estimate: Pixels, law: Law, rare: float, row: int, col: int) -> tuple:
    """The estimate with its point targets back, and each pixel's claim on the power that is missing nearby."""
    ground = load(estimate, row, col - TARGET_REACH)
    ground = maximum(ground, load(estimate, row, col + TARGET_REACH))
    for line in (row - TARGET_REACH, row + TARGET_REACH):
        for across in (-TARGET_REACH, 0, TARGET_REACH):
            ground = maximum(ground, load(estimate, line, col + across))
    # The brightest ground all round, so that the noise along an edge or a line is no target.
    threshold = maximum(sqrt(variance_at(ground, law)) * rare, ground * (_LEAST_TARGET_RATIO - 1))
    observed, value = load(noisy, row, col), load(estimate, row, col)
    kept = minimum(maximum((observed - ground) / threshold * 2.0 - 2.0, 0.0), 1.0)
    claim = where(is_nan(observed), 0.0, variance_at(value, law) * (1.0 - kept))
    return where(kept > 0.0, observed - (observed - value) * (1.0 - kept), value), claim


@inlined
def _ramp() -> Vector:
    return load(_RAMP, 0)


_RAMP = np.float32((np.arange(LANES) + 0.5) / GRID)


@kernel
def _gather_residuals(
    noisy: Pixels, estimate: Pixels, law: Law, rare: float, top: int, left: int, cell_rows: int, cell_columns: int
) -> Pixels:
    """At each corner of the grid's cells, the missing power for each unit of claim, under a tent of weights."""
    sums = np.zeros((2, cell_rows + 3, cell_columns + 3))
    for cell_row in range(cell_rows + 2):
        for cell_col in range(cell_columns + 2):
            row, col = top + (cell_row - 1) * GRID, left + (cell_col - 1) * GRID
            missing_above = missing_below = claims_above = claims_below = splat(0.0)
            for line in range(GRID):
                value, claim = _with_targets(noisy, estimate, law, rare, row + line, col)
                missing = where(claim > 0.0, load(noisy, row + line, col) - value, 0.0)
                down = _RAMP[line]
                missing_above += missing * (1 - down)
                missing_below += missing * down
                claims_above += claim * (1 - down)
                claims_below += claim * down
            for index, part in enumerate((missing_above, missing_below, claims_above, claims_below)):
                sums[index // 2, cell_row + index % 2, cell_col] += total(part * (1.0 - _ramp()))
                sums[index // 2, cell_row + index % 2, cell_col + 1] += total(part * _ramp())
    nodes = np.zeros((cell_rows + 1, cell_columns + 1), np.float32)
    for row in range(cell_rows + 1):
        for col in range(cell_columns + 1):
            if sums[1, row + 1, col + 1] > 0:
                nodes[row, col] = sums[0, row + 1, col + 1] / sums[1, row + 1, col + 1]
    return nodes


@kernel
def _share_residuals(
    noisy: Pixels,
    estimate: Pixels,
    law: Law,
    rare: float,
    top: int,
    left: int,
    nodes: Pixels,
    scale: float,
    out: Pixels,
) -> None:
    """Shares go by the noise's variance. That is the least-squares way, and keeps bright power out of dark ground."""
    for row in range(out.shape[0]):
        cell_row, down = row // GRID, _RAMP[row % GRID]
        for cell_col in range(out.shape[1] // GRID):
            before = nodes[cell_row, cell_col] * (1 - down) + nodes[cell_row + 1, cell_col] * down
            after = nodes[cell_row, cell_col + 1] * (1 - down) + nodes[cell_row + 1, cell_col + 1] * down
            value, claim = _with_targets(noisy, estimate, law, rare, top + row, left + cell_col * GRID)
            change = claim * (_ramp() * (after - before) + before)
            limit = maximum(value * 0.5, sqrt(claim) * 0.5)  # No pixel is ever pushed through zero into noise.
            store(out, row, cell_col * GRID, (value + maximum(change, -limit)) * scale)
