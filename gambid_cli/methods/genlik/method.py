"""Shrinking each coefficient by the probability that it is signal, given its size and its neighbours'."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.methods.base import Band, TileFilter
from gambid_cli.methods.genlik.wavelets import centred, merge, noise_deviations, split
from gambid_cli.methods.homomorphic import Homomorphic

_SHRUNK = 3  # Levels. One more is computed, as their parent.
_ANALYSIS_LOSS = 3 * (2 ** (_SHRUNK + 1) - 1)
_SYNTHESIS_LOSS = 5 * (2**_SHRUNK - 1)
_BINS = np.linspace(0, 8, 49)  # In noise deviations.
_CERTAIN = 5.0  # Deviations that noise does not reach, whatever the sample held.


class _Evidence(NamedTuple):
    """The log ratio of a feature's densities with and without signal: two lines that meet at zero."""

    crossing: float
    slope_below: float
    slope_above: float

    def at(self, feature: Pixels) -> Pixels:
        gap = feature - self.crossing
        return self.slope_below * np.minimum(gap, 0) + self.slope_above * np.maximum(gap, 0)


class _Model(NamedTuple):
    log_odds: float
    of_size: _Evidence
    of_activity: _Evidence

    def gain(self, size: Pixels, activity: Pixels) -> Pixels:
        log_odds = self.log_odds + self.of_size.at(size) + self.of_activity.at(activity)
        return np.where(size > _CERTAIN, 1, 0.5 + 0.5 * np.tanh(0.5 * log_odds))


_NO_SIGNAL = _Model(-math.inf, _Evidence(0, 0, 0), _Evidence(0, 0, 0))
_ALL_SIGNAL = _NO_SIGNAL._replace(log_odds=math.inf)

# (level and orientation, size, activity, the parent's size), the last three in noise deviations.
_ModelOf = Callable[[tuple[int, int], Pixels, Pixels, Pixels], _Model]


def genlik(band: Band, *, window: int, strength: float) -> TileFilter:
    """`window` holds a coefficient's neighbours, and `strength` multiplies the noise's deviation."""
    stabilised = Homomorphic(band)
    deviations = strength * noise_deviations(stabilised.autocovariance(), _SHRUNK)
    is_valid = ~np.isnan(band.sample)
    models = {}

    def learn(key: tuple[int, int], size: Pixels, activity: Pixels, parent: Pixels) -> _Model:
        models[key] = _fit_model(size[is_valid], activity[is_valid], parent[is_valid])
        return models[key]

    margins = [(0, 0), *[(_ANALYSIS_LOSS // 2, _ANALYSIS_LOSS - _ANALYSIS_LOSS // 2)] * 2]
    sample = np.stack([stabilised.forward(block) for block in band.sample])
    _shrink(np.pad(sample, margins, "symmetric"), window, deviations, learn)

    def denoise(noisy: Pixels, origin: tuple[int, int]) -> Pixels:
        estimate, details = _shrink(noisy, window, deviations, lambda key, *features: models[key])
        for level in reversed(range(_SHRUNK)):
            estimate = merge(estimate, details[level], level)
        return estimate

    return stabilised.tile_filter((_ANALYSIS_LOSS + _SYNTHESIS_LOSS) // 2, denoise, bytes_per_pixel=128)


def _shrink(image: Pixels, window: int, deviations: np.ndarray, model_of: _ModelOf) -> tuple[Pixels, list]:
    """The approximation and the shrunk details of each level, coarse levels guiding fine ones."""
    details = []
    for level in range(_SHRUNK):
        image, bands = split(image, level)
        details.append(bands)
    _, parents = split(image, _SHRUNK)
    shape = parents[0].shape
    for level in reversed(range(_SHRUNK)):
        for orientation, band in enumerate(details[level]):
            per_deviation = np.float32(1 / deviations[level, orientation])
            sizes = abs(centred(band, (shape[-2] + window - 1, shape[-1] + window - 1))) * per_deviation
            size, parent = centred(sizes, shape), abs(parents[orientation]) * per_deviation
            activity = (_window_sums(sizes, window) - size + parent) * np.float32(1 / window**2)
            gain = model_of((level, orientation), size, activity, parent).gain(size, activity)
            details[level][orientation] = centred(band, shape) * gain
        parents = details[level]
    return centred(image, shape), details


def _window_sums(image: Pixels, window: int) -> Pixels:
    for _ in range(2):
        length = image.shape[-1] - window + 1
        image = sum((image[..., k : k + length] for k in range(1, window)), image[..., :length]).swapaxes(-1, -2)
    return image


def _fit_model(size: Pixels, activity: Pixels, parent: Pixels) -> _Model:
    """Signal is first told from noise coarsely: it is large at two levels at once."""
    is_signal = size * parent >= 2.0**2
    signal, noise = int(is_signal.sum()), int((~is_signal).sum())
    of_size, of_activity = _fit_evidence(size, is_signal), _fit_evidence(activity, is_signal)
    if of_size is None or of_activity is None:
        return _ALL_SIGNAL if signal > noise else _NO_SIGNAL
    return _Model(math.log(signal / noise), of_size, of_activity)


def _fit_evidence(feature: Pixels, is_signal: np.ndarray) -> _Evidence | None:
    """None if the two histograms hardly overlap."""
    inside, outside = (np.histogram(feature[mask], _BINS)[0] for mask in (is_signal, ~is_signal))
    usable = (inside > 0) & (outside > 0)
    if usable.sum() < 5:
        return None
    signal, noise = inside / is_signal.sum(), outside / (~is_signal).sum()
    crossing = _BINS[1 + np.argmax(np.cumsum(noise - signal))]
    gaps = ((_BINS[:-1] + _BINS[1:]) / 2 - crossing)[usable]
    ratios = np.log(signal[usable] / noise[usable])
    precision = 1 / (1 / inside[usable] + 1 / outside[usable])

    def slope(side: np.ndarray) -> float:
        weights = precision * gaps * (side if side.any() else 1)
        return max(float(weights @ ratios / (weights @ gaps)), 0.0)

    return _Evidence(float(crossing), slope(gaps < 0), slope(gaps > 0))
