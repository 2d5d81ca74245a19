"""Noise told from texture by the shape of their spectra.

The flattest blocks' spectra are pooled and fitted by

    variance * S(correlation) + texture * (frequency^2 + KNEE^2)^(-slope / 2)

where S is the spectrum of unit noise whose correlation at lag d is correlation^(d^2) on each axis. Even the flattest
blocks of a scene hold some texture, and without its term it would be counted as noise.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from gambid_cli.core.jit import kernel
from gambid_cli.noise.blocks import dct_basis
from gambid_cli.noise.bounded import solve_bounded

KNEE = 0.35
USUAL_SLOPE, SLOPE_SPREAD, SLOPES = 7.0, 3.0, (5.0, 16.0)
RANKING_KNEE = 0.15
"""Blocks are ranked by a coarser texture, since edges and shading are what spoil them most."""
FLAT_SHARE = 0.1
"""Blocks count in full while they are as flat as this share of them."""
TOLERANCE = 0.8
FLOOR = 0.1
"""Real PSFs are not Gaussian, so frequencies where S is below this say little about its width."""
MOST_TRUSTED = 60
"""However many blocks are pooled, the model's own error leaves the spectrum no surer than this many would."""
HIGHEST_CORRELATION = 0.95
STEPS = 14
LEAST_SHARE = 0.9
"""Of the spectrum, at the frequency where noise has most of it."""
HARMONIC = 2.6
"""The bent part of a root of speckle correlates as the speckle's correlation to about this power."""


@dataclass(frozen=True)
class Spectrum:
    variance: float
    correlation: tuple[float, float]
    noise: np.ndarray
    """S at each frequency."""
    texture: np.ndarray
    """What the flattest blocks hold besides, in the same unit."""
    weights: np.ndarray
    """How much each block counted, from 0 to 1."""

    @property
    def noise_share(self) -> float:
        """How much of the flattest blocks' variance is noise."""
        inner = off_axes(math.isqrt(len(self.noise)))
        return float(self.noise[inner].sum() / (self.noise + self.texture)[inner].sum())


def fit_spectrum(powers: np.ndarray, overlap: float, linear_share: float = 1.0, textured: bool = True) -> Spectrum:
    """Fit the spectra of blocks, as (blocks, frequencies), scaled so that their noise is alike.

    For the spectra of a root of speckle, `linear_share` is the part of its variance that is linear in the speckle.
    The correlation found is then that of the speckle itself.
    """
    side = math.isqrt(powers.shape[1])
    curves, weights = np.zeros((2, side * side)), np.zeros(len(powers))
    tables = _lag_table(side), _wavelengths(side, KNEE), texture_shape(side)
    variance, down, along = _fit(powers, *tables, float(overlap), linear_share, textured, curves, weights)
    noise, texture = curves
    # Under texture that is strong at every frequency, the fit can shrink the noise without end.
    share = (noise / (noise + texture + 1e-12))[off_axes(side)].max()
    raised = max(LEAST_SHARE / float(share), 1.0) if share else 1.0
    return Spectrum(variance * raised, (down, along), noise, np.maximum((noise + texture) / raised - noise, 0), weights)


@cache
def off_axes(side: int) -> np.ndarray:
    """Frequencies that vary both ways. The others hold ramps, stripes and upright edges."""
    return (np.indices((side, side)) > 0).all(0).ravel()


@cache
def texture_shape(side: int) -> np.ndarray:
    """A typical texture's spectrum, of unit mean."""
    shape = np.exp(2.5 * _wavelengths(side, RANKING_KNEE))
    shape[0] = 0
    return shape / shape.mean()


@cache
def _lag_table(side: int) -> np.ndarray:
    """How much the covariance at each lag (column) adds to each DCT coefficient's variance (row)."""
    basis = dct_basis(side).astype(np.float64)
    return np.stack([(2 - (lag == 0)) * (basis[:, lag:] * basis[:, : side - lag]).sum(1) for lag in range(side)], 1)


@cache
def _wavelengths(side: int, knee: float) -> np.ndarray:
    """Logarithm of each coefficient's wavelength, levelled off at the knee."""
    squares = np.sin(np.pi * np.arange(side) / (2 * side)) ** 2
    return -0.5 * np.log(4 * (squares[:, None] + squares + knee**2)).ravel()


@kernel
def _fit(
    powers: np.ndarray,
    lags: np.ndarray,
    wavelengths: np.ndarray,
    typical: np.ndarray,
    overlap: float,
    linear_share: float,
    textured: bool,
    curves: np.ndarray,
    weights: np.ndarray,
) -> tuple[float, float, float]:
    """Alternate between choosing flat blocks and Gauss-Newton steps on the likelihood of their pooled spectrum."""
    side, size = len(lags), len(wavelengths)
    variance, texture, down, along, slope = 1.0, 0.0, 0.3, 0.3, USUAL_SLOPE
    noise, pooled, slopes = np.zeros((3, size)), np.zeros(size), np.zeros(5)
    count = 1.0
    for step in range(STEPS + 1):
        _noise_spectrum(lags, down, along, linear_share, noise)
        if step % 3 == 0 and step < 9:
            count = min(_pool_flattest(powers, noise[0], typical, side, pooled, weights) / overlap, MOST_TRUSTED)
        if step == 0:
            variance = 1e-30
            for k in range(1, size):
                variance += pooled[k] / size
        normal, target = np.zeros((5, 5)), np.zeros(5)
        for k in range(size):
            shape = np.exp(slope * wavelengths[k]) * textured
            curves[0, k], curves[1, k] = noise[0, k], texture * shape
            if k < side or k % side == 0:
                continue
            slopes[0], slopes[1], slopes[2], slopes[3] = noise[0, k], shape, noise[1, k], noise[2, k]
            slopes[4] = texture * shape * wavelengths[k]
            weight = 0.5 * count / (noise[0, k] + texture * shape + FLOOR) ** 2
            for i in range(5):
                target[i] += weight * slopes[i] * pooled[k] / variance
                for j in range(5):
                    normal[i, j] += weight * slopes[i] * slopes[j]
        if step == STEPS:
            break
        normal[4, 4] += SLOPE_SPREAD**-2
        target[4] += (USUAL_SLOPE - slope) * SLOPE_SPREAD**-2
        slopes[0], slopes[1], slopes[2], slopes[3], slopes[4] = 0.5, 0.0, -down, -along, SLOPES[0] - slope
        change = solve_bounded(normal, target, slopes)
        # The whole step is shortened, since its parts make up for each other.
        reach = max(1.0, change[0] - 1, abs(change[2]) / 0.25, abs(change[3]) / 0.25, abs(change[4]) / 1.5)
        growth = 1 + (change[0] - 1) / reach
        variance, texture = variance * growth, (texture + (change[1] - texture) / reach) / growth
        down = min(down + change[2] / reach, HIGHEST_CORRELATION)
        along = min(along + change[3] / reach, HIGHEST_CORRELATION)
        slope = min(slope + change[4] / reach, SLOPES[1])
    return variance, down, along


@kernel
def _noise_spectrum(lags: np.ndarray, down: float, along: float, linear_share: float, out: np.ndarray) -> None:
    """S, and its derivatives by the two correlations, in the rows of `out`."""
    side = len(lags)
    for part in range(2):
        share, power = (1 - linear_share, HARMONIC) if part else (linear_share, 1.0)
        axes = np.zeros((2, 2, side))
        for axis in range(2):
            correlation = max(along if axis else down, 1e-9)
            for lag in range(side):
                covariance = np.exp(max(power * lag * lag * np.log(correlation), -99.0))
                for i in range(side):
                    axes[axis, 0, i] += lags[i, lag] * covariance
                    axes[axis, 1, i] += lags[i, lag] * covariance * power * lag * lag / correlation
        for row in range(3):
            for i in range(side):
                for j in range(side):
                    term = share * axes[0, int(row == 1), i] * axes[1, int(row == 2), j]
                    out[row, i * side + j] = term + part * out[row, i * side + j]


@kernel
def _pool_flattest(
    powers: np.ndarray, noise: np.ndarray, typical: np.ndarray, side: int, pooled: np.ndarray, weights: np.ndarray
) -> float:
    """Average the spectra of the flattest blocks into `pooled`, and return how many blocks that amounts to.

    Blocks are ranked on one half of their coefficients and averaged on the other. Ranked and averaged on the same
    ones, those whose noise happens to be weak would win.
    """
    blocks, size = powers.shape
    probe, total, scores = np.zeros(size, np.float32), np.zeros(size, np.float32), np.zeros(blocks)
    count = 0.0
    for half in range(2):
        expected, spread = 0.0, 0.0
        for k in range(size):
            shape = 0.6 * typical[k]
            ranks = k > 0 and (k // side + k % side) % 2 == half
            probe[k], total[k] = shape / (noise[k] + FLOOR + 0.3 * shape) ** 2 if ranks else 0.0, 0.0
            expected += probe[k] * noise[k]
            spread += 2 * (probe[k] * noise[k]) ** 2
        spread = min(np.sqrt(spread) / expected, 0.7)
        for block in range(blocks):
            score = np.float32(0)
            for k in range(size):
                score += probe[k] * powers[block, k]
            scores[block] = score
        flat = max(_quantile(scores, FLAT_SHARE), 1e-30) / (1 - 0.67 * spread)
        first, second = 0.0, 0.0
        for block in range(blocks):
            weight = (1 + (max(scores[block] / flat - 1, 0.0) / (TOLERANCE * spread)) ** 2) ** -2
            weights[block] = 0.5 * weight + half * weights[block]
            first, second = first + weight, second + weight * weight
            if weight > 1e-6:
                for k in range(size):
                    total[k] += np.float32(weight) * powers[block, k]
        for k in range(size):
            if (k // side + k % side) % 2 != half:
                pooled[k] = total[k] / first
        count += 0.5 * first * first / second
    return count


@kernel
def _quantile(values: np.ndarray, share: float) -> float:
    """Of positive values, by bisection, which compiles in a fraction of the time that a sort takes."""
    low, high = 1e-30, 1e30
    for _ in range(24):
        middle, below = np.sqrt(low * high), 0
        for k in range(len(values)):
            below += values[k] <= middle
        low, high = (low, middle) if below >= share * len(values) else (middle, high)
    return high
