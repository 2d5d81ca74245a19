"""How well a template agrees with a window of speckled ground that has a texture of its own.

The gamma likelihood takes ground without the object for flat. Land is not: it has steady scatterers, and fields that
brighten and darken. A scatterer that falls on any bright pixel of the template then earns a gain that speckle never
would. So the evidence for a match comes from Rao's score test under the Fisher law, which is speckle times a
heavy-tailed texture. That test correlates the template's logarithm with x / (x + knee): linear in the intensity x, as
speckle demands, until it levels off for scatterers.
"""

import math

import numpy as np
from scipy import fft, special

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import inlined
from gambid_cli.core.simd import LANES, exp, is_nan, load, splat, total, where
from gambid_cli.matching.power_fit import PowerLaw
from gambid_cli.noise import gamma_moments

_KNEE = 0.5  # Of the law's ceiling: 12 dB above a window's geometric mean at one look.
_BROAD = 0.25  # Shading is what a blur over this share of the template's side leaves.
_SHADING_WEIGHT = 0.5  # A lower weight finds little more on land and loses plain edges on flat ground.


def detail_weights(logs: np.ndarray) -> np.ndarray:
    """A template's logarithm with less of its broad shading, which any field's edge imitates."""
    valid = ~np.isnan(logs)
    # A Gaussian blur with mirrored edges, by cosine transform since it is hundreds of pixels wide for large templates.
    blur = np.exp(-((np.pi * _BROAD) ** 2) * (np.indices(logs.shape) ** 2).sum(0) / 2)
    sums, counts = (fft.idctn(blur * fft.dctn(each)) for each in (np.where(valid, logs, 0.0), valid * 1.0))
    return logs - (1 - _SHADING_WEIGHT) * sums / np.where(valid, counts, 1.0)


def levelled_skew(law: PowerLaw) -> float:
    """The skewness of x / (x + knee) under pure speckle."""
    speckle = special.gammaincinv(law.looks, np.linspace(0, 1, 8001)[1::2]) / law.looks
    levelled = speckle / (speckle + _KNEE * law.ceiling * math.exp(gamma_moments.log_bias(law.looks)))
    return float(np.mean((levelled - levelled.mean()) ** 3) / levelled.std() ** 3)


@inlined
def agreement(patch: Pixels, weights: Pixels, law: PowerLaw) -> float:
    """The test's correlation, for one row of log intensities and one of `detail_weights`, with NaN for nodata."""
    counts = log_sums = splat(0.0)
    for at in range(0, weights.shape[1], LANES):
        missing = is_nan(load(patch, 0, at) + load(weights, 0, at))
        counts, log_sums = counts + where(missing, 0.0, 1.0), log_sums + where(missing, 0.0, load(patch, 0, at))
    pixels = max(total(counts), 1.0)
    knee = _KNEE * law.ceiling
    log_knee, typical = total(log_sums) / pixels + math.log(knee), 1 / (1 + knee)
    xs = ws = xx = ww = xw = splat(0.0)
    for at in range(0, weights.shape[1], LANES):
        logs, w = load(patch, 0, at), load(weights, 0, at)
        missing = is_nan(logs + w)
        # Less its typical value, so that float32 sums keep the digits of faint noise.
        x, w = where(missing, 0.0, splat(1.0) / (exp(-logs + log_knee) + 1.0) - typical), where(missing, 0.0, w)
        xs, ws, xx, ww, xw = xs + x, ws + w, xx + x * x, ww + w * w, xw + x * w
    x_sum, w_sum = float(total(xs)), float(total(ws))
    spreads = (total(xx) - x_sum**2 / pixels) * (total(ww) - w_sum**2 / pixels)
    return (total(xw) - x_sum * w_sum / pixels) / math.sqrt(spreads) if spreads > 0 else 0.0
