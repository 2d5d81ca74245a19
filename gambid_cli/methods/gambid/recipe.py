"""From a band's noise and the fitted constants to the settings of each stage.

`training/engine.py` fits constants.json through these same functions, so they take `xp`: NumPy or PyTorch.
Every constant is a straight function of the noise's contrast, its correlation, and how much of it is additive, and
how much is photon noise.
"""

import functools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gambid_cli.arrays import singles
from gambid_cli.methods.gambid.polish import Polish
from gambid_cli.methods.gambid.weighting import Weighting
from gambid_cli.methods.gambid.wiener import Pass
from gambid_cli.methods.radiometry import law_of
from gambid_cli.noise.gamma_moments import log_variance
from gambid_cli.noise.laws import Variance

CONSTANTS = Path(__file__).with_name("constants.json")
PASSES = ((8, 4), (16, 8), (4, 1))
"""The size and stride of the blocks in each pass of the refinement."""
SAMPLE_DEVIATION = 6 / 21
"""Of the Gaussian from which neighbours are drawn, as a share of the window."""
_LEAST_COMPRESSION = 0.1
"""Softening divides by it, and a root is infinitely steep at 0: less would let one negative value blow up."""


class Grain(NamedTuple):
    """The noise at the band's typical level."""

    contrast: float
    """Its deviation over that level."""
    skew: float
    """How fast its deviation grows with the level: 1 / sqrt(looks) for speckle, 0 for Gaussian noise."""
    correlation: tuple[float, float]
    photons: float
    """The share of its variance that goes with the level. Such images come through optics, and are smoother."""
    white: float
    """See `Variance.white_share`."""

    @property
    def overall_correlation(self) -> tuple[float, float]:
        return self.correlation[0] * (1 - self.white), self.correlation[1] * (1 - self.white)


class Softening(NamedTuple):
    """How noisy values are drawn towards a pilot, so that their noise is nearly Gaussian: see `pointwise.soften`."""

    compression: float
    stretch: float
    lift: float


@functools.cache
def fitted_constants() -> dict[str, np.ndarray]:
    return {name: np.array(values) for name, values in json.loads(CONSTANTS.read_text()).items()}


def _for_grain(constants: Any, grain: Grain) -> Any:
    contrast, correlation = min(grain.contrast, 1.1), min(sum(grain.overall_correlation) / 2, 0.8)
    additive = 1 - min(grain.skew / grain.contrast, 1)
    traits = (1, 2 * contrast - 1.2, 2 * correlation - 0.6, additive, grain.photons)
    return sum(slopes * trait for slopes, trait in zip(constants, traits, strict=True))


def _sigmoid(x: Any, xp: Any) -> Any:
    return 1 / (1 + xp.exp(-x))


def grain_of(noise: Variance, level: float) -> Grain:
    law = law_of(noise, level)
    deviation = max(law.speckle + law.gain + law.constant, law.least) ** 0.5
    photons = min(law.gain / deviation**2, 1)
    return Grain(
        deviation, (law.speckle + law.gain / 2) / deviation, noise.correlation, photons, noise.white_share(level)
    )


def guide_blur(grain: Grain) -> tuple[float, float]:
    """The side tap, down and across, of the light blur that tames few-look noise before patches are compared."""
    down, across = (0.014 + 0.14 * min(grain.contrast, 1.1) ** 2 * (1 - value) for value in grain.overall_correlation)
    return down, across


def blurred_noise(blur: tuple[float, float], correlation: tuple[float, float]) -> tuple[float, tuple[float, float]]:
    """The share of the noise's variance that a blur with these side taps leaves, and its correlation after that."""
    variance, correlations = 1.0, []
    for tap, value in zip(blur, correlation, strict=True):
        overlap = np.convolve([tap, 1 - 2 * tap, tap], [tap, 1 - 2 * tap, tap])
        lag_0, lag_1 = (overlap @ max(value, 0) ** (np.arange(lag - 2, lag + 3) ** 2) for lag in (0, 1))
        variance *= float(lag_0)
        correlations.append(float(lag_1 / lag_0))
    return variance, (correlations[0], correlations[1])


def guide_noise(grain: Grain) -> tuple[float, tuple[float, float]]:
    """The variance of the stabilised guide's noise, and its correlation down and across."""
    variance, correlation = blurred_noise(guide_blur(grain), grain.overall_correlation)
    looks = 1 / max(min(grain.skew, 1.5) ** 2 * variance, 1e-4)
    return variance * looks * log_variance(looks), correlation


def correlation_at(offsets: np.ndarray, correlation: tuple[float, float]) -> np.ndarray:
    return np.prod(np.maximum(correlation, 0) ** offsets**2, axis=1)


def weighting_of(constants: Mapping[str, Any], grain: Grain, offsets: np.ndarray, xp: Any = np) -> Weighting:
    """For offsets (sample, 2) within one image."""
    steepness, allowance, nearness, shared, own_share, least = _for_grain(constants["weighting"], grain)
    variance, guide_correlation = guide_noise(grain)
    # A near neighbour shares the pixel's noise, so it looks more alike than it is, and has less to add.
    expected = 2 * variance * (1 - xp.asarray(correlation_at(offsets, guide_correlation)))
    priors = xp.exp(-0.02 * nearness * xp.asarray((offsets**2).sum(axis=1)))
    priors = priors * (1 - _sigmoid(shared, xp) * xp.asarray(correlation_at(offsets, grain.overall_correlation)))
    return Weighting(
        np.column_stack([np.zeros(len(offsets), np.intp), offsets]),
        priors,
        xp.exp(steepness) / expected,
        xp.exp(steepness) * allowance,
        xp.exp(own_share),
        xp.exp(least),
    )


@functools.cache
def cosine_basis(size: int) -> np.ndarray:
    basis = np.cos(np.pi / size * np.outer(np.arange(size), np.arange(size) + 0.5))
    return basis / np.linalg.norm(basis, axis=1, keepdims=True)


@functools.cache
def _block_geometry(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each basis function's overlap with itself by lag; what sets coefficients apart; how many neighbours each has."""
    overlaps = np.array([np.correlate(row, row, "full") for row in cosine_basis(size)])
    down, across = np.indices((size, size)).reshape(2, -1)
    traits = np.stack([np.ones(size**2), np.log(np.hypot(down, across) / size + 0.05) + 0.7, down * across == 0], 1)
    neighbours = np.prod([3 - (axis == 0) - (axis == size - 1) for axis in (down, across)], axis=0)
    return overlaps, traits, neighbours - ((down < 2) & (across < 2))


def pass_of(constants: Mapping[str, Any], number: int, grain: Grain, xp: Any = np) -> tuple[Softening, Pass]:
    size, stride = PASSES[number]
    scalars, shapes = (_for_grain(constants[f"{name}-{number}"], grain) for name in ("pass", "table"))
    compression, stretch, lift, white, sharpening, mean_share, least_residue, taper = scalars[:8]
    overlaps, traits, neighbours = _block_geometry(size)

    down, across = (overlaps @ max(value, 0) ** np.arange(1 - size, size) ** 2 for value in grain.correlation)
    # Speckle is not Gaussian, so some of it is white however smooth its field is.
    white = _sigmoid(white + float(np.log(max(grain.skew, 0.2))), xp) * (1 - grain.white) + grain.white
    variance = xp.asarray(np.maximum(np.outer(down, across).ravel(), 0)) * (1 - white) + white
    columns = xp.asarray(traits) @ shapes[:3] + xp.log(variance)[:, None] * (shapes[3] / 2)
    varies = xp.asarray(np.arange(size**2) > 0)  # The block's mean is not shrunk, and says nothing of its detail.
    own, near = xp.exp(columns[:, 0]) / variance, xp.exp(columns[:, 1]) / xp.asarray(neighbours)
    table = xp.column_stack([varies / variance, varies * variance, own, near, columns[:, 2:]])
    return Softening(_sigmoid(compression, xp).clip(_LEAST_COMPRESSION, 1), stretch, lift), Pass(
        size,
        stride,
        table,
        tuple(scalars[8:11]),
        tuple(scalars[11:14]),
        xp.exp(sharpening),
        tuple(scalars[14:16]),
        mean_share,
        xp.exp(least_residue),
        xp.exp(-xp.exp(taper) * xp.asarray((np.arange(1, 2 * size, 2) / size - 1) ** 2)),
    )


def polish_of(constants: Mapping[str, Any], grain: Grain, xp: Any = np) -> Polish:
    weigh = xp.vstack([constants["polish-weigh"], _for_grain(constants["polish-bias"], grain)])
    return Polish(
        constants["polish-look"], weigh, xp.hstack([constants["polish-spread"], xp.zeros_like(weigh[2:, :3])])
    )


def weighting(grain: Grain, offsets: np.ndarray, channels: int) -> Weighting:
    """`weighting_of` the fitted constants, in the types that the kernel takes."""
    rule = weighting_of(fitted_constants(), grain, offsets)
    # A mean over more channels strays less from what noise alone gives, so the same excess means more.
    expected, factor = np.exp(_for_grain(fitted_constants()["weighting"], grain)[0]), channels**0.5
    rule = rule._replace(steepness=rule.steepness * factor, allowance=rule.allowance + expected * (factor - 1))
    return Weighting(*map(_for_kernel, rule))


def passes(grain: Grain, strength: float) -> list[tuple[Softening, Pass]]:
    """`pass_of` the fitted constants, in the types that the kernels take."""
    settings = []
    for number in range(len(PASSES)):
        (compression, stretch, lift), rule = pass_of(fitted_constants(), number, grain)
        # These two follow the true noise, and their kernel sees a precision with the strength in it.
        softening = Softening(*singles(compression, stretch / strength**0.5, lift / strength))
        settings.append((softening, Pass(*map(_for_kernel, rule))))
    return settings


def polishing(grain: Grain) -> Polish:
    """`polish_of` the fitted constants, in the types that the kernel takes."""
    return Polish(*map(_for_kernel, polish_of(fitted_constants(), grain)))


def _for_kernel(value: Any) -> Any:
    if isinstance(value, tuple):
        return singles(*value)
    return value.astype(np.float32) if np.result_type(value).kind == "f" else value
