"""The noise of a magnitude image, such as MRI gives."""

import math

import numpy as np

from gambid_cli.noise.blocks import Blocks
from gambid_cli.noise.levels import TAIL, Levels

RAYLEIGH_CONTRAST, RAYLEIGH_SKEWNESS = (0.47, 0.57), (0.35, 0.8)
"""Around 0.523 and 0.631. Blocks understate skewness."""


def sigma_from_air(levels: Levels) -> float | None:
    """Sigma, if the image shows a body against air: a wide dark ground of Rayleigh noise, which brighter parts lack."""
    blocks, mean = levels.blocks, levels.blocks["mean"]
    if (parts := _air_and_body(blocks, least_air=0.12, body_level=4)) is None:
        return None
    air, body = parts
    relative_noise = levels.noise / blocks.mean_square
    is_air = (
        RAYLEIGH_CONTRAST[0] < np.median(np.sqrt(blocks["variance"][air]) / mean[air]) < RAYLEIGH_CONTRAST[1]
        and RAYLEIGH_SKEWNESS[0] < np.median(blocks["skewness"][air]) < RAYLEIGH_SKEWNESS[1]
        and np.median(blocks["at_bottom"][air]) < 0.015  # Counts of 3.7 photons have the same contrast, and zeros.
        and np.percentile(relative_noise[body], 20) < 0.6 * np.median(relative_noise[air])
    )
    if not is_air:
        return None
    # A faint signal passes for air and raises this figure, but sigma cannot exceed the body's own deviation.
    body_noise = np.average(levels.noise[body], weights=levels.flatness[body] / levels.noise[body])
    return math.sqrt(min(np.median(blocks.mean_square[air]) / 2, 1.1 * body_noise))


def air_of_many_coils(blocks: Blocks) -> Blocks | None:
    """The air around a body whose fine anatomy would pass for speckle. With many coils, air is not Rayleigh.

    Speckle would be as rough on the body as on the dark ground, down to the finest detail. Anatomy is far smoother.
    """
    if (parts := _air_and_body(blocks, least_air=0.25, body_level=2.5)) is None:
        return None
    air, body = (blocks.where(part) for part in parts)
    contrast = np.median(np.sqrt(air["variance"]) / air["mean"])
    is_air = (
        0.4 * contrast < np.median(air["skewness"]) < 1.7 * contrast
        and _finest_contrast(body) < 0.25 * _finest_contrast(air)
        # Correlated speckle beside a detector's white noise is smoother too, but not only in its finest detail.
        and np.percentile(np.sqrt(body["variance"]) / body["mean"], 25) > 0.85 * contrast
    )
    return air if is_air else None


def sigma_from_levels(levels: Levels) -> float:
    """Sigma without any air, by search. The variance falls from sigma^2 to 0.43 sigma^2 as the signal fades."""
    best = np.average(levels.noise, weights=levels.flatness / levels.noise)
    for reach in (8, 1.15):
        trials = best * np.geomspace(1 / reach, reach, 33)[:, None]
        gaps = np.log(levels.noise / (trials * variance_share(levels.blocks.mean_square / trials - 2)))
        misfits = np.log1p((gaps / np.where(gaps < 0, *levels.errors)) ** 2 / TAIL)
        # Anatomy can outnumber the air, but nothing explains a block with far less than the noise.
        misfits = (misfits * np.where(gaps < -1, 4, 1)).sum(1)
        best = trials[misfits.argmin(), 0]
    return math.sqrt(best)


def variance_share(power: np.ndarray) -> np.ndarray:
    """Var(magnitude) / sigma^2 when the signal's square is `power` times sigma^2, within 1%."""
    power = np.maximum(power, 0)
    return 1 - (math.pi / 2 - 1) / (1 + 0.36 * power + 1.24 * power**2 / (14.79 + power))


def _air_and_body(blocks: Blocks, least_air: float, body_level: float) -> tuple[np.ndarray, np.ndarray] | None:
    """Which blocks make a wide dark ground at one positive level, and which are `body_level` times brighter."""
    mean = blocks["mean"]
    dark = np.partition(mean, len(mean) // 20)[len(mean) // 20]
    air, body = (mean > 0.8 * dark) & (mean < 1.25 * dark), mean > body_level * dark
    if air.sum() < max(least_air * len(mean), 4) or body.mean() < 0.02 or blocks.pixels.min() < 0:
        return None
    return air, body


def _finest_contrast(blocks: Blocks) -> float:
    finest = np.s_[:, 5 * blocks.side // 8 :, 5 * blocks.side // 8 :]
    powers = blocks.spectra().reshape(blocks.pixels.shape)[finest].mean((1, 2))
    return float(np.median(powers * blocks["variance"] / blocks["mean"] ** 2))
