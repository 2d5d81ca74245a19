"""The contrast-invariant criteria of Deledalle, Denis and Tupin (2013), between noisy patches and clean templates.

Patches and templates lie on the last two axes, in linear units, and the other axes broadcast: `patches[:, None]`
against `templates[None]` compares every pair. A NaN in either leaves that pixel out.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gambid_cli.core.jit import kernel
from gambid_cli.errors import InputError, UsageError
from gambid_cli.matching.domain import Domain
from gambid_cli.matching.positive import positive_template
from gambid_cli.matching.power_fit import PowerLaw, as_rows, fit_pairs
from gambid_cli.noise.laws import Variance


class Fit(NamedTuple):
    """How well a template explains a patch, once its contrast and brightness are fitted by maximum likelihood."""

    misfit: np.ndarray
    """-log GLR, the poster's criterion: 0 for a perfect fit, and about half the pixel count for a true match."""
    gain: np.ndarray
    """The log likelihood ratio of the fitted template against flat ground."""
    contrast: np.ndarray
    """alpha, in alpha a + beta for the Gaussian criteria and in beta a^alpha for gamma and Poisson."""
    brightness: np.ndarray
    """beta."""


def correlation(patches: ArrayLike, templates: ArrayLike) -> np.ndarray:
    """The size of the normalised correlation, from 0 to 1. It is 0 if either is flat."""
    fit = gaussian_glr(patches, templates)
    return np.sqrt(fit.gain / np.maximum(fit.gain + fit.misfit, np.finfo(float).tiny))


def gaussian_glr(patches: ArrayLike, templates: ArrayLike, sigma: float = 1.0) -> Fit:
    """Under additive Gaussian noise. The misfit is (1 - C^2) |x - mean(x)|^2 / (2 sigma^2), for a correlation C."""
    _check_positive("sigma", sigma)
    x, a, pairs, shape = _paired(patches, templates)
    fits = _fit_lines(x.reshape(len(x), -1), a.reshape(len(a), -1), pairs)
    alpha, beta, residual, explained = fits.T.reshape(4, *shape)
    return Fit(residual / (2 * sigma**2), explained / (2 * sigma**2), alpha, beta)


def gamma_glr(patches: ArrayLike, templates: ArrayLike, looks: float = 1.0) -> Fit:
    """Under speckle, on intensities. Pixels of 0 or less have no likelihood, and are left out."""
    _check_positive("looks", looks)
    x, a, pairs, shape = _paired(patches, templates)
    return _power_glr(np.log(np.where(x > 0, x, np.nan)), a, pairs, shape, PowerLaw(float(looks)))


def poisson_glr(patches: ArrayLike, templates: ArrayLike) -> Fit:
    """Under photon noise, on counts."""
    return _power_glr(*_paired(patches, templates), PowerLaw())


def stabilised_glr(patches: ArrayLike, templates: ArrayLike, noise: Variance) -> Fit:
    """The Gaussian GLR after a logarithm or Anscombe's root. alpha and beta are in those units."""
    return gaussian_glr(*_stabilised(patches, templates, noise))


def stabilised_correlation(patches: ArrayLike, templates: ArrayLike, noise: Variance) -> np.ndarray:
    return correlation(*_stabilised(patches, templates, noise))


def _stabilised(patches: ArrayLike, templates: ArrayLike, noise: Variance) -> tuple[np.ndarray, np.ndarray]:
    x = np.asarray(patches, np.float32)
    domain = Domain("stabilised-glr", noise, level=noise.gain or abs(noise.constant) ** 0.5 or 1.0)
    return domain.values(np.where(x > 0, x, np.nan) if domain.is_speckle else x), domain.shape(np.asarray(templates))


def _check_positive(name: str, value: float) -> None:
    if not 0 < value < np.inf:
        raise UsageError(f"{name} must be finite and above 0, not {value}")


def _paired(patches: ArrayLike, templates: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray, tuple[int, ...]]:
    """Both as stacks, the pairs of their members that broadcasting asks for, and the shape of the result."""
    x, a = np.asarray(patches, np.float64), np.asarray(templates, np.float64)
    if x.ndim < 2 or x.shape[-2:] != a.shape[-2:] or not x.size or not a.size:
        raise InputError(f"patches {x.shape} and templates {a.shape} must end in the same rows and columns")
    stacks = [np.ascontiguousarray(each.reshape(-1, *x.shape[-2:])) for each in (x, a)]
    numbers = np.broadcast_arrays(
        np.arange(len(stacks[0])).reshape(x.shape[:-2]), np.arange(len(stacks[1])).reshape(a.shape[:-2])
    )
    return stacks[0], stacks[1], np.stack(numbers, -1).reshape(-1, 2), numbers[0].shape


def _power_glr(x: np.ndarray, a: np.ndarray, pairs: np.ndarray, shape: tuple[int, ...], law: PowerLaw) -> Fit:
    fits = fit_pairs(as_rows(x), as_rows(np.log(positive_template(a))), pairs, law)
    alpha, log_beta, misfit, gain, _ = fits.T.reshape(5, *shape)
    with np.errstate(over="ignore"):  # A nearly flat template takes a huge alpha, and beta makes up for it.
        return Fit(misfit, gain, alpha, np.exp(log_beta))


@kernel
def _fit_lines(patches: np.ndarray, templates: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Least squares for each pair, as rows of (alpha, beta, residual sum of squares, explained sum of squares)."""
    fits = np.empty((len(pairs), 4))
    for at in range(len(pairs)):
        x, a = patches[pairs[at, 0]], templates[pairs[at, 1]]
        count, x_sum, a_sum = 0, 0.0, 0.0
        for k in range(len(x)):
            if not np.isnan(x[k] + a[k]):
                count, x_sum, a_sum = count + 1, x_sum + x[k], a_sum + a[k]
        x_mean, a_mean = x_sum / max(count, 1), a_sum / max(count, 1)
        xx = aa = xa = 0.0
        for k in range(len(x)):
            if not np.isnan(x[k] + a[k]):
                x_gap, a_gap = x[k] - x_mean, a[k] - a_mean
                xx, aa, xa = xx + x_gap * x_gap, aa + a_gap * a_gap, xa + x_gap * a_gap
        flat = aa <= 1e-26 * count * a_mean**2 or xx <= 1e-26 * count * x_mean**2
        alpha = 0.0 if flat else xa / aa
        fits[at, 0], fits[at, 1] = alpha, x_mean - alpha * a_mean
        fits[at, 2], fits[at, 3] = max(xx - alpha * xa, 0.0), alpha * xa
    return fits
