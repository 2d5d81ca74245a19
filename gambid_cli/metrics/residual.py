"""Scores of a result against the noisy image, over the whole scene. Both are intensities."""

import math
from typing import Any

import numpy as np

from gambid_cli.arrays import Pixels
from gambid_cli.metrics.moments import Moments, decibels, interior, quotient

_STRUCTURE_LAG = 4
"""Speckle is correlated over two or three pixels; what is still correlated here belongs to the scene."""
HALO = _STRUCTURE_LAG


def residual_sums(result: Pixels, noisy: Pixels) -> dict[str, Any]:
    """Of tiles that have `HALO` pixels around them, NaN beyond the scene. Each entry adds up over tiles."""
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
        "near": lagged(1),
        "far": lagged(_STRUCTURE_LAG),
        "steps": down + across,
    }


def _offsets(lag: int) -> list[tuple[int, int]]:
    return [(lag, 0), (0, lag)]


def residual_scores(sums: dict[str, Any], looks: float) -> dict[str, float]:
    """`looks` is the noisy image's ENL: an ideal filter leaves a ratio image of mean 1 and variance 1 / looks."""
    ratio, structure = sums["ratio"], sums["far"].correlation
    departures = ratio.mean - 1, math.sqrt(ratio.variance * looks) - 1, structure if ratio.variance else 0
    return {
        "bias_db": decibels(sums["levels"].a, sums["levels"].b),
        "ratio_mean": ratio.mean,
        "ratio_variance": ratio.variance,
        "ratio_correlation": sums["near"].correlation,
        "ratio_structure": structure,
        "ratio_error": sum(map(abs, departures)),
        "epd_roa": quotient(sums["steps"].a, sums["steps"].b),
    }
