"""The simplest variance law that fits the blocks."""

import math
from typing import NamedTuple

import numpy as np

from gambid_cli.noise.levels import Levels, Terms
from gambid_cli.noise.options import PARAMETERS, NoiseOptions

COSTS = {"gamma": 0.0, "gaussian": 0.6, "poisson": 0.6, "gamma-gaussian": 1.0, "poisson-gaussian": 1.4, "mixed": 2.2}
"""By how many margins a law must fit better than pure speckle to be chosen over it."""
MARGIN, MARGIN_PER_BLOCK = 15.0, 0.4
"""In chi-square. The margin grows with the sample, since no law is exact and any flaw shows in the end."""

_RULED_OUT = 1e6


class Fit(NamedTuple):
    law: str
    terms: Terms
    misfit: float


def possible_laws(options: NoiseOptions) -> list[str]:
    """The laws that have every parameter given, simplest first."""
    if options.law != "auto":
        return [options.law]
    given = {name for name in PARAMETERS["auto"] if getattr(options, name)}
    return [law for law in COSTS if given <= set(_parameters(law))]


def choose_law(levels: Levels, options: NoiseOptions, undershoot: float, by_distribution: bool = True) -> Fit:
    """Fit each possible law, and keep the best for its cost.

    Laws that agree on the variance are told apart by the values' skewness and steps, unless `by_distribution` is off.
    """
    margin = MARGIN + MARGIN_PER_BLOCK * levels.flatness.sum() / levels.blocks.overlap

    def score(fit: Fit) -> float:
        total = fit.misfit / margin + COSTS[fit.law] + _RULED_OUT * _contradicts_signs(levels, fit.terms, undershoot)
        total += _RULED_OUT * (
            fit.law in ("gamma-gaussian", "mixed") and not _shows_speckle(levels, fit.terms, options)
        )
        if not by_distribution:
            return total
        is_counts = fit.law == "poisson" and 0.85 * fit.terms.gain < levels.blocks.value_step() < 1.15 * fit.terms.gain
        return total + (-1.0 if is_counts else _skewness_penalty(levels, fit.terms))

    fits = [_fit(levels, law, options, undershoot) for law in possible_laws(options)]
    return min(fits, key=score) if len(fits) > 1 else fits[0]


def undershoot_of(sample: np.ndarray) -> float:
    """How far values go below zero: about half of sigma, even if the dark ground is too narrow to fill a block."""
    below = sample[(sample < 0) & (sample > -np.inf)]
    below = below[below > below.min(initial=0)]  # The lowest value may be undeclared fill.
    if below.size > 0.6 * sample.size:  # The signal itself is negative.
        return math.ulp(0.0)
    return -float(np.median(below)) if below.size > 2 else 0.0


def _parameters(law: str) -> tuple[str, ...]:
    """Which of V's terms a law has, by the flags that would set them."""
    return PARAMETERS[{"mixed": "auto", "rayleigh": "gamma", "ultrasound": "poisson"}.get(law, law)]


def _fit(levels: Levels, law: str, options: NoiseOptions, undershoot: float) -> Fit:
    given = {
        "looks": options.looks and 1 / options.looks,
        "gain": options.gain,
        "sigma": options.sigma and options.sigma**2,
    }
    terms = Terms(*((math.nan if v is None else v) if name in _parameters(law) else 0.0 for name, v in given.items()))
    sigma_is_free = math.isnan(terms.constant)
    has_offset = law == "poisson-gaussian" and sigma_is_free and not undershoot
    found, misfit = levels.fit(terms, max(levels.blocks["mean"].min(), 0.0) if has_offset else 0.0)
    if sigma_is_free and law != "gaussian" and undershoot and found.constant < (1.2 * undershoot) ** 2:
        found, misfit = levels.fit(terms._replace(constant=(2 * undershoot) ** 2))
    return Fit(law, found, misfit)


def _skewness_penalty(levels: Levels, terms: Terms) -> float:
    """Laws that agree on the variance at one or two levels still differ in skewness."""
    mean, weights = np.maximum(levels.blocks["mean"], 0), levels.flatness / levels.flatness.sum()
    third = (2 * terms.speckle * mean + terms.gain) * (terms.speckle * mean + terms.gain) * mean
    expected = weights @ np.minimum(third / levels.expected(terms) ** 1.5, 9)
    error = 0.04 + 0.15 * expected + 0.3 / math.sqrt(levels.flatness.sum() / levels.blocks.overlap)
    return min(0.25 * ((weights @ levels.blocks["skewness"] - expected) / error) ** 2, 1.5)


def _shows_speckle(levels: Levels, terms: Terms, options: NoiseOptions) -> bool:
    """Where there is hardly any signal, the mean square is the noise's own, and so passes for speckle."""
    return bool(options.looks or (terms.speckle < 2 and (levels.blocks["mean"] ** 2 > 0.3 * levels.noise).any()))


def _contradicts_signs(levels: Levels, terms: Terms, undershoot: float) -> bool:
    """Negative values need an additive term. One beside speckle that should give some, where none are, is texture."""
    if undershoot:
        return terms.constant <= 0
    if not terms.speckle or terms.constant <= 0:
        return False
    blocks = levels.blocks
    expected = 0.4 * np.exp(-0.7 * blocks["mean"] ** 2 / terms.constant).sum()  # A little under the normal tail.
    return bool(expected > 10 * (blocks.side**-2 + blocks["not_positive"].sum()))
