"""The blocks that the estimator's network looks at, and what it is shown of each. Training uses the same code."""

import math
from typing import NamedTuple

import numpy as np

from gambid_cli.core.arrays import Pixels

SIDE = 32
TRAITS, HEIGHTS = 9, 6
_CELL = 8
_FEWEST_BLOCKS, _MOST_BLOCKS = 24, 96
_SATURATED_SHARE, _FEWEST_UNSATURATED = 0.01, 4
_NOISE_REACH, _BRIGHTEST = 8, 300
"""In spans from the median to the upper quartile. One-look speckle has 1% of its power beyond the first."""
_PIXELS_A_BLOCK = 2 * SIDE**2
"""A small image shows half of its pixels, so that the estimate stays a small part of its run."""
_L_MOMENTS = (
    np.polynomial.legendre.legvander(np.arange(1 - _CELL**2, _CELL**2, 2) / _CELL**2, 3).astype(np.float32) / _CELL**2
)
"""What turns a cell's sorted values into its first four L-moments (Hosking 1990), which bright points barely move."""
_SKEWNESS_OF_L_SKEWNESS = 2 * math.sqrt(3 * math.pi)
"""For a law that is near Gauss's."""


class Blocks(NamedTuple):
    planes: Pixels
    """(block, row, column, 3): contrast, finest detail and holes. No scale or offset of the image can change them."""
    traits: Pixels
    """(block, TRAITS): how each block compares with the others, and the shape of its values. The same holds."""
    heights: Pixels
    """(block, HEIGHTS): where zero lies. Only the choice of the image's kind sees these."""
    level: np.ndarray
    spread: np.ndarray
    """How far a block's values stray from its level. The network gives the noise's deviation as a multiple of this."""
    skewness: float


def without_solid_cells(blocks: Pixels) -> Pixels:
    """NaN for cells of one value. Masks and saturation make them, and they would pass for ground without noise."""
    cells = _cells(blocks)
    is_solid = (cells == cells[..., :1]).all(-1).reshape(len(blocks), SIDE // _CELL, SIDE // _CELL)
    if not is_solid.any():
        return blocks
    # The mask's ragged rim has the same value as its cells.
    value = np.where(is_solid.reshape(len(blocks), -1), cells[..., 0], np.nan)
    low, high = (reduce.reduce(value, axis=1)[:, None, None] for reduce in (np.fmin, np.fmax))
    return np.where((blocks == low) | (blocks == high), np.float32(np.nan), blocks)


def _cells(blocks: Pixels) -> Pixels:
    across = SIDE // _CELL
    return blocks.reshape(-1, across, _CELL, across, _CELL).swapaxes(2, 3).reshape(len(blocks), -1, _CELL**2)


def describe(blocks: Pixels) -> Blocks:
    """From (block, SIDE, SIDE), with NaN for holes. Each block must hold two different values."""
    holes = np.isnan(blocks)
    filled = 1 - holes.mean((1, 2), dtype=np.float32)
    blocks, ground = _scatterers_dimmed_and_gone(blocks)
    # The median of the cells' means is near the mean of the ground, and no bright point moves it.
    if has_holes := holes.any():
        counts = _cells(~holes).sum(-1)
        means = np.sort(_cells(np.where(holes, 0, ground)).sum(-1) / np.where(counts, counts, np.nan), -1)
        level = np.take_along_axis(means, (counts > 0).sum(-1, keepdims=True) // 2, -1)[:, 0].astype(np.float32)
    else:
        level = _middle(_cells(ground).mean(-1))
    centred = blocks - level[:, None, None]
    if has_holes:
        centred[holes] = 0
    detail = centred[:, 2:] + centred[:, :-2] - 2 * centred[:, 1:-1]
    detail = detail[:, :, 2:] + detail[:, :, :-2] - 2 * detail[:, :, 1:-1]
    spread = _typical(centred) / filled**2
    fine = _typical(detail) / filled**2 + 1e-4 * spread
    planes = np.empty((*detail.shape, 3), np.float32)
    planes[..., 0] = _compressed(centred[:, 1:-1, 1:-1] / spread[:, None, None])
    planes[..., 1] = _compressed(detail / fine[:, None, None])
    planes[..., 2] = holes[:, 1:-1, 1:-1]
    logs = np.log([spread, fine], dtype=np.float64)
    usual = logs.mean(1, keepdims=True)
    rise = np.arcsinh((level - np.sort(level)[len(level) // 2]) / math.exp(usual[0, 0]))
    cells = np.sort(_cells(centred), -1) @ _L_MOMENTS
    scale = cells[..., 1] + 1e-3 * spread[:, None]
    skewness, kurtosis, scales = cells[..., 2] / scale, cells[..., 3] / scale, np.sort(scale, -1) / spread[:, None]
    shape = [
        8 * skewness.mean(1),
        8 * _middle(skewness),
        15 * kurtosis.mean(1) - 2,
        *np.log(scales[:, [8, 3]].T).clip(-3),
    ]
    traits = np.stack([logs[1] - logs[0], *(logs - usual).clip(-6, 6), rise.clip(-8, 8) / 2, *shape], 1)
    lowest = np.fmin.reduce(blocks, axis=(1, 2))
    signs = [(each.mean((1, 2)) / filled) ** 0.25 for each in (blocks < 0, blocks == 0)]
    # Speckle's skewness goes with its contrast: twice as fast for intensity as for amplitude.
    contrast = _middle(scale / np.maximum(cells[..., 0] + level[:, None], scale))
    lean = (skewness.mean(1) / (contrast + 0.01)).clip(-2, 2) * 2
    heights = np.stack(
        [*np.arcsinh(2 * np.array([level, lowest]) / spread).clip(-8, 8) / 2, *signs, 5 * contrast, lean], 1
    )
    usual_skewness = _SKEWNESS_OF_L_SKEWNESS * float(np.median(skewness.mean(1)))
    return Blocks(planes, traits.astype(np.float32), heights.astype(np.float32), level, spread, usual_skewness)


def _scatterers_dimmed_and_gone(blocks: Pixels) -> tuple[Pixels, Pixels]:
    """One very bright point would rule a block's spread, and in a town every cell has one that lifts its level."""
    ordered = np.sort(blocks[:, ::2, ::2].reshape(len(blocks), -1), -1)
    ranks = np.outer(np.count_nonzero(~np.isnan(ordered), axis=1), [2, 3]).astype(int) // 4
    median, quartile = np.take_along_axis(ordered, ranks, -1).T[..., None, None]
    span = np.where(quartile > median, quartile - median, np.float32(np.inf))
    brightest, reach = median + _BRIGHTEST * span, median + _NOISE_REACH * span
    return np.where(blocks > brightest, brightest, blocks), np.where(blocks > reach, median, blocks)


def _middle(values: np.ndarray) -> np.ndarray:
    """The median of each block's 16 cells."""
    return np.sort(values, -1)[:, 7:9].mean(-1)


def _typical(values: Pixels) -> np.ndarray:
    """A size that outliers barely move, and that stays above zero when most values are zero."""
    return np.sqrt(np.abs(values)).mean((1, 2)) ** 2


def _compressed(values: Pixels) -> Pixels:
    return np.copysign(np.log(np.minimum(np.abs(values), np.float32(1e3)) + 1), values)


def cut(sample: Pixels) -> Pixels:
    """Blocks spread evenly over a sample of (patch, row, column), fullest first."""
    sample = _at_least_a_block(sample)
    wanted = min(max(sample.size // _PIXELS_A_BLOCK, _FEWEST_BLOCKS), _MOST_BLOCKS)
    step = SIDE if sample.size >= wanted * SIDE**2 else SIDE // 2
    starts = [np.linspace(0, side - SIDE, -(-(side - SIDE) // step) + 1).astype(int) for side in sample.shape[1:]]
    places = np.stack(np.meshgrid(np.arange(len(sample)), *starts, indexing="ij"), -1).reshape(-1, 3)
    # Steps of the golden ratio cover the sample evenly, however soon they stop.
    places = places[np.argsort(np.arange(len(places)) * (math.sqrt(5) - 1) / 2 % 1)]
    windows = np.lib.stride_tricks.sliding_window_view(sample, (SIDE, SIDE), (1, 2))
    found = np.empty((0, SIDE, SIDE), np.float32)
    for start in range(0, len(places), wanted):
        blocks = without_solid_cells(windows[tuple(places[start : start + wanted].T)])
        found = np.concatenate([found, blocks[varies(blocks)]])
        filled = 1 - np.isnan(found).mean((1, 2))
        if np.count_nonzero(filled > 0.9) >= 0.75 * wanted:
            break
    order = np.argsort(-filled, kind="stable")[:wanted]
    return _unsaturated(found[order[filled[order] >= 0.5 * filled.max(initial=0)]])


def _unsaturated(blocks: Pixels) -> Pixels:
    """A ceiling takes noise from bright blocks and bends the law, so they are left out if enough others remain."""
    is_clear = (blocks == np.fmax.reduce(blocks, axis=None, initial=-np.inf)).mean((1, 2)) < _SATURATED_SHARE
    return blocks[is_clear] if np.count_nonzero(is_clear) >= _FEWEST_UNSATURATED else blocks


def _at_least_a_block(sample: Pixels) -> Pixels:
    """Rows and columns without data are dropped, a thin strip is folded, and what is still too small is mirrored."""
    if np.isnan(sample[:, [0, -1]]).any() and (has_data := ~np.isnan(sample)).any():
        sample = sample[:, has_data.any((0, 2))][..., has_data.any((0, 1))]
    count, rows, columns = sample.shape
    if rows < SIDE <= columns // 2:
        sample = (
            sample[..., : columns // SIDE * SIDE].reshape(count, rows, -1, SIDE).swapaxes(1, 2).reshape(1, -1, SIDE)
        )
    elif columns < SIDE <= rows // 2:
        return _at_least_a_block(sample.swapaxes(1, 2)).swapaxes(1, 2)
    short = [(0, max(SIDE - side, 0)) for side in sample.shape[1:]]
    return np.pad(sample, [(0, 0), *short], "symmetric") if np.any(short) else sample


def varies(blocks: Pixels) -> np.ndarray:
    return np.fmax.reduce(blocks, axis=(1, 2)) > np.fmin.reduce(blocks, axis=(1, 2))
