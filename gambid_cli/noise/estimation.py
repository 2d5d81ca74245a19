"""Blind estimation of a band's noise from a sample of it. docs/noise.md tells how it works."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gambid_cli.noise.blocks import ENOUGH, Blocks, noisy_blocks
from gambid_cli.noise.choice import choose_law, possible_laws, undershoot_of
from gambid_cli.noise.laws import Variance
from gambid_cli.noise.levels import Levels, Terms
from gambid_cli.noise.looks import measure_looks
from gambid_cli.noise.model import Noise
from gambid_cli.noise.options import PARAMETERS, NoiseOptions
from gambid_cli.noise.rician import air_of_many_coils, sigma_from_air, sigma_from_levels
from gambid_cli.noise.spectrum import HIGHEST_CORRELATION, Spectrum

GRAIN_SHARE = 0.5
"""Where grain and tissue cannot be told apart, this much of a typical block's variance is taken as grain."""
LOOSE_CORRELATION = 0.65

_LEAST_CORRELATED_SHARE = 0.3
_BLIND = NoiseOptions()


class Findings(NamedTuple):
    """A law, and the blocks and spectrum from which it was found."""

    law: str
    terms: Terms
    blocks: Blocks
    spectrum: Spectrum

    @property
    def independent_pixels(self) -> float:
        """About how many went into the flattest blocks' third moments."""
        weights, (down, along) = self.spectrum.weights, self.spectrum.correlation
        pixels = weights.sum() ** 2 / (weights @ weights) * self.blocks.side**2 / self.blocks.overlap
        return float(pixels * (1 - down**2) * (1 - along**2))


def estimate(sample: np.ndarray, options: NoiseOptions = _BLIND) -> Noise:
    """The simplest law that fits linear values, as (blocks, rows, columns), with what `options` gives held fixed."""
    all_given = all(getattr(options, name) is not None for name in (*PARAMETERS[options.law], "correlation"))
    return noise_of(None if all_given else examine(sample, options), options)


def noise_of(findings: Findings | None, options: NoiseOptions = _BLIND) -> Noise:
    if findings is None or not any(findings.terms):
        return _as_given(options)
    law, terms = findings.law, findings.terms
    # Nodata was filled with each block's mean, which dilutes the correlation. So does white noise beside speckle.
    share = findings.blocks["valid"].mean() * _correlated_share(findings)
    down, along = np.clip(findings.spectrum.correlation / share, 0, HIGHEST_CORRELATION)
    correlation = options.correlation or (round(float(down), 3), round(float(along), 3))
    if law == "rayleigh":
        return Noise(law, correlation=correlation)
    if law == "ultrasound":
        return Noise(law, sigma=options.sigma or math.sqrt(terms.gain), correlation=correlation)
    return Noise(
        law,
        looks=options.looks or (1 / terms.speckle if terms.speckle else None),
        sigma=options.sigma or (math.sqrt(terms.constant) if terms.constant > 0 else None),
        gain=options.gain or terms.gain or None,
        correlation=correlation,
        offset=float(-terms.constant / terms.gain) if terms.constant < 0 else None,
    )


def _correlated_share(findings: Findings) -> float:
    """Of the noise's variance, in the brighter half of the blocks that gave the spectrum."""
    level = float(np.quantile(findings.blocks["mean"], 0.75))
    return max(1 - Variance(*findings.terms).white_share(level), _LEAST_CORRELATED_SHARE)


def examine(sample: np.ndarray, options: NoiseOptions = _BLIND, by_distribution: bool = True) -> Findings | None:
    """The estimate with its evidence, or None if the sample shows no noise."""
    blocks = noisy_blocks(sample)
    if options.law in ("gaussian", "gamma", "ultrasound"):
        blocks = blocks.preferring(blocks["at_bottom"] < 0.05)  # Clipping at black hides noise.
    if not len(blocks):
        return None
    levels = Levels.of(blocks)
    if np.median(levels.noise / blocks["variance"]) < 1e-5:  # Ramps and stripes.
        return None
    if _is_all_grain(levels, options):
        gain = float(np.median(blocks["variance"] / blocks["mean"])) * GRAIN_SHARE
        return Findings("ultrasound", Terms(gain=gain), blocks, _loosened(Levels.of(blocks, textured=False).spectrum))
    if options.law in ("auto", "rician") and options.looks is options.gain is None:
        sigma = sigma_from_air(levels) or (options.law == "rician" and sigma_from_levels(levels))
        if sigma:
            return Findings("rician", Terms(constant=sigma**2), blocks, levels.spectrum)

    undershoot = undershoot_of(sample)
    law, terms, _ = choose_law(levels, options, undershoot, by_distribution)
    has_two_sources = terms.constant > 0 and (terms.speckle or terms.gain)
    if has_two_sources and undershoot and len(blocks) > 4 * ENOUGH:
        # A detector's noise is white, while the speckle beside it need not be.
        levels = Levels.by_halves(blocks)
        law, terms, _ = choose_law(levels, options, undershoot, by_distribution)
    if terms.speckle and options == _BLIND and (air := air_of_many_coils(blocks)):
        levels = Levels.of(air)
        return Findings("gaussian", choose_law(levels, NoiseOptions("gaussian"), 0).terms, air, levels.spectrum)
    # Even a small additive term reaches towards zero, where the root is steep.
    speckled = terms.speckle * blocks.mean_square > 0.98 * (1 + terms.speckle) * levels.expected(terms)
    speckled &= blocks["not_positive"] < 0.02
    if speckled.mean() < 0.25:
        spectrum = levels.spectrum
        return Findings(law, terms, blocks, _loosened(spectrum) if spectrum.noise_share < 0.8 else spectrum)
    blocks = blocks.where(speckled)
    looks, spectrum = measure_looks(blocks, 1.0 if law == "rayleigh" else 1 / terms.speckle)
    return Findings(law, terms._replace(speckle=1 / looks), blocks, spectrum)


def _is_all_grain(levels: Levels, options: NoiseOptions) -> bool:
    """Whether the fit took an ultrasound image's coarse grain for texture, and its rounding for the noise."""
    most_noise = 0.3 if options.law == "ultrasound" else 0.15 if options == _BLIND else 0.0
    if levels.spectrum.noise_share >= most_noise or levels.blocks["mean"].min() <= 0:
        return False
    return bool(np.median(levels.noise) < levels.blocks.value_step() ** 2)


def _loosened(spectrum: Spectrum) -> Spectrum:
    """Grain that was compressed for display has fine detail, which a very high correlation would deny, and so keep."""
    down, along = (min(value, LOOSE_CORRELATION) for value in spectrum.correlation)
    return replace(spectrum, correlation=(down, along))


def _as_given(options: NoiseOptions) -> Noise:
    """The noise that the flags alone describe."""
    if not (options.looks or options.sigma or options.gain or options.law == "rayleigh"):
        return Noise("none")
    return Noise(
        possible_laws(options)[0], options.looks, options.sigma, options.gain, options.correlation or (0.0, 0.0)
    )
