"""A simulated image together with the truth about it, and the random helpers that its makers share."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from gambid_cli.core.arrays import Pixels
from gambid_cli.noise.laws import Variance
from gambid_cli.simulate.fields import gaussian_taps, width_for


@dataclass(frozen=True)
class Shot:
    draws: Pixels
    """(draw, row, column): the same scene through the same instrument, each time with new noise."""
    mean: Pixels
    """What endless draws would average to: exact after imaging, and close after damage."""
    noise: Variance
    """The law that the instrument was set to. Damage keeps its form, and need not keep its size."""
    kind: str
    """What the values are: one of `noise.options.KINDS`."""
    is_even: bool = True
    """Whether `noise` still holds at every pixel."""


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def correlated_normal(
    rng: Generator, shape: tuple[int, ...], correlation: tuple[float, float], weighting: float | None = None
) -> Pixels:
    """Gaussian noise of variance 1, with this correlation between neighbours on each of the last two axes."""
    if not any(correlation):
        return rng.standard_normal(shape, np.float32)
    down, across = (_convolution(*each, weighting) for each in zip(shape[-2:], correlation, strict=True))
    return down @ rng.standard_normal((*shape[:-2], down.shape[1], across.shape[1]), np.float32) @ across.T


@lru_cache(1024)
def point_response(correlation: float, weighting: float | None = None) -> np.ndarray:
    """Taps of unit energy that give white noise this correlation.

    They are Gaussian or, as in radar and MRI, those of a limited band under a Hamming window with this `weighting`.
    """
    taps = gaussian_taps(width_for(correlation)) if correlation else np.ones(1)
    if weighting and correlation:
        lags, bandwidths = np.arange(-6, 7), np.linspace(0.25, 1, 76)[:, None]
        sides = np.sinc(lags * bandwidths - 1) + np.sinc(lags * bandwidths + 1)
        choices = (weighting * np.sinc(lags * bandwidths) + (1 - weighting) / 2 * sides) * np.hanning(17)[2:-2] ** 0.5
        misses = np.abs((choices[:, 1:] * choices[:, :-1]).sum(1) / np.square(choices).sum(1) - correlation)
        taps = choices[misses.argmin()] if misses.min() < 0.01 else taps
    return taps / np.linalg.norm(taps)


@lru_cache(1024)
def _convolution(side: int, correlation: float, weighting: float | None) -> Pixels:
    """As a matrix, which is several times faster than a filter on small images."""
    taps = point_response(correlation, weighting)
    matrix = np.zeros((side, side + len(taps) - 1), np.float32)
    rows = np.arange(side)[:, None]
    matrix[rows, rows + np.arange(len(taps))] = taps
    return matrix


def smooth_field(rng: Generator, shape: tuple[int, ...], width: float) -> Pixels:
    """A random surface of variance about 1, whose hills are about `width` pixels wide."""
    waves = 6
    phases, frequencies = rng.uniform(0, 2 * np.pi, (waves, 1)), rng.standard_normal((2, waves, 1)) / width
    down = np.exp(1j * (frequencies[0] * np.arange(shape[-2]) + phases))
    across = np.exp(1j * frequencies[1] * np.arange(shape[-1]))
    return ((down.T @ across).real * (2 / waves) ** 0.5).astype(np.float32)


def one_side(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    """The pixels on one side of a random line, which often runs along an axis, as seams do."""
    angle = rng.integers(4) * np.pi / 2 if rng.random() < 0.5 else rng.uniform(0, 2 * np.pi)
    rows, columns = (np.arange(side) - side * rng.uniform(0.1, 0.9) for side in shape[-2:])
    return rows[:, None] * np.cos(angle) + columns * np.sin(angle) > 0
