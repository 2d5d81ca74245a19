"""Scores of a result against the noisy image, over the whole scene. Both are intensities."""

import math
from typing import Any

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.halo import interior
from gambid_cli.metrics.moments import Moments, decibels, quotient

_STRUCTURE_LAG = 4
"""Speckle is correlated over two or three pixels; what is still correlated here belongs to the scene."""
HALO = _STRUCTURE_LAG
_BLOCK = 8


def relative_gap(noisy: Pixels, result: Pixels | float) -> Pixels:
    """The ratio mapped to -1..1, where no zero, negative or scatterer can outweigh the rest of the image."""
    with np.errstate(all="ignore"):
        return (noisy - result) / (np.abs(noisy) + np.abs(result))


def residual_sums(result: Pixels, noisy: Pixels) -> dict[str, Any]:
    """Of tiles that have `HALO` pixels around them, NaN beyond the scene, and start on multiples of 8."""
    removed = _block_means(relative_gap(interior(noisy, HALO), interior(result, HALO)) ** 2)
    with np.errstate(all="ignore"):
        ratio = np.where(result > 0, noisy / result, np.nan)
        amplitudes = [np.sqrt(np.where(image > 0, image, np.nan)) for image in (result, noisy)]

        def lagged(lag: int) -> Moments:
            above, beside = (Moments.of(interior(ratio, HALO), interior(ratio, HALO, *at)) for at in _offsets(lag))
            return above + beside

        down, across = (
            Moments.of(*(interior(image, HALO) / interior(image, HALO, *at) for image in amplitudes))
            for at in _offsets(1)
        )
    return {
        "levels": Moments.of(interior(result, HALO), interior(noisy, HALO)),
        "ratio": Moments.of(interior(ratio, HALO), interior(ratio, HALO)),
        "removed": Moments.of(removed, removed),
        "near": lagged(1),
        "far": lagged(_STRUCTURE_LAG),
        "steps": down + across,
    }


def _block_means(values: Pixels) -> Pixels:
    """Of the whole blocks that are at least half valid."""
    rows, columns = (length // _BLOCK for length in values.shape)
    blocks = values[: rows * _BLOCK, : columns * _BLOCK].reshape(rows, _BLOCK, columns, _BLOCK)
    valid = np.isfinite(blocks)
    sums, counts = (part.sum(1, np.float32).sum(2) for part in (np.where(valid, blocks, 0), valid))
    return sums / np.where(counts >= _BLOCK**2 / 2, counts, np.float32("nan"))


def _offsets(lag: int) -> list[tuple[int, int]]:
    return [(lag, 0), (0, lag)]


def residual_scores(sums: dict[str, Any], flat_noise: float) -> dict[str, float]:
    """`flat_noise` is the mean squared `relative_gap` of pure speckle, which an ideal filter removes from every block.

    It is compared block by block, or noise left in one place would cancel structure removed in another.
    """
    ratio, removed, levels = sums["ratio"], sums["removed"], sums["levels"]
    unevenness = quotient(math.sqrt(removed.variance + (removed.mean - flat_noise) ** 2), flat_noise)
    return {
        "bias_db": decibels(levels.a, levels.b),
        "ratio_mean": ratio.mean,
        "ratio_variance": ratio.variance,
        "ratio_correlation": sums["near"].correlation,
        "ratio_structure": sums["far"].correlation,
        "ratio_error": unevenness + abs(quotient(levels.a, levels.b) - 1),
        "epd_roa": quotient(sums["steps"].a, sums["steps"].b),
    }
