"""Scores of a result against the noisy image, over the whole scene. Both are intensities."""

from typing import Any

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.halo import interior
from gambid_cli.metrics.moments import Moments, decibels, quotient

_STRUCTURE_LAG = 4
"""Speckle is correlated over two or three pixels; what is still correlated here belongs to the scene."""
HALO = _STRUCTURE_LAG


def residual_sums(result: Pixels, noisy: Pixels) -> dict[str, Any]:
    """Of tiles that have `HALO` pixels around them, NaN beyond the scene."""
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


def residual_scores(sums: dict[str, Any]) -> dict[str, float]:
    ratio, levels = sums["ratio"], sums["levels"]
    return {
        "bias_db": decibels(levels.a, levels.b),
        "ratio_mean": ratio.mean,
        "ratio_variance": ratio.variance,
        "ratio_correlation": sums["near"].correlation,
        "ratio_structure": sums["far"].correlation,
        "epd_roa": quotient(sums["steps"].a, sums["steps"].b),
    }
