"""How many hits pure noise gives above a score.

The count is (positions) x (the chance that t passes the score at one) x (the chance that it is then the highest in
its footprint). The first chance is Student's, corrected for the skew of the noise. The second depends on how smooth
the template and the noise are, and is measured on a Gaussian field with the same correlation as the score map.
That is good for large templates. Small or point-like ones need `anchor`, and then the formula only extrapolates.
"""

from collections.abc import Sequence

import numpy as np
from scipy import fft, special

from gambid_cli.core.jit import kernel
from gambid_cli.matching.domain import Domain
from gambid_cli.matching.template import Template
from gambid_cli.matching.texture import levelled_skew

_ROOTS = np.concatenate([np.arange(0, 12, 0.04), np.geomspace(12, 1e4, 100)])
_RIVALS = 400  # The best-correlated neighbours: the rest are as good as independent.
_FIELD = 192
_ENOUGH_PEAKS = 1000
_HIGHEST_PEAK = 8.0


class FalseAlarms:
    """For a set of templates, each tried at its own count of `positions`."""

    def __init__(self, templates: list[Template], domain: Domain) -> None:
        self._templates = templates
        self._log_rates = [np.log(np.maximum(_peak_rate(template, domain), 1e-300)) for template in templates]
        self._slope, self._intercept = 1.0, 0.0

    def hits(self, scores: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The mean number of chance hits with each of these scores or more."""
        return self._hits(scores, positions, self._slope, self._intercept)

    def _hits(
        self, scores: np.ndarray, positions: np.ndarray, slope: float | np.ndarray, intercept: float
    ) -> np.ndarray:
        peaks, covered = np.zeros(np.shape(scores)), np.zeros(np.shape(scores))
        for template, log_rate, count in zip(self._templates, self._log_rates, positions, strict=True):
            rate = np.exp(np.interp(slope * template.root(scores) + intercept, _ROOTS, log_rate))
            peaks += rate * count
            covered += rate * template.height * template.width
        return peaks / (1 + 2 * covered)  # Where peaks are dense, their footprints overlap and only the best are kept.

    def anchor(self, scores: np.ndarray, counts: Sequence[int], positions: np.ndarray) -> None:
        """Map t along a line so as to agree with a search of pure noise, which gave `counts` hits with these scores.

        One point fixes the line's slope, and two its intercept as well.
        """
        low, high = np.full(len(scores), 0.4), np.full(len(scores), 2.5)
        for _ in range(16):
            stretch = (low + high) / 2
            too_many = self._hits(scores, positions, stretch, 0.0) > counts
            low, high = np.where(too_many, stretch, low), np.where(too_many, high, stretch)
        roots = np.mean([template.root(scores) for template in self._templates], 0)
        mapped, self._slope = stretch * roots, float(stretch[-1])
        if roots[-1] > roots[0]:
            self._slope = float(np.clip((mapped[-1] - mapped[0]) / (roots[-1] - roots[0]), 0.5, 3))
        self._intercept = float(mapped[-1] - self._slope * roots[-1])


def _peak_rate(template: Template, domain: Domain) -> np.ndarray:
    """Peaks above each of `_ROOTS`, for each position."""
    covariance = domain.pixel_covariance if domain.law else domain.covariance
    normal = _as_normal(template, domain, covariance, 1.0)
    sides = [normal, _as_normal(template, domain, covariance, -1.0)] if template.scale.inverted else [normal]
    least_heights, tries = _least_heights(template.scored.centred, covariance)
    rate = np.zeros(len(_ROOTS))
    for heights in sides:
        tail = special.ndtr(-heights)
        is_peak = (np.searchsorted(least_heights, heights) + 0.5) / (tries + 0.5)
        rate += np.cumsum((-np.diff(tail, append=0.0) * is_peak)[::-1])[::-1]
    return rate


def _as_normal(template: Template, domain: Domain, covariance: np.ndarray, sign: float) -> np.ndarray:
    """The standard normal values with the same tails as `_ROOTS` have for contrast of one sign."""
    freedom = max(template.scored.pixels - template.scale.spent, 1.0) / (covariance**2).sum()
    # Student's law as a mixture over the misfit, since the score puts a floor under that.
    logs = np.linspace(-16, 6, 96)[:, None] * (2 / freedom) ** 0.5
    density = np.exp(freedom / 2 * (logs - np.expm1(logs)))
    tails = special.ndtr(-_ROOTS * np.sqrt(np.maximum(np.exp(logs), template.scale.least_share)))
    normal = -special.ndtri(np.maximum((density * tails).sum(0) / density.sum(), 1e-300))
    if not domain.is_speckle:
        return normal
    # A sum of correlated speckle is skewed like one of fewer pixels, each with the weight of its neighbours.
    shape = template.scored.centred
    size = [fft.next_fast_len(side + lags) for side, lags in zip(shape.shape, covariance.shape, strict=True)]
    pooled = fft.irfft2(fft.rfft2(shape, size) * np.abs(fft.rfft2(covariance, size)), size)
    pooled = pooled[: shape.shape[0], : shape.shape[1]]
    skew = sign * (shape * pooled**2).sum() / (shape * pooled).sum() ** 1.5
    skew *= _pixel_skew(domain)
    # The tail of a gamma law of that skew. It has an end if the skew is negative, which a sum of logarithms has not.
    if skew < 1e-6:
        return normal - skew / 6 * (normal**2 - 1)
    return 6 / skew * (np.cbrt(1 + skew * normal / 2) - 1) + skew / 6


def _pixel_skew(domain: Domain) -> float:
    """Of speckle, in the values that the criterion sums."""
    looks = domain.noise.looks
    if domain.law:
        return levelled_skew(domain.law)
    return special.polygamma(2, looks) / special.polygamma(1, looks) ** 1.5 if domain.takes_logs else 2 / looks**0.5


def _least_heights(shape: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, int]:
    """For points of a simulated score map, the height above which each would be a peak (sorted), and the tries."""
    size = [fft.next_fast_len(_FIELD + 2 * side) for side in shape.shape]
    amplitude = np.abs(fft.rfft2(shape, size)) * np.sqrt(np.abs(fft.rfft2(covariance, size)))
    field = fft.irfft2(amplitude * fft.rfft2(np.random.default_rng(0).standard_normal(size)), size)
    related = fft.irfft2(amplitude**2, size)
    down, right = (lags.ravel() for lags in np.mgrid[tuple(slice(1 - side, side) for side in shape.shape)])
    rho = related[down, right] / related[0, 0]
    rivals = np.argsort(-rho.round(5), kind="stable")[1 : _RIVALS + 1]
    rivals = rivals[rho[rivals] > 0.1]
    heights, tries = _heights(field / related[0, 0] ** 0.5, down[rivals], right[rivals], rho[rivals])
    return np.sort(heights), tries


@kernel
def _heights(field: np.ndarray, down: np.ndarray, right: np.ndarray, rho: np.ndarray) -> tuple[np.ndarray, int]:
    """Raising a point to height t moves a rival to rho t + residual, so it wins once t > residual / (1 - rho)."""
    rows, columns = field.shape
    heights, found, tries = np.empty(_ENOUGH_PEAKS), 0, 0
    while found < _ENOUGH_PEAKS and tries < field.size:
        row, col = divmod(tries * 104729 % field.size, columns)  # A prime stride spreads the tries over the field.
        tries += 1
        least = 0.0
        for at in range(len(rho)):
            residual = field[(row + down[at]) % rows, (col + right[at]) % columns] - rho[at] * field[row, col]
            least = max(least, residual / max(1 - rho[at], 1e-9))
            if least > _HIGHEST_PEAK:
                break
        if least <= _HIGHEST_PEAK:
            heights[found], found = least, found + 1
    return heights[:found], tries
