"""Intensity, amplitude or dB, told from the values alone.

Speckle's logarithm leans to the dark side. Its third cumulant over the square of its second is near -1 for intensity,
and -2 for amplitude, whose logarithm is half as wide. Gaussian noise gives -3. Texture moves all of them towards 0.
"""

import math

import numpy as np

from gambid_cli.noise.blocks import cumulants, dct_basis
from gambid_cli.noise.estimation import Findings, examine, noise_of
from gambid_cli.noise.gamma_moments import log_variance
from gambid_cli.noise.model import Noise

DECIBELS_PER_NEPER = 10 / math.log(10)
DECIBEL_RANGE = (-100.0, 130.0)
ONE_LOOK_DECIBELS = 5.57
AMPLITUDE_LEAN = (-2.3, -1.3)
TEXTURE_WIDTH = 2.5
"""What a blur of this many pixels keeps is left out of the lean."""
FEWEST_AMPLITUDE_LOOKS = 2.4
"""One-look amplitude varies as much as intensity of 3.3 looks. Anything rougher is intensity."""
GRD_AMPLITUDE_LOOKS = (12.0, 50.0)
"""The same for the amplitude of a product of 3 to 12 looks."""


def unit_from_values(sample: np.ndarray) -> str | None:
    """The unit of stored values, as (blocks, rows, columns); None if they are not speckle, or cannot decide."""
    return unit_and_noise(sample)[0]


def unit_and_noise(sample: np.ndarray) -> tuple[str | None, Noise]:
    """The unit, and what `estimate` gives for the values as they are, in about the time of either."""
    findings = examine(sample)
    return _unit(sample, findings) if findings else None, noise_of(findings)


def _unit(sample: np.ndarray, findings: Findings) -> str | None:
    if _is_decibels(findings):
        return "db"
    if findings.law in ("gaussian", "poisson", "poisson-gaussian"):
        # Amplitudes are too little skewed for gamma, and at one level that is all that the choice went by.
        findings = examine(sample, by_distribution=False) or findings
    if not findings.terms.speckle or findings.blocks["mean"].max() <= 0:
        return None
    if np.median(findings.blocks["at_top"]) > 0.02:  # Saturation cuts off the bright tail.
        return None
    if findings.law != "gamma":
        return "intensity" if findings.blocks.pixels.min() < 0 else None
    return _linear_unit(findings)


def _is_decibels(findings: Findings) -> bool:
    blocks, weights = findings.blocks, findings.spectrum.weights
    mean, deviation = blocks["mean"], math.sqrt(np.average(blocks["variance"], weights=weights))
    if mean.min() < DECIBEL_RANGE[0] or mean.max() > DECIBEL_RANGE[1] or deviation > 1.25 * ONE_LOOK_DECIBELS:
        return False
    if (mean < -max(2.0, deviation)).mean() > 0.5:  # Calibrated backscatter lies below 0 dB, and power cannot.
        return True
    skewness = np.average(blocks["skewness"], weights=weights)
    error = math.sqrt(6 / findings.independent_pixels)
    lean = skewness / (deviation / DECIBELS_PER_NEPER)
    return bool(skewness < -4 * error and -1.6 < lean < -0.3 and findings.spectrum.noise_share > 0.5)


def _linear_unit(findings: Findings) -> str | None:
    blocks, spectrum, looks = findings.blocks, findings.spectrum, 1 / findings.terms.speckle
    step = blocks.value_step()
    if 0.75 * step < np.average(blocks["variance"] / blocks["mean"], weights=spectrum.weights) < 1.3 * step:
        return None  # Photon counts lean as amplitudes do, but their variance is their mean.
    if looks < FEWEST_AMPLITUDE_LOOKS:
        return "intensity"
    if spectrum.noise_share < 0.4:
        return None
    lean, typical_lean = _leans(findings)
    error = math.sqrt(6 * looks / findings.independent_pixels)
    if lean < AMPLITUDE_LEAN[1]:
        # Texture with thin dark lines leans as far, but not in most blocks.
        is_speckle = lean > AMPLITUDE_LEAN[0] - error and (spectrum.noise_share > 0.9 or typical_lean < -1.15)
        return "amplitude" if is_speckle and lean < -1 - 1.5 * error and error < 0.45 else None
    if looks < GRD_AMPLITUDE_LOOKS[0]:
        return "intensity" if lean > -1.7 + 2 * error else None
    if min(spectrum.correlation) > 0.45:
        # Resampling blurs the lean away. Such products are amplitudes when they come in whole numbers.
        return "amplitude" if step and looks < GRD_AMPLITUDE_LOOKS[1] else None
    return "intensity" if -1.7 + 2.5 * error < lean < -0.6 else None


def _leans(findings: Findings) -> tuple[float, float]:
    """The lean of the flattest blocks' fine detail, scaled by the speckle's own variance; and their median lean."""
    logs, shares = findings.blocks.logarithms(findings.spectrum.weights)
    side = findings.blocks.side
    basis = dct_basis(side)
    blur = (basis.T * np.exp(-0.5 * (TEXTURE_WIDTH * np.pi * np.arange(side) / side) ** 2)).astype(np.float32) @ basis
    second, third = cumulants(logs - blur @ logs @ blur)
    lean = (shares @ third) / (shares @ second) / log_variance(1 / findings.terms.speckle)
    lean /= 1 - 8 / side**2  # Centring a few pixels takes away part of their skewness.
    second, third = cumulants(logs)
    leans = third / second**2
    order = leans.argsort()
    return float(lean), float(leans[order[np.searchsorted(shares[order].cumsum(), 0.5)]])
