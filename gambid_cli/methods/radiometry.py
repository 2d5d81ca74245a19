"""What a filter of stabilised values must not change: point targets, and the power of every neighbourhood."""

import math
from dataclasses import replace

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import inlined, kernel
from gambid_cli.core.simd import LANES, Vector, is_nan, load, maximum, minimum, splat, sqrt, store, total, where
from gambid_cli.core.window import GRID, Window
from gambid_cli.methods.planes import edges, rows_of, vectors_of
from gambid_cli.noise.laws import Variance, VarianceTerms, variance_at

TARGET_REACH = 3
"""A target is compared with the background this far away, which leaves room for its main lobe."""
REACH = GRID + TARGET_REACH
"""How far beyond a tile the estimate must be known."""
_LEAST_DEVIATION = 1e-5
_LEAST_TARGET_RATIO = 10.0
_AROUND = tuple(
    (TARGET_REACH * down, TARGET_REACH * across) for down in (-1, 0, 1) for across in (-1, 0, 1) if down or across
)
_RAMP = ((np.arange(LANES) + 0.5) / GRID).astype(np.float32)  # A cell of the grid is one vector wide.


def floored_terms(noise: Variance, level: float) -> VarianceTerms:
    """In units of the band's level, and never 0."""
    noise = noise.in_units_of(level)
    # Anscombe's 3/8 of a photon, as in the stabilising curve, keeps the noise above 0 in the dark.
    dark = 3 / 8 * noise.gain**2
    return replace(noise, constant=noise.constant + dark).terms(dark + _LEAST_DEVIATION**2 * max(noise.speckle, 1e-4))


@inlined
def _target_share(observed: Vector, background: Vector, terms: VarianceTerms) -> Vector:
    """From 0 for noise to 1 for a point target. `background` is the brightest all round, so edges and lines give 0."""
    rare = 4.8 + 8 * math.sqrt(terms.speckle)  # Deviations that noise passes about once in a million pixels.
    threshold = maximum(sqrt(variance_at(background, terms)) * rare, background * (_LEAST_TARGET_RATIO - 1))
    return minimum(maximum((observed - background) / threshold * 2.0 - 2.0, 0.0), 1.0)


def blank_outside(plane: Pixels, scene: Window) -> None:
    plane[: scene.row] = plane[scene.bottom :] = plane[:, : scene.col] = plane[:, scene.right :] = np.nan


@kernel
def take_out_targets(noisy: Pixels, terms: VarianceTerms, box: Window, means: Pixels, out: Pixels) -> None:
    """Lower point targets to their background, so that no filter can smear them. It reads TARGET_REACH + 1 further."""
    top, left, bottom, right = edges(box)
    for row in range(top - TARGET_REACH, bottom + TARGET_REACH):
        for col in range(left - TARGET_REACH, right + TARGET_REACH, LANES):
            mean = splat(0.0)
            for line in range(row - 1, row + 2):
                mean += load(noisy, line, col - 1) + load(noisy, line, col) + load(noisy, line, col + 1)
            store(means, row, col, mean * (1 / 9))
        centre = row - TARGET_REACH
        if centre < top:
            continue
        for col in range(left, right, LANES):
            background, count, typical = splat(-math.inf), splat(0.0), splat(0.0)
            for down, across in _AROUND:
                mean = load(means, centre + down, col + across)
                background = maximum(mean, background)
                count, typical = count + where(is_nan(mean), 0.0, 1.0), typical + where(is_nan(mean), 0.0, mean)
            observed = load(noisy, centre, col)
            share = where(count > 1.5, _target_share(observed, background, terms), 0.0)
            store(out, centre, col, where(share > 0.0, observed * (1.0 - share) + typical / count * share, observed))


@kernel
def put_back_targets(noisy: Pixels, without_targets: Pixels, box: Window, estimate: Pixels) -> None:
    for row in rows_of(box):
        for col in vectors_of(box):
            excess = maximum(load(noisy, row, col) - load(without_targets, row, col), 0.0)  # 0 under nodata.
            store(estimate, row, col, load(estimate, row, col) + excess)


def restore(
    noisy: Pixels, estimate: Pixels, terms: VarianceTerms, interior: Window, scene: Window, scale: float
) -> Pixels:
    """The interior of the estimate, times `scale`, with its targets and its local mean taken from the noisy plane.

    Both are planes in units of the band's level, and the interior starts on the scene's GRID. `estimate` is finite
    for REACH around it, or TARGET_REACH beyond the scene. `noisy` has NaN for nodata, and gets it outside the scene.
    """
    blank_outside(noisy, scene)
    rows, columns = interior.shape
    cells = -(-rows // GRID), -(-columns // GRID)
    result = np.empty((rows, cells[1] * GRID), np.float32)
    nodes = _gather_residuals(noisy, estimate, terms, interior.row, interior.col, *cells)
    _share_residuals(noisy, estimate, terms, interior.row, interior.col, nodes, scale, result)
    return result[:, :columns]


@inlined
def _with_targets(noisy: Pixels, estimate: Pixels, terms: VarianceTerms, row: int, col: int) -> tuple:
    """The estimate with its point targets back, and each pixel's claim on the power that is missing nearby."""
    background = splat(-math.inf)
    for down, across in _AROUND:
        background = maximum(load(estimate, row + down, col + across), background)
    observed, value = load(noisy, row, col), load(estimate, row, col)
    kept = _target_share(observed, background, terms)
    claim = where(is_nan(observed), 0.0, variance_at(value, terms) * (1.0 - kept))
    return where(kept > 0.0, observed - (observed - value) * (1.0 - kept), value), claim


@kernel
def _gather_residuals(
    noisy: Pixels, estimate: Pixels, terms: VarianceTerms, top: int, left: int, cell_rows: int, cell_columns: int
) -> Pixels:
    """At each corner of the grid's cells, the missing power for each unit of claim, under a tent of weights."""
    sums = np.zeros((2, cell_rows + 3, cell_columns + 3))
    for cell_row in range(cell_rows + 2):
        for cell_col in range(cell_columns + 2):
            row, col = top + (cell_row - 1) * GRID, left + (cell_col - 1) * GRID
            missing_above = missing_below = claims_above = claims_below = splat(0.0)
            for line in range(GRID):
                value, claim = _with_targets(noisy, estimate, terms, row + line, col)
                missing = where(claim > 0.0, load(noisy, row + line, col) - value, 0.0)
                down = _RAMP[line]
                missing_above += missing * (1 - down)
                missing_below += missing * down
                claims_above += claim * (1 - down)
                claims_below += claim * down
            for index, part in enumerate((missing_above, missing_below, claims_above, claims_below)):
                sums[index // 2, cell_row + index % 2, cell_col] += total(part * (1.0 - load(_RAMP, 0)))
                sums[index // 2, cell_row + index % 2, cell_col + 1] += total(part * load(_RAMP, 0))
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
    terms: VarianceTerms,
    top: int,
    left: int,
    nodes: Pixels,
    scale: float,
    out: Pixels,
) -> None:
    """Shares go by the noise's variance. That is the least-squares way, and keeps bright power out of dark areas."""
    for row in range(out.shape[0]):
        cell_row, down = row // GRID, _RAMP[row % GRID]
        for cell_col in range(out.shape[1] // GRID):
            before = nodes[cell_row, cell_col] * (1 - down) + nodes[cell_row + 1, cell_col] * down
            after = nodes[cell_row, cell_col + 1] * (1 - down) + nodes[cell_row + 1, cell_col + 1] * down
            value, claim = _with_targets(noisy, estimate, terms, top + row, left + cell_col * GRID)
            change = claim * (load(_RAMP, 0) * (after - before) + before)
            limit = maximum(value * 0.5, sqrt(claim) * 0.5)  # No pixel is ever pushed through zero into noise.
            store(out, row, cell_col * GRID, (value + maximum(change, -limit)) * scale)
