"""Speckle's looks and correlation, measured on the fourth root of the intensity.

That root is nearly Gaussian and tames bright targets. Unlike the logarithm, it takes zeros.
"""

import math
from functools import cache

import numpy as np

from gambid_cli.noise.blocks import Blocks, cumulants
from gambid_cli.noise.spectrum import Spectrum, fit_spectrum

ONE_LOOK = (0.75, 1.06)
"""Estimates in this range are taken as exactly one look: no radar gives less, and few give slightly more."""


def measure_looks(blocks: Blocks, rough_looks: float) -> tuple[float, Spectrum]:
    """`rough_looks` comes from the intensities themselves."""
    table, contrasts = _root_contrasts()
    linear_share = np.interp(rough_looks, table, (1 - contrasts) / (16 * table * contrasts))
    spectrum = fit_spectrum(blocks.root_spectra(), blocks.overlap, min(float(linear_share), 1.0))
    looks = float(np.interp(-spectrum.variance, -contrasts, table * contrasts)) / spectrum.variance
    looks *= _clutter_factor(blocks, spectrum, looks / rough_looks)
    return 1.0 if ONE_LOOK[0] < looks < ONE_LOOK[1] else looks, spectrum


@cache
def _root_contrasts() -> tuple[np.ndarray, np.ndarray]:
    """For a range of looks, the variance of gamma speckle's fourth root over that root's mean square."""
    table = np.geomspace(0.02, 1e4, 200)
    logs = [2 * math.lgamma(looks + 0.25) - math.lgamma(looks + 0.5) - math.lgamma(looks) for looks in table.tolist()]
    return table, -np.expm1(logs)


def _clutter_factor(blocks: Blocks, spectrum: Spectrum, excess: float) -> float:
    """How many times too few looks are found where small scatterers are everywhere, as in a suburb.

    Their spectrum is the speckle's own. But they add more variance to the intensity than to its root (the `excess`),
    and they turn the logarithm's lean from the dark side to the bright. The factor is near the upper quartile of
    what simulated clutter needs, since too few looks cost such a scene far more than too many.
    """
    if excess < 1:
        return 1.0
    logs, shares = blocks.logarithms(spectrum.weights)
    second, third = cumulants(logs)
    lean = (shares @ third) / (shares @ second) ** 2
    evidence = np.interp(lean, (-0.35, -0.05), (0, 1))
    if evidence:
        # Speckle that was blurred has no lean either, but it has little excess and no bright lean elsewhere.
        second, third = cumulants(blocks.logarithms(np.ones(len(blocks)))[0])
        evidence *= np.interp(excess + 0.4 * np.median(third / second**2), (1.17, 1.32), (0, 1))
    return float((1.75 * math.exp(0.4 * min(lean, 1.5))) ** evidence)
