"""Variance stabilisation: the curve f, with slope 1 / sqrt(V), along which noise has the same size at every level."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import inlined, kernel
from gambid_cli.core.simd import LANES, Vector, absolute, exp, is_nan, load, log, maximum, sqrt, store, where
from gambid_cli.noise import gamma_moments
from gambid_cli.noise.laws import Variance

LINE, ROOT, LOGARITHM = 0, 1, 2
_FLOOR = 1e-5  # Of the band's level: the least noise there is, so that zeros and clean images stay finite.
_FAINT_SPECKLE = 1e-4  # Below this share of the variance, the logarithm would lose to rounding more than it gains.


class Curve(NamedTuple):
    """With u = max(lowest, value / level + shift), f / scale is u, sqrt(u) or log(u + sqrt(u^2 + bend))."""

    shape: int
    level: float
    shift: float
    lowest: float
    bend: float
    scale: float


def curve_of(noise: Variance, level: float) -> Curve:
    speckle, gain, constant, _ = noise.in_units_of(level).terms()
    if speckle > _FAINT_SPECKLE * (gain + abs(constant)):
        shift = gain / (2 * speckle)
        bend = (constant + 3 / 8 * gain**2) / speckle - shift**2
        lowest = -math.inf if bend > _FLOOR**2 else math.sqrt(max(-bend, 0))
        bend = bend if abs(bend) > _FLOOR**2 else _FLOOR**2
        return Curve(LOGARITHM, float(level), shift, lowest, bend, speckle**-0.5)
    if gain > 1e-3 * max(constant, _FLOOR**2):
        return Curve(ROOT, float(level), 3 / 8 * gain + constant / gain, 0.0, 0.0, 2 * gain**-0.5)
    return Curve(LINE, float(level), 0.0, -math.inf, 0.0, max(constant, _FLOOR**2) ** -0.5)


@inlined
def stabilised(values: Vector, curve: Curve) -> Vector:
    u = maximum(curve.lowest, values * (1 / curve.level) + curve.shift)
    if curve.shape == LINE:
        return u * curve.scale
    if curve.shape == ROOT:
        return sqrt(u) * curve.scale
    far = absolute(u) + sqrt(maximum(u * u + curve.bend, 0.0))
    return log(where(u < 0.0, curve.bend / far, far)) * curve.scale


@inlined
def unstabilised(values: Vector, curve: Curve) -> Vector:
    """The algebraic inverse of `stabilised`."""
    u = values * (1 / curve.scale)
    if curve.shape == ROOT:
        u = maximum(0.0, u) * u
    elif curve.shape == LOGARITHM:
        far = exp(u)
        u = (far - curve.bend / far) * 0.5
    return (maximum(curve.lowest, u) - curve.shift) * curve.level


@kernel
def _along_curve(values: Pixels, curve: Curve, forward: bool) -> None:
    for at in range(0, values.size, LANES):
        before = load(values, at)
        after = stabilised(before, curve) if forward else unstabilised(before, curve)
        store(values, at, where(is_nan(before), before, after))


def _mapped(pixels: np.ndarray, curve: Curve, forward: bool) -> Pixels:
    values = np.zeros(-(-pixels.size // LANES) * LANES, np.float32)
    result = values[: pixels.size].reshape(pixels.shape)
    result[...] = pixels
    _along_curve(values, curve, forward)
    return result


class Stabiliser:
    """Turns any noise into nearly Gaussian noise of variance 1, and denoised values back without bias."""

    def __init__(self, noise: Variance, level: float) -> None:
        self.curve = curve_of(noise, level)
        self.correlation = noise.correlation
        """Of the stabilised noise in adjacent rows, and in adjacent columns."""
        self._noise = noise
        if self.curve.shape == LOGARITHM:
            self.curve = self.curve._replace(scale=gamma_moments.log_variance(noise.looks) ** -0.5)
            rows, columns = (gamma_moments.log_correlation(noise.looks, value) for value in noise.correlation)
            self.correlation = rows * (1 - noise.white_share(level)), columns * (1 - noise.white_share(level))

    def forward(self, pixels: np.ndarray) -> Pixels:
        """NaN stays NaN. Scaling the pixels, the noise and the level together changes nothing."""
        return _mapped(pixels, self.curve, True)

    def level_at(self, values: np.ndarray) -> Pixels:
        """The plain inverse of `forward`, for values that are already free of bias."""
        return _mapped(values, self.curve, False)

    def inverse(self, denoised: np.ndarray) -> Pixels:
        """The level whose noisy pixels have this mean after `forward`."""
        curve = self.curve
        if curve.shape == LINE:
            return _mapped(denoised, curve, False)
        if curve.shape == ROOT:  # Makitalo and Foi's closed form, which takes the root's 3/8 back out.
            root = np.maximum(denoised, 1.5**0.5)
            photons = root**2 / 4 + (1.5**0.5 / 4 + (5 / 8 * 1.5**0.5 / root - 11 / 8) / root) / root - 1 / 8
            return _mapped(2 * np.sqrt(np.maximum(photons, 0) + 3 / 8), curve, False)
        if not (self._noise.gain or self._noise.constant):
            return _mapped(denoised - gamma_moments.log_bias(self._noise.looks) * curve.scale, curve, False)
        means, biases = self._mixture_bias
        return _mapped(denoised - np.interp(denoised, means, biases), curve, False)

    @cached_property
    def _mixture_bias(self) -> tuple[np.ndarray, np.ndarray]:
        """E[f(noisy)] and its distance from f(level), by quadrature, for speckle plus Gaussian noise."""
        noise = self._noise
        levels = self.curve.level * np.append(0, np.geomspace(1e-4, 1e4, 160))[:, None, None]
        logs = np.linspace(-12 * noise.speckle - 5 * noise.speckle**0.5, 3 * noise.speckle**0.25, 96)
        density = np.exp(noise.looks * (logs - np.expm1(logs)))
        normal, normal_weights = np.polynomial.hermite_e.hermegauss(16)
        speckled = levels * np.exp(logs)[:, None]
        noisy = speckled + normal * np.sqrt(np.maximum(noise.gain * speckled + noise.constant, 0))
        means = self.forward(noisy) @ (normal_weights / normal_weights.sum()) @ (density / density.sum())
        return means, means - self.forward(levels.ravel())
