"""What the estimator learns from: blocks of simulated files, each with the true deviation of its noise."""

import numpy as np
from numpy.random import Generator

from gambid_cli.noise.estimate.blocks import SIDE, describe, varies, without_solid_cells
from gambid_cli.noise.options import INTENSITIES, KINDS
from gambid_cli.simulate.files import damaged, simulated
from gambid_cli.simulate.imaging import radar
from gambid_cli.simulate.shot import Shot, log_uniform, smooth_field
from training.bank import Bank, pick
from training.denoiser_examples import BODIES, CELLS, GROUND, PICTURES
from training.real_radar import real_radar

IMAGE_SIDE, TRAINED_BLOCKS = 144, 12
REAL_SHARE = 0.12
_ANY = PICTURES | {"terrain": 0.1, "anatomy": 0.1, "cells": 0.1, "flat": 0.03}
SHARES = {
    "radar": 0.4,
    "radar-mosaic": 0.04,
    "infrared": 0.07,
    "camera": 0.17,
    "additive": 0.06,
    "mri": 0.11,
    "b-mode": 0.09,
    "noiseless": 0.06,
}
_RADAR_STEPS = [
    (0.16, ["thermal"]),
    (0.28, ["nearest", "interpolate", "interpolate", "blur"]),
    (0.62, ["amplitude", "amplitude", "amplitude", "decibels", "decibels"]),
    (0.12, ["nearest", "nearest", "interpolate"]),
    (0.12, ["floor", "floor", "ceiling"]),
    (0.25, ["rounding", "rounding", "picture"]),
    (0.06, ["mask"]),
]
_DETECTOR_STEPS = [
    (0.15, ["nearest", "interpolate", "blur"]),
    (0.15, ["floor", "ceiling", "ceiling"]),
    (0.6, ["rounding", "rounding", "rounding", "picture"]),
    (0.5, ["offset"]),
    (0.05, ["mask", "text"]),
]
STEPS = {
    "radar": _RADAR_STEPS,
    "radar-mosaic": _RADAR_STEPS[2:],
    "infrared": [(0.1, ["rounding", "floor"])],
    "camera": _DETECTOR_STEPS,
    "additive": _DETECTOR_STEPS,
    "mri": [(0.15, ["interpolate"]), (0.6, ["rounding"]), (0.2, ["mask", "mask", "text"])],
    "b-mode": [(0.3, ["mask", "text"])],
    "noiseless": [(0.7, ["picture"]), (0.1, ["text", "mask"])],
}
"""For each instrument, in order: how likely each step of damage is, and its variants."""


def simulated_file(rng: Generator, bank: Bank, side: int = IMAGE_SIDE, most_draws: int = 3) -> tuple[Shot, bool]:
    """An image, and whether it came through undamaged."""
    if bank.complex_images and rng.random() < REAL_SHARE:
        return real_radar(rng, bank.complex_images[rng.integers(len(bank.complex_images))], side), True
    name = pick(rng, SHARES)
    steps = [str(rng.choice(variants)) for chance, variants in STEPS[name] if rng.random() < chance]
    draws = most_draws if steps or name in ("radar-mosaic", "mri", "b-mode") else 1
    if name.startswith("radar") or name == "infrared":
        layers = bank.crop(rng, GROUND if rng.random() < (0.2 if name == "infrared" else 0.62) else PICTURES, side, 0.4)
        scene = layers[0] if rng.random() < (0.3 if name == "infrared" else 0.9) else np.sqrt(layers[0])
    else:
        subjects = {"camera": CELLS, "mri": BODIES, "b-mode": BODIES | {"terrain": 0.2, "collage": 0.4}}
        layers = bank.crop(rng, subjects.get(name, _ANY), side, 0.35)
        scene = layers[0] ** (rng.uniform(0.4, 1.3) if name == "b-mode" else rng.uniform(0.4, 0.8))
    if name != "noiseless" and rng.random() < 0.17:
        scene, layers = _plain_ground(rng, scene.shape), layers[:1]
    if name == "radar":
        steady = layers[1] if len(layers) > 1 and rng.random() < 0.6 else None
        if steady is not None and rng.random() < 0.3:  # A city's centre.
            steady = steady * log_uniform(rng, 1, 100)
        looks = log_uniform(rng, 5, 50) if rng.random() < 0.2 else None  # As in products made for mapping.
        shot = damaged(rng, radar(rng, scene, draws, steady, looks), steps)
    else:
        shot = simulated(rng, scene, name, steps, draws)
    return shot, not steps and shot.is_even


def _plain_ground(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Open sea or a dark frame; or a few even areas, as in farmland or a test chart."""
    steps = np.rint(smooth_field(rng, shape, log_uniform(rng, 10, 50)) * rng.uniform(0.5, 1.5))
    ground = np.exp(steps * log_uniform(rng, 0.2, 2) * (rng.random() < 0.7), dtype=np.float32)
    return ground / ground.mean()


class Truth:
    """A file's noise: its variance at each level, and where it is stronger or weaker than that."""

    def __init__(self, shot: Shot, is_exact: bool) -> None:
        self.draws, self.kind, self.noise = shot.draws.astype(np.float32), KINDS.index(kind_of(shot)), shot.noise
        self.least = 0.02 * max(float(np.median(shot.noise.at(shot.mean))), 1e-20) * (not is_exact) + 1e-20
        self.levels, self.factors, self.products = np.zeros(1), np.ones(1), None
        if is_exact:
            return
        noise = (shot.draws - shot.draws.mean(0)) * (len(shot.draws) / (len(shot.draws) - 1)) ** 0.5
        noise = noise / np.sqrt(np.maximum(shot.noise.at(shot.mean), self.least))
        power, counted = np.square(noise).mean(0), ~(shot.draws == shot.mean).all(0)
        # Pixels are binned by their clean value, since choosing them by their noisy one would bias the variance.
        order = np.argsort(shot.mean[counted])
        bins = np.split(order, (len(order) * np.array([0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95])).astype(int))
        clean, seen, powers = shot.mean[counted], shot.draws.mean(0)[counted], power[counted]
        self.levels = np.maximum.accumulate([seen[each].mean() for each in bins])
        self.factors = np.array([powers[each].mean() for each in bins]) + 1e-4
        expected = np.interp(shot.mean, [clean[each].mean() for each in bins], self.factors)
        noise = noise / np.sqrt(expected, dtype=np.float32) * counted
        products = [(noise * np.roll(noise, 1, axis)).mean(0) for axis in (1, 2)]
        self.products = np.float16(np.clip([np.square(noise).mean(0), *products, counted], -30, 30))

    def example(self, rng: Generator) -> dict[str, np.ndarray] | None:
        """Random blocks of one draw, flipped and turned, with their targets. None if too few hold anything."""
        image = self.draws[rng.integers(len(self.draws))]
        corners = tuple(rng.integers(len(image) - SIDE + 1, size=(2, TRAINED_BLOCKS + 4)))
        blocks = without_solid_cells(_windows(image)[corners])
        if rng.random() < 0.04:  # Scattered nodata.
            blocks = np.where(rng.random(blocks.shape) < rng.uniform(0, 0.6) ** 2, np.float32(np.nan), blocks)
        kept = np.flatnonzero(varies(blocks) & (np.isnan(blocks).mean((1, 2)) < 0.6))
        if len(kept) < 3:
            return None
        kept = np.resize(kept, TRAINED_BLOCKS)
        flips, is_turned = rng.choice([1, -1], 2), rng.random() < 0.5
        blocks = blocks[kept, :: flips[0], :: flips[1]]
        seen = describe(np.ascontiguousarray(blocks.swapaxes(1, 2) if is_turned else blocks))
        variance = np.maximum(self.noise.at(seen.level), self.least) * np.interp(seen.level, self.levels, self.factors)
        if self.products is None:
            correlation = np.outer([1 - self.noise.white_share(level) for level in seen.level], self.noise.correlation)
        else:
            sums = _windows(self.products)[:, corners[0][kept], corners[1][kept]].sum((2, 3), dtype=np.float32) + 1e-3
            variance, correlation = variance * sums[0] / sums[3], (sums[1:3] / sums[0]).T
        return {
            "planes": seen.planes,
            "traits": seen.traits,
            "heights": seen.heights,
            "size": np.float32(np.log(variance / seen.spread**2) / 2).clip(-5, 3),
            "correlation": np.float32(correlation[:, ::-1] if is_turned else correlation).clip(-0.1, 1),
            "kind": np.array(self.kind),
        }


def kind_of(shot: Shot) -> str:
    if shot.kind != "intensity" or not shot.noise.constant:
        return shot.kind
    return INTENSITIES[1] if shot.noise.gain else INTENSITIES[2]


def _windows(image: np.ndarray) -> np.ndarray:
    return np.lib.stride_tricks.sliding_window_view(image, (SIDE, SIDE), (-2, -1))
