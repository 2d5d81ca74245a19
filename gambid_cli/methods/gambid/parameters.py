"""From a band's noise and the fitted constants to the settings of each stage.

`training/engine.py` fits constants.json through these same functions, so they take `xp`: NumPy or PyTorch.
Every constant is a straight function of the noise's contrast, its correlation, and how much of it is additive, and
how much is photon noise.
"""

import functools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gambid_cli.core.arrays import singles
from gambid_cli.core.cosines import cosine_basis
from gambid_cli.methods.base import Band
from gambid_cli.methods.gambid.weighting import Weighting
from gambid_cli.methods.gambid.wiener import Pass
from gambid_cli.methods.radiometry import floored_terms
from gambid_cli.noise.gamma_moments import log_variance
from gambid_cli.noise.laws import Variance

CONSTANTS = Path(__file__).with_name("constants.json")
PASSES = ((8, 4), (16, 8), (4, 1))
"""The size and stride of the blocks in each pass of the refinement."""
_SOURCES = ("noisy", "latest", "first")
_RULES = ("trust", "keep latest", "keep first")
NAMES = {
    "weighting": ("steepness", "allowance", "nearness", "shared noise", "own share", "least own weight"),
    "pass": (
        *("compression", "stretch", "lift", "white share", "sharpening", "mean share", "least residue", "taper"),
        *(f"{energy} energy from {source}" for energy in ("own", "near") for source in _SOURCES),
        *("boost by log spread", "boost by detail"),
    ),
    "table": ("own", "near", *(f"{rule}{by}" for rule in _RULES for by in ("", " by log spread", " by detail"))),
}
"""What the last axis of each group of constants holds."""
SAMPLE_DEVIATION = 6 / 21
"""Of the Gaussian from which neighbours are drawn, as a share of the window."""
_LEAST_COMPRESSION = 0.1
"""Softening divides by it, and a root is infinitely steep at 0: less would let one negative value blow up."""


class NoiseTraits(NamedTuple):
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
    stored = json.loads(CONSTANTS.read_text())["constants"]
    return {group: np.stack([values[name] for name in _names_in(group)], -1) for group, values in stored.items()}


def as_json(constants: Mapping[str, np.ndarray], origin: str) -> str:
    """The text of constants.json, with each named constant on a line."""
    groups = []
    for group, values in constants.items():
        lines = [f'  "{name}": {values[..., at].tolist()}' for at, name in enumerate(_names_in(group))]
        groups.append(f'"{group}": {{\n' + ",\n".join(lines) + "\n}")
    return f'{{"origin": {json.dumps(origin)}, "constants": {{\n' + ",\n".join(groups) + "\n}}\n"


def _names_in(group: str) -> tuple[str, ...]:
    return NAMES[group.partition("-")[0]]


def _named(constants: Mapping[str, Any], group: str, traits: NoiseTraits) -> dict[str, Any]:
    return dict(zip(_names_in(group), _for_noise(constants[group], traits), strict=True))


def _for_noise(constants: Any, traits: NoiseTraits) -> Any:
    contrast, correlation = min(traits.contrast, 1.1), min(sum(traits.overall_correlation) / 2, 0.8)
    additive = 1 - min(max(traits.skew / traits.contrast, 0), 1)
    factors = (1, 2 * contrast - 1.2, 2 * correlation - 0.6, additive, traits.photons)
    return sum(slopes * factor for slopes, factor in zip(constants, factors, strict=True))


def _sigmoid(x: Any, xp: Any) -> Any:
    return 1 / (1 + xp.exp(-x))


def traits_of(noise: Variance, level: float) -> NoiseTraits:
    terms = floored_terms(noise, level)
    deviation = max(terms.speckle + terms.gain + terms.constant, terms.least) ** 0.5
    photons = min(max(terms.gain / deviation**2, 0), 1)
    return NoiseTraits(
        deviation,
        (terms.speckle + terms.gain / 2) / deviation,
        noise.correlation,
        photons,
        float(noise.white_share(level)),
    )


def common_traits(bands: Sequence[Band]) -> NoiseTraits:
    found = [traits_of(band.noise, float(band.level)) for band in bands]
    rows = [(each.contrast, each.skew, *each.correlation, each.photons, each.white) for each in found]
    contrast, skew, down, across, photons, white = np.mean(rows, axis=0).tolist()
    return NoiseTraits(contrast, skew, (down, across), photons, white)


def guide_blur(traits: NoiseTraits) -> tuple[float, float]:
    """The side tap, down and across, of the light blur that tames few-look noise before patches are compared."""
    down, across = (0.014 + 0.14 * min(traits.contrast, 1.1) ** 2 * (1 - value) for value in traits.overall_correlation)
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


def guide_noise(traits: NoiseTraits) -> tuple[float, tuple[float, float]]:
    """The variance of the stabilised guide's noise, and its correlation down and across."""
    variance, correlation = blurred_noise(guide_blur(traits), traits.overall_correlation)
    looks = 1 / max(min(traits.skew, 1.5) ** 2 * variance, 1e-4)
    return variance * looks * log_variance(looks), correlation


def correlation_at(offsets: np.ndarray, correlation: tuple[float, float]) -> np.ndarray:
    return np.prod(np.maximum(correlation, 0) ** offsets**2, axis=1)


def weighting_of(constants: Mapping[str, Any], traits: NoiseTraits, offsets: np.ndarray, xp: Any = np) -> Weighting:
    """For offsets (sample, 2) within one image."""
    fitted = _named(constants, "weighting", traits)
    variance, guide_correlation = guide_noise(traits)
    # A near neighbour shares the pixel's noise, so it looks more alike than it is, and has less to add.
    expected = 2 * variance * (1 - xp.asarray(correlation_at(offsets, guide_correlation)))
    priors = xp.exp(-0.02 * fitted["nearness"] * xp.asarray((offsets**2).sum(axis=1)))
    priors = priors * (
        1 - _sigmoid(fitted["shared noise"], xp) * xp.asarray(correlation_at(offsets, traits.overall_correlation))
    )
    return Weighting(
        np.column_stack([np.zeros(len(offsets), np.intp), offsets]),
        priors,
        xp.exp(fitted["steepness"]) / expected,
        xp.exp(fitted["steepness"]) * fitted["allowance"],
        xp.exp(fitted["own share"]),
        xp.exp(fitted["least own weight"]),
    )


@functools.cache
def _block_geometry(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each basis function's overlap with itself by lag; what sets coefficients apart; how many neighbours each has."""
    overlaps = np.array([np.correlate(row, row, "full") for row in cosine_basis(size)])
    down, across = np.indices((size, size)).reshape(2, -1)
    features = np.stack([np.ones(size**2), np.log(np.hypot(down, across) / size + 0.05) + 0.7, down * across == 0], 1)
    neighbours = np.prod([3 - (axis == 0) - (axis == size - 1) for axis in (down, across)], axis=0)
    return overlaps, features, neighbours - ((down < 2) & (across < 2))


def pass_of(constants: Mapping[str, Any], number: int, traits: NoiseTraits, xp: Any = np) -> tuple[Softening, Pass]:
    size, stride = PASSES[number]
    fitted, shapes = _named(constants, f"pass-{number}", traits), _for_noise(constants[f"table-{number}"], traits)
    overlaps, features, neighbours = _block_geometry(size)

    down, across = (overlaps @ max(value, 0) ** np.arange(1 - size, size) ** 2 for value in traits.correlation)
    # Speckle is not Gaussian, so some of it is white however smooth its field is.
    white = (
        _sigmoid(fitted["white share"] + float(np.log(max(traits.skew, 0.2))), xp) * (1 - traits.white) + traits.white
    )
    variance = xp.asarray(np.maximum(np.outer(down, across).ravel(), 0)) * (1 - white) + white
    columns = xp.asarray(features) @ shapes[:3] + xp.log(variance)[:, None] * (shapes[3] / 2)
    varies = xp.asarray(np.arange(size**2) > 0)  # The block's mean is not shrunk, and says nothing of its detail.
    own, near = xp.exp(columns[:, 0]) / variance, xp.exp(columns[:, 1]) / xp.asarray(neighbours)
    table = xp.column_stack([varies / variance, varies * variance, own, near, columns[:, 2:]])
    compression = _sigmoid(fitted["compression"], xp).clip(_LEAST_COMPRESSION, 1)
    return Softening(compression, fitted["stretch"], fitted["lift"]), Pass(
        size,
        stride,
        table,
        tuple(fitted[f"own energy from {source}"] for source in _SOURCES),
        tuple(fitted[f"near energy from {source}"] for source in _SOURCES),
        xp.exp(fitted["sharpening"]),
        (fitted["boost by log spread"], fitted["boost by detail"]),
        fitted["mean share"],
        xp.exp(fitted["least residue"]),
        xp.exp(-xp.exp(fitted["taper"]) * xp.asarray((np.arange(1, 2 * size, 2) / size - 1) ** 2)),
    )


def weighting(traits: NoiseTraits, offsets: np.ndarray, channels: int) -> Weighting:
    """`weighting_of` the fitted constants, in the types that the kernel takes."""
    rule = weighting_of(fitted_constants(), traits, offsets)
    # A mean over more channels strays less from what noise alone gives, so the same excess means more.
    expected, factor = np.exp(_named(fitted_constants(), "weighting", traits)["steepness"]), channels**0.5
    rule = rule._replace(steepness=rule.steepness * factor, allowance=rule.allowance + expected * (factor - 1))
    return Weighting(*map(_for_kernel, rule))


def passes(traits: NoiseTraits, strength: float) -> list[tuple[Softening, Pass]]:
    """`pass_of` the fitted constants, in the types that the kernels take."""
    settings = []
    for number in range(len(PASSES)):
        (compression, stretch, lift), rule = pass_of(fitted_constants(), number, traits)
        # These two follow the true noise, and their kernel sees a precision with the strength in it.
        softening = Softening(*singles(compression, stretch / strength**0.5, lift / strength))
        settings.append((softening, Pass(*map(_for_kernel, rule))))
    return settings


def _for_kernel(value: Any) -> Any:
    if isinstance(value, tuple):
        return singles(*value)
    return value.astype(np.float32) if np.result_type(value).kind == "f" else value
