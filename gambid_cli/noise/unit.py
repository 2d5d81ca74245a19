"""Intensity, amplitude or dB, told from the values alone.

Speckle's logarithm leans to the dark side. Its third cumulant over the square of its second is near -1 for intensity,
and -2 for amplitude, whose logarithm is half as wide. Gaussian noise gives -3. Texture moves all of them towards 0.
"""

import math

import numpy as np

from gambid_cli.noise.estimation import Findings, examine

DECIBELS_PER_NEPER = 10 / math.log(10)
DECIBEL_RANGE = (-100.0, 130.0)
ONE_LOOK_DECIBELS = 5.57
AMPLITUDE_LEAN = (-2.45, -1.35)
FEWEST_AMPLITUDE_LOOKS = 2.7
"""One-look amplitude varies as much as intensity of 3.3 looks. Anything rougher is intensity."""
GRD_AMPLITUDE_LOOKS = (12.0, 50.0)
"""The same for the amplitude of a product of 3 to 12 looks."""


def unit_from_values(sample: np.ndarray) -> str | None:
    """The unit of stored values, as (blocks, rows, columns); None if they are not speckle, or cannot decide."""
    findings = examine(sample, by_skewness=False)
    if findings is None:
        return None
    if _is_decibels(findings):
        return "db"
    if not findings.terms.speckle or findings.blocks["mean"].max() <= 0:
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
    lean, width = blocks.log_lean(spectrum.weights)
    if looks < FEWEST_AMPLITUDE_LOOKS:
        return "intensity"
    error = math.sqrt(6 / findings.independent_pixels) / width
    if spectrum.noise_share < 0.4:
        return None
    if lean < AMPLITUDE_LEAN[1]:
        return "amplitude" if AMPLITUDE_LEAN[0] - error < lean < -1.05 - 2.5 * error and error < 0.3 else None
    if GRD_AMPLITUDE_LOOKS[0] < looks < GRD_AMPLITUDE_LOOKS[1] and min(spectrum.correlation) > 0.45:
        # Resampling blurs away the lean of such products. Those that come in whole numbers are amplitudes.
        return "amplitude" if step else None
    return "intensity" if lean > -1.7 + 2 * error else None
