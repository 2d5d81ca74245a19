"""What a criterion does under one band's noise: the values that it correlates, and the exact law that it fits."""

import math
from functools import cached_property

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.errors import UsageError
from gambid_cli.matching import CRITERIA
from gambid_cli.matching.positive import positive_template
from gambid_cli.matching.power_fit import PowerLaw
from gambid_cli.noise import gamma_moments
from gambid_cli.noise.laws import Variance
from gambid_cli.noise.stabilise import LINE, LOGARITHM, ROOT, Stabiliser
from gambid_cli.simulate.simulation import Simulation, add_noise, speckle

_LONGEST_LAG = 12
_SEED = 2013


class Domain:
    """Every criterion has a closed form: a straight line fitted between `shape(template)` and `values(pixels)`.

    `glr` goes on to the exact likelihood where `law` gives one: under speckle or photon noise. Under Gaussian noise
    the closed form is exact, and under mixed noise it is all there is.
    """

    def __init__(self, criterion: str, noise: Variance, level: float) -> None:
        if criterion not in CRITERIA:
            raise UsageError(f"there is no criterion {criterion!r}; choose from {', '.join(CRITERIA)}")
        self.noise = noise
        self.is_glr = criterion.endswith("glr")
        self.is_raw = criterion == "correlation"
        self.is_speckle = noise.speckle > 0 and not (noise.gain or noise.constant)
        self.is_photon = not noise.speckle and abs(noise.constant) < noise.gain**2 / 10
        self.takes_logs = self.is_speckle and not self.is_raw
        self._stabiliser = Stabiliser(Variance(constant=level**2) if self.is_raw else noise, level)
        self._level = level
        self.law: PowerLaw | None = None
        if criterion == "glr" and self.is_speckle:
            # Speckle passes its level by this factor less than once in a million (Wilson and Hilferty).
            rare = (1 - noise.speckle / 9 + 5 / 3 * noise.speckle**0.5) ** 3
            self.law = PowerLaw(noise.looks, max(rare, 3.0) * math.exp(-gamma_moments.log_bias(noise.looks)))
        elif criterion == "glr" and self.is_photon:
            self.law = PowerLaw(0.0, 4.0)

    @property
    def unit(self) -> float:
        """The step in `values` for a step of 1 in the `shape` of the same pixels."""
        curve = self._stabiliser.curve
        return curve.scale / {LINE: self._level, ROOT: self._level**0.5, LOGARITHM: 1.0}[curve.shape]

    def values(self, pixels: np.ndarray) -> Pixels:
        """With noise of variance 1, but for plain correlation. If `takes_logs`, the pixels must be above 0."""
        if self.takes_logs:  # Without the stabiliser's floor, which would hide objects far below the scene's level.
            return np.log(pixels / np.float32(self._level)) * np.float32(self.unit)
        return self._stabiliser.forward(pixels)

    def pixels(self, denoised: np.ndarray) -> Pixels:
        """The inverse of `values` for their local mean, without bias."""
        if self.takes_logs:
            logs = denoised / self.unit - gamma_moments.log_bias(self.noise.looks)
            return (np.exp(logs) * self._level).astype(np.float32)
        return self._stabiliser.inverse(denoised)

    def shape(self, template: np.ndarray) -> np.ndarray:
        """The template through the same curve, without the offsets that would make its scale matter."""
        curve = self._stabiliser.curve.shape
        if curve == LOGARITHM:
            return np.log(positive_template(template))
        template = np.asarray(template, np.float64)
        if curve == ROOT:
            return np.sqrt(template - np.fmin.reduce(template, (-2, -1), keepdims=True, initial=0.0))
        return template

    def exact_values(self, pixels: Pixels, values: Pixels) -> Pixels:
        """What `law` is fitted to: logarithms or counts."""
        if self.is_speckle:
            return values * np.float32(1 / self.unit)
        return pixels * np.float32(1 / self.noise.gain)

    def exact_pixels(self, fitted: np.ndarray) -> Pixels:
        """The fitted theta of `law`, in the pixels' units."""
        return (fitted * (self._level if self.is_speckle else self.noise.gain)).astype(np.float32)

    def pure_noise(self, shape: tuple[int, int]) -> Pixels:
        """Flat ground at the band's level, always with the same draw of noise."""
        noise, ground = self.noise, np.full(shape, self._level, np.float32)
        if self.is_speckle:
            return ground * speckle(shape, noise.looks, noise.correlation, _SEED)
        if self.is_photon and noise.correlation == (0, 0) and self._level < 1e6 * noise.gain:
            return add_noise(ground, Simulation("poisson", gain=noise.gain), _SEED)
        sigma = max(noise.at(self._level), (1e-5 * self._level) ** 2) ** 0.5
        if noise.speckle:  # Speckle with other noise is still more like speckle than like Gaussian noise.
            return ground * speckle(shape, (self._level / sigma) ** 2, noise.correlation, _SEED)
        return add_noise(ground, Simulation("gaussian", sigma=sigma, correlation=noise.correlation), _SEED)

    @cached_property
    def pixel_covariance(self) -> np.ndarray:
        """The correlation of the noise at each lag, in an odd array with lag 0 in the middle."""
        profiles = []
        for adjacent in self.noise.correlation:
            profile = adjacent ** (np.arange(-_LONGEST_LAG, _LONGEST_LAG + 1.0) ** 2)
            profiles.append(profile[np.abs(profile) > 1e-3])
        return np.outer(*profiles)

    @cached_property
    def covariance(self) -> np.ndarray:
        """The same for the noise in `values`: a logarithm makes speckle less correlated."""
        if self._stabiliser.curve.shape != LOGARITHM:
            return self.pixel_covariance
        in_logs = np.vectorize(lambda rho: 1.0 if rho == 1 else gamma_moments.log_correlation(self.noise.looks, rho))
        return in_logs(self.pixel_covariance).astype(float)


def inflation(weights: np.ndarray, covariance: np.ndarray) -> float:
    """How many times the variance of a weighted sum of noise exceeds that for white noise. Leading axes are pooled."""
    rows, columns = weights.shape[-2:]
    summed = 0.0
    for (row, col), rho in np.ndenumerate(covariance):
        down, right = row - covariance.shape[0] // 2, col - covariance.shape[1] // 2
        if abs(down) < rows and abs(right) < columns:
            first = weights[..., max(down, 0) : rows + min(down, 0), max(right, 0) : columns + min(right, 0)]
            second = weights[..., max(-down, 0) : rows - max(down, 0), max(-right, 0) : columns - max(right, 0)]
            summed += rho * float((first * second).sum())
    return max(summed / float((weights * weights).sum()), 0.05)
