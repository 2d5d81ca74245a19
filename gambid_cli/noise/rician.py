"""The sigma of a magnitude image, such as MRI gives."""

import math

import numpy as np

from gambid_cli.noise.levels import TAIL, Levels

RAYLEIGH_CONTRAST, RAYLEIGH_SKEWNESS = (0.47, 0.57), (0.35, 0.8)
"""Around 0.523 and 0.631. Blocks understate skewness."""


def sigma_from_air(levels: Levels) -> float | None:
    """Sigma, if the image shows a body against air: a wide dark ground of Rayleigh noise, which brighter parts lack."""
    blocks = levels.blocks
    mean = blocks["mean"]
    if not 0 < 4 * mean.min() < mean.max():
        return None
    dark = np.partition(mean, len(mean) // 20)[len(mean) // 20]
    air, body = (mean > 0.8 * dark) & (mean < 1.25 * dark), mean > 4 * dark
    if air.sum() < max(0.12 * len(mean), 4) or body.mean() < 0.02:
        return None
    relative_noise = levels.noise / blocks.mean_square
    is_air = (
        RAYLEIGH_CONTRAST[0] < np.median(np.sqrt(blocks["variance"][air]) / mean[air]) < RAYLEIGH_CONTRAST[1]
        and RAYLEIGH_SKEWNESS[0] < np.median(blocks["skewness"][air]) < RAYLEIGH_SKEWNESS[1]
        and blocks.pixels.min() >= 0
        and np.median(blocks["at_bottom"][air]) < 0.015  # Counts of 3.7 photons have the same contrast, and zeros.
        and np.percentile(relative_noise[body], 20) < 0.6 * np.median(relative_noise[air])
    )
    if not is_air:
        return None
    # A faint signal passes for air and raises this figure, but sigma cannot exceed the body's own deviation.
    body_noise = np.average(levels.noise[body], weights=levels.flatness[body] / levels.noise[body])
    return math.sqrt(min(np.median(blocks.mean_square[air]) / 2, 1.1 * body_noise))


def sigma_from_levels(levels: Levels) -> float:
    """Sigma without any air, by search. The variance falls from sigma^2 to 0.43 sigma^2 as the signal fades."""
    best = np.average(levels.noise, weights=levels.flatness / levels.noise)
    for reach in (8, 1.15):
        trials = best * np.geomspace(1 / reach, reach, 33)[:, None]
        gaps = np.log(levels.noise / (trials * variance_share(levels.blocks.mean_square / trials - 2)))
        misfits = np.log1p((gaps / np.where(gaps < 0, *levels.errors)) ** 2 / TAIL).sum(1)
        best = trials[misfits.argmin(), 0]
    return math.sqrt(best)


def variance_share(power: np.ndarray) -> np.ndarray:
    """Var(magnitude) / sigma^2 when the signal's square is `power` times sigma^2, within 1%."""
    power = np.maximum(power, 0)
    return 1 - (math.pi / 2 - 1) / (1 + 0.36 * power + 1.24 * power**2 / (14.79 + power))
