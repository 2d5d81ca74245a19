"""The maximum likelihood fit of theta = beta a^alpha to a patch under gamma or Poisson noise.

With log a centred, beta has a closed form and what remains is convex in alpha, so Newton's method needs two to four
steps. Patches are rows of 2-D arrays, padded with NaN to whole vectors; a NaN in either patch leaves that pixel out.
"""

import math
from typing import NamedTuple

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import inlined, kernel
from gambid_cli.core.simd import LANES, exp, is_nan, load, log, maximum, minimum, splat, store, total, where

_SHAPE, _VALUE, _WEIGHT = 0, 1, 2  # The rows of the work array.
_SETTLED = 1e-5  # A gain for each look or photon below which the quadratic model is good to float32 rounding.
_MOST_STEPS = 60


class PowerLaw(NamedTuple):
    """Gamma noise, whose patches are given as log intensity, or (with no looks) Poisson noise, given as counts."""

    looks: float = 0.0
    ceiling: float = 1e25
    """A pixel counts for at most this many times a first fit, made on logarithms, which a scatterer cannot sway."""


@inlined
def _centre(patches: Pixels, patch: int, shapes: Pixels, shape: int, law: PowerLaw, work: Pixels) -> tuple[float, ...]:
    """Fill `work` with centred logarithms, and return (pixels, mean log a, mean log x, |u|^2, first alpha)."""
    counts = shape_sums = value_sums = splat(0.0)
    for at in range(0, work.shape[1], LANES):
        x, u = load(patches, patch, at), load(shapes, shape, at)
        missing = is_nan(x + u)
        x = where(missing, 0.0, x if law.looks else log(maximum(x, 0.0) + 0.5))
        u, weight = where(missing, 0.0, u), where(missing, 0.0, 1.0)
        store(work, _VALUE, at, x)
        store(work, _SHAPE, at, u)
        store(work, _WEIGHT, at, weight)
        counts, shape_sums, value_sums = counts + weight, shape_sums + u, value_sums + x
    pixels = max(total(counts), 1.0)
    shape_mean, value_mean = total(shape_sums) / pixels, total(value_sums) / pixels
    squares = products = splat(0.0)
    for at in range(0, work.shape[1], LANES):
        weight = load(work, _WEIGHT, at)
        u, x = (load(work, _SHAPE, at) - shape_mean) * weight, (load(work, _VALUE, at) - value_mean) * weight
        store(work, _SHAPE, at, u)
        store(work, _VALUE, at, x)
        squares, products = squares + u * u, products + u * x
    energy = float(total(squares))
    if energy <= 1e-12 * pixels * (1 + shape_mean**2):
        return pixels, shape_mean, value_mean, 0.0, 0.0
    return pixels, shape_mean, value_mean, energy, total(products) / energy


@inlined
def _cap(work: Pixels, alpha: float, energy: float, pixels: float, headroom: float) -> tuple[float, float]:
    """Lower the logarithms that lie far above their line, and fit it again. Returns its slope, and their sum."""
    summed = 0.0
    for _ in range(3):
        sums = products = splat(0.0)
        for at in range(0, work.shape[1], LANES):
            u = load(work, _SHAPE, at)
            x = minimum(load(work, _VALUE, at), u * alpha + (headroom + summed / pixels))
            store(work, _VALUE, at, x)
            sums, products = sums + x, products + x * u
        before, summed = summed, float(total(sums))
        alpha = total(products) / energy if energy else 0.0
        if before - summed < 0.5:
            break
    return alpha, summed


@inlined
def _moments(work: Pixels, exponent: float, with_values: bool) -> tuple[float, float, float]:
    """The log of the sum of p = exp(exponent u [+ value]), and the mean and variance of u under p."""
    mass = first = second = splat(0.0)
    for at in range(0, work.shape[1], LANES):
        u = load(work, _SHAPE, at)
        p = exp(u * exponent + load(work, _VALUE, at) if with_values else u * exponent) * load(work, _WEIGHT, at)
        mass, first, second = mass + p, first + p * u, second + p * u * u
    whole = float(total(mass))
    mean = total(first) / whole
    return math.log(whole), mean, total(second) / whole - mean * mean


@inlined
def _minimise(work: Pixels, start: float, with_values: bool, target: float, spread: float) -> tuple[float, float]:
    """The exponent that minimises log(sum p) - exponent target, and log(sum p) there."""
    exponent, step, lowest, log_mass = start, 0.0, math.inf, 0.0
    for _ in range(_MOST_STEPS):
        trial, mean, variance = _moments(work, exponent + step, with_values)
        if not trial - (exponent + step) * target <= lowest + 1e-6:
            step /= 2
            continue
        exponent, log_mass = exponent + step, trial
        lowest = log_mass - exponent * target
        if not spread or variance < 1e-7 * spread**2:  # A flat template, or every photon at one end of it.
            break
        step = (target - mean) / variance
        if variance * step * step < 2 * _SETTLED and abs(step) * spread < 0.02:
            return exponent + step, log_mass + step * (mean + variance * step / 2)
        step = max(-2 / spread, min(2 / spread, step))
    return exponent, log_mass


@inlined
def _poisson_misfit(work: Pixels, alpha: float, log_beta: float) -> float:
    """Summed pixel by pixel: the totals that it is the difference of would drown it in bright patches."""
    misfit = splat(0.0)
    for at in range(0, work.shape[1], LANES):
        x, fitted = load(work, _VALUE, at), exp(load(work, _SHAPE, at) * alpha + log_beta)
        misfit += (x * log(maximum(x / fitted, 1e-30)) + (fitted - x)) * load(work, _WEIGHT, at)
    return max(total(misfit), 0.0)


@kernel
def fit_power(
    patches: Pixels, patch: int, shapes: Pixels, shape: int, law: PowerLaw, work: Pixels
) -> tuple[float, float, float, float, float]:
    """Fit the template whose logarithm is shapes[shape] to patches[patch]. `work` has three rows of the same length.

    Returns (alpha, log beta, misfit, gain, pixels): the misfit is -log GLR, and the gain is the log likelihood ratio
    of the fit against flat ground.
    """
    pixels, shape_mean, value_mean, energy, alpha = _centre(patches, patch, shapes, shape, law, work)
    spread = math.sqrt(energy / pixels)
    if law.looks:
        alpha, summed = _cap(work, alpha, energy, pixels, math.log(law.ceiling))
        exponent, log_mass = _minimise(work, -alpha, True, 0.0, spread)
        log_level = log_mass - math.log(pixels)
        misfit = law.looks * (pixels * log_level - summed)
        gain = law.looks * pixels * (_moments(work, 0.0, True)[0] - log_mass)
        return -exponent, value_mean + log_level + exponent * shape_mean, max(misfit, 0.0), max(gain, 0.0), pixels

    sums = products = splat(0.0)
    for at in range(0, work.shape[1], LANES):
        u = load(work, _SHAPE, at)
        most = (exp(u * alpha + value_mean) + 4.0) * law.ceiling
        x = minimum(maximum(load(patches, patch, at), 0.0), most) * load(work, _WEIGHT, at)
        store(work, _VALUE, at, x)
        sums, products = sums + x, products + x * u
    photons = float(total(sums))
    if photons <= 0:
        return 0.0, -math.inf, 0.0, 0.0, pixels
    alpha, log_mass = _minimise(work, alpha, False, total(products) / photons, spread)
    log_level = math.log(photons) - log_mass
    misfit = _poisson_misfit(work, alpha, log_level)
    gain = _poisson_misfit(work, 0.0, math.log(photons / pixels)) - misfit
    return alpha, log_level - alpha * shape_mean, misfit, max(gain, 0.0), pixels


@kernel
def fit_pairs(patches: Pixels, shapes: Pixels, pairs: np.ndarray, law: PowerLaw) -> np.ndarray:
    """`fit_power` for each (patch, shape) pair of row numbers, as rows of five."""
    work = np.empty((3, patches.shape[1]), np.float32)
    fits = np.empty((len(pairs), 5))
    for at in range(len(pairs)):
        fit = fit_power(patches, pairs[at, 0], shapes, pairs[at, 1], law, work)
        fits[at, 0], fits[at, 1], fits[at, 2], fits[at, 3], fits[at, 4] = fit
    return fits


def as_rows(patches: np.ndarray) -> Pixels:
    """Patches on the last two axes, laid out as `fit_power` takes them."""
    size = patches.shape[-2] * patches.shape[-1]
    flat = patches.reshape(-1, size)
    rows = np.full((len(flat), -(-size // LANES) * LANES), np.nan, np.float32)
    rows[:, :size] = flat
    return rows
