"""The law of the noise, fitted to the deviation that was measured in each block."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gambid_cli.noise.estimate.network import Evidence
from gambid_cli.noise.model import Noise
from gambid_cli.noise.options import INTENSITIES, MAX_CORRELATION, PARAMETERS, NoiseOptions

KINDS_OF = {
    "gamma": (INTENSITIES[0], "amplitude"),
    "mixed": (INTENSITIES[1],),
    "gamma-gaussian": (INTENSITIES[2],),
    "poisson-gaussian": ("photons",),
    "gaussian": ("gaussian", "logarithm"),
    "rician": ("magnitude",),
    "ultrasound": ("b-mode",),
}
"""The laws that can be found unaided, and the kinds of image that follow each."""
_BLOCKS_FOR_KIND, _BLOCKS_FOR_TERM = (2, 8), 40
"""The blocks' errors have much in common, so they weigh as no more than this many in each choice."""
_PLAIN_ERROR = 0.025
"""Up to this shared error, the blocks weigh their most in the choice of the kind."""
_SPECKLES = ("gamma", "mixed", "gamma-gaussian")
_COST_OF_A_TERM = 1.0
"""In log likelihood: what a second term beside speckle must gain."""
_LEAST_ODDS, _LEAST_LEVEL = 1e-3, 1e-3
_STEPS = np.geomspace(0.02, 50, 48)
_ROUNDS, _TAIL = 5, 4.0
_SURE_ERROR = 0.15
"""Beyond this shared error, what may be texture is left in."""
_CLOSE_ENOUGH = 0.15
_NEGLIGIBLE = 0.05
_SIGMAS_OF_UNDERSHOOT = 2.0
"""What passes a line about one deviation away does so by about half a deviation."""
_LEAST_SKEWNESS = 0.04
"""Chance alone gives less."""
_ONE_LEVEL = 0.1
"""In deviations of the noise: about three times what chance moves a block's level."""


class _Fit(NamedTuple):
    law: str
    terms: tuple[float, float, float]
    """Speckle, gain and constant, as in `Variance`."""
    misfit: float
    """For a typical block, minus the log likelihood."""
    scatter: float
    """Of the log deviations about the law, beyond what their errors explain."""
    weights: np.ndarray


def fitted_noise(found: Evidence | None, options: NoiseOptions) -> Noise:
    """The likeliest law that the flags allow, with their values."""
    laws = allowed_laws(options)
    is_sized = bool(options.looks or options.sigma or options.gain or options.law == "rayleigh")
    if found is None:
        given = Noise(laws[0], options.looks, options.sigma, options.gain, options.correlation or (0.0, 0.0))
        return given if is_sized else Noise("none")
    # No law could give noise to blocks that all lie at exactly zero.
    found = found._replace(level=np.where(found.level, found.level, _LEAST_LEVEL * found.deviation))
    odds = {law: sum(found.kinds[kind] for kind in KINDS_OF.get(law, ())) + _LEAST_ODDS for law in laws}
    speckle_odds = sum(odds[law] for law in laws if law in _SPECKLES)
    odds_of_kind = {law: speckle_odds if law in _SPECKLES else odds[law] for law in laws}
    blocks = len(found.level)

    def cost_of_terms(fit: _Fit) -> float:
        weight = min(blocks, _BLOCKS_FOR_TERM * min(_SURE_ERROR / 2 / found.shared_error, 1) ** 2)
        return (
            weight * fit.misfit
            - math.log(odds[fit.law] + _NEGLIGIBLE * speckle_odds)
            + _COST_OF_A_TERM * (fit.law != "gamma" and not found.undershoot)
        )

    # The law is chosen without the flags' values, so that no second term can make up for a flag that is off.
    likely = [law for law in laws if odds_of_kind[law] > 5 * _LEAST_ODDS * max(odds.values())]
    fits = [_fitted(law, found, NoiseOptions()) for law in likely]
    if speckles := [fit for fit in fits if fit.law in _SPECKLES]:
        fits = [min(speckles, key=cost_of_terms), *(fit for fit in fits if fit.law not in _SPECKLES)]
    fewest, most = _BLOCKS_FOR_KIND
    worth = min(max(most * (_PLAIN_ERROR / found.shared_error) ** 2, fewest), most, blocks)
    # The look of amplitude speaks for pure speckle, and hardly for a second term that could imitate photons.
    unearned = dict.fromkeys(_SPECKLES[1:], (1 - _NEGLIGIBLE) * found.kinds["amplitude"] * ("gamma" in laws))
    fit = min(fits, key=lambda fit: worth * fit.misfit - math.log(odds_of_kind[fit.law] - unearned.get(fit.law, 0)))
    odds_of_fit = odds_of_kind[fit.law] / sum(odds.values())
    if is_sized:
        fit = _fitted(fit.law, found, options)
    elif fit.law == "poisson-gaussian" and options.law == "auto" and _has_one_level(found):
        fit = fit if found.skewness > _LEAST_SKEWNESS else _fitted("gaussian", found, options)
    noise = _named(fit, found, options)
    noise = replace(noise, correlation=options.correlation or _correlation(noise, found, fit.weights))
    if is_sized:
        return noise
    confidence = odds_of_fit * -math.expm1(-_CLOSE_ENOUGH / found.shared_error)
    uncertainty = math.hypot(fit.scatter, min(1.25 * found.shared_error, _SURE_ERROR))
    return replace(noise, confidence=round(confidence, 2), uncertainty=round(uncertainty, 3))


def _has_one_level(found: Evidence) -> bool:
    """Then it cannot show how the variance grows, and only the skewness tells a photon's size."""
    return bool(found.level.std() < _ONE_LEVEL * np.median(found.deviation))


def allowed_laws(options: NoiseOptions) -> list[str]:
    if options.law != "auto":
        return [options.law]
    given = {name for name in PARAMETERS["auto"] if getattr(options, name)}
    takes = {law: set(PARAMETERS.get(law, ("looks",))) for law in KINDS_OF if not (given and law == "ultrasound")}
    return sorted((law for law in takes if given <= takes[law]), key=lambda law: len(takes[law])) or ["mixed"]


def _shapes(law: str, found: Evidence, options: NoiseOptions) -> np.ndarray:
    """The terms (shape, 3) that the law can have, each but for a common factor."""
    level, ones, zeros = found.level, np.ones_like(_STEPS), np.zeros_like(_STEPS)
    darkest = np.argmin(level)
    dark, knees = level[darkest], _STEPS * max(np.quantile(np.abs(level), 0.25), found.deviation[darkest])
    if law in ("gamma-gaussian", "mixed") and options.sigma != 0:
        # Subtracting thermal noise lowers the level, and leaves the speckle of the sum.
        return np.column_stack([ones, 2 * knees * (law == "mixed"), knees**2])
    if law == "poisson-gaussian" and not (options.sigma is not None or options.gain) and _has_one_level(found):
        photons = np.median(found.deviation) / max(found.skewness, _LEAST_SKEWNESS)
        return np.array([[0.0, 1.0, photons - np.median(level)]])
    if (law == "poisson-gaussian" and options.sigma != 0) or (law == "ultrasound" and options.law == "auto"):
        return np.column_stack([zeros, ones, _STEPS * 4 * found.deviation[darkest] - dark])
    if law in ("poisson", "poisson-gaussian", "ultrasound"):
        return np.array([[0.0, 1.0, 0.0]])
    return np.array([[0.0, 0.0, 1.0] if law in ("gaussian", "rician") else [1.0, 0.0, 0.0]])


def _fitted(law: str, found: Evidence, options: NoiseOptions) -> _Fit:
    """The best shape and factor. Student's law keeps odd blocks from ruling, and scatter is allowed for."""
    shapes, deviation = _shapes(law, found, options), found.deviation
    if law == "rician":
        deviation = _rician_sigmas(found)
    variances = shapes @ np.vander(found.level, 3).T
    gaps = np.log(deviation) - 0.5 * np.log(np.maximum(variances, 1e-6 * np.abs(variances).max() + 1e-300))
    errors = 2 * found.error**2  # The variance of Laplace's law.
    given = _given_factors(law, shapes, options)
    shift, spread = np.median(gaps, 1) if given is None else 0.5 * np.log(given), np.full(len(shapes), 0.01)
    for _ in range(_ROUNDS):
        misses, totals = (gaps - shift[:, None]) ** 2, errors + spread[:, None]
        weights = (_TAIL + 1) / (_TAIL * totals + misses)
        shift = (weights * gaps).sum(1) / weights.sum(1) if given is None else shift
        spread = np.maximum(((weights * totals * misses - errors) / totals**2).sum(1) / (totals**-2).sum(1), 4e-4)
    misfits = (0.5 * np.log(totals) + (_TAIL + 1) / 2 * np.log1p(misses / totals / _TAIL)).mean(1)
    best = int(np.argmin(misfits))
    # The network that removes the noise must allow for the odd blocks too, even if they are a small part of the scene.
    odd = np.quantile(misses[best] - 2 * errors, 0.92) / 2
    scatter = math.sqrt(max(np.mean(misses[best] - errors), odd, 0))
    speckle, gain, constant = (shapes[best] * math.exp(2 * shift[best])).tolist()
    return _Fit(law, (speckle, gain, constant), float(misfits[best]), scatter, weights[best])


def _given_factors(law: str, shapes: np.ndarray, options: NoiseOptions) -> np.ndarray | None:
    """For each shape, the factor that gives it the value of a flag."""
    if options.looks:
        return 1 / options.looks / shapes[:, 0]
    if options.gain or (options.sigma and law == "ultrasound"):
        return (options.gain or (options.sigma or 0) ** 2) / shapes[:, 1]
    if options.sigma:
        return options.sigma**2 / np.maximum(shapes[:, 2], 1e-6 * np.abs(shapes[:, 2]).max())
    return None


def _rician_sigmas(found: Evidence) -> np.ndarray:
    """Each block's sigma. A magnitude's deviation falls from sigma to 0.655 of it as the signal fades to air."""
    means, shares = [1.253, 1.330, 1.549, 1.875, 2.272, 3.173, 6.0], [0.655, 0.693, 0.776, 0.857, 0.914, 0.967, 1.0]
    sigmas = found.deviation / shares[0]
    for _ in range(_ROUNDS):
        sigmas = found.deviation / np.interp(found.level / np.median(sigmas), means, shares)
    return sigmas


def _named(fit: _Fit, found: Evidence, options: NoiseOptions) -> Noise:
    """The fit in the terms that users know."""
    is_sized = options.looks or options.sigma or options.gain
    # A town hides the size of its speckle, but not that it is there. Elsewhere, texture may pass for noise.
    doubt = max(found.shared_error - _SURE_ERROR, 0) * (1 - sum(found.kinds[kind] for kind in INTENSITIES))
    caution = 1.0 if is_sized else math.exp(-2 * doubt)
    law, (speckle, gain, constant) = fit.law, (term * caution for term in fit.terms)
    if law == "rayleigh":
        return Noise(law)
    if law == "gamma-gaussian" and constant < found.undershoot**2:  # Water too narrow to be a block's own level.
        constant = (_SIGMAS_OF_UNDERSHOOT * found.undershoot) ** 2
    darkest = np.argmin(found.level)
    dark = float(found.level[darkest])
    sigma, offset, origin = math.sqrt(max(constant, 0)) or None, None, None
    if gain and not speckle:
        origin = -constant / gain
        is_plain = options.law == "auto" and abs(origin) < _NEGLIGIBLE * (np.median(found.level) - origin)
        law = "poisson" if is_plain and law == "poisson-gaussian" else law
        if law != "poisson-gaussian" or constant < 0:
            sigma, offset = None, origin or None
    elif law == "gaussian":
        origin = dark - 3 * float(found.deviation[darkest])
    if law == "ultrasound":
        return Noise(law, sigma=options.sigma or math.sqrt(gain), offset=offset, origin=origin)
    if options.sigma:
        sigma, offset, origin = options.sigma, None, origin if law == "gaussian" else None
    looks = options.looks or (1 / speckle if speckle else None)
    return Noise(law, looks, sigma, options.gain or gain or None, offset=offset, origin=origin)


def _correlation(noise: Noise, found: Evidence, weights: np.ndarray) -> tuple[float, float]:
    """Beside speckle it is the speckle's own, and a detector's white noise dilutes what each block shows."""
    shares = 1 - noise.variance.white_share(found.level)
    down, across = ((weights * shares) @ found.correlation / (weights @ shares**2 + 1e-9)).clip(0, MAX_CORRELATION)
    return round(float(down), 3), round(float(across), 3)
