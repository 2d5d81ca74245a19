"""What the denoising network learns from: simulated crops, the hint that an estimate would give, and their guides."""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from gambid_cli.noise.laws import Variance
from gambid_cli.simulate import damage, imaging
from gambid_cli.simulate.files import damaged
from gambid_cli.simulate.shot import Shot, correlated_normal, log_uniform, one_side, smooth_field
from training.bank import Bank, pick
from training.guides import OtherImages, network_inputs

PICTURES = {"photograph": 0.55, "aerial": 0.14, "collage": 0.27, "pattern": 0.04}
GROUND = {"terrain": 0.6, "town": 0.12, "aerial": 0.2, "flat": 0.08}
CELLS = {"fibres": 0.33, "cells": 0.3, "spots": 0.1, "photograph": 0.12, "collage": 0.11, "flat": 0.04}
BODIES = {"anatomy": 0.65, "collage": 0.15, "photograph": 0.15, "flat": 0.05}
SHARES = {
    "speckled picture": 0.35,
    "radar": 0.09,
    "damaged radar": 0.16,
    "radar stack": 0.22,
    "radar picture": 0.015,
    "infrared": 0.03,
    "additive": 0.02,
    "camera": 0.05,
    "mri": 0.04,
    "b-mode": 0.025,
}
_RADAR_DAMAGE = {"mosaic": 0.25, "thermal": 0.3, "floor": 0.04, "nearest": 0.3, "interpolate": 0.08, "blur": 0.03}


class Examples:
    def __init__(self, bank: Bank) -> None:
        self.bank = bank

    def batch(self, rng: Generator, count: int, side: int) -> dict[str, np.ndarray]:
        """The inputs, with the right answer under "clean", and a date's small changes under "changed"."""
        examples = [self._example(rng, side) for _ in range(count)]
        return {name: np.stack([example[name] for example in examples]) for name in examples[0]}

    def _example(self, rng: Generator, side: int) -> dict[str, np.ndarray]:
        kind, others, changes = pick(rng, SHARES), None, np.ones((side, side), np.float32)
        if kind == "radar stack":
            is_still = rng.random() < 0.36
            changes = _small_changes(rng, changes.shape) if not is_still and rng.random() < 0.7 else changes
            shot, others = self._radar_stack(rng, changes, is_still)
        else:
            shot = self._shot(rng, kind, side)
            if kind in ("camera", "additive", "mri") and rng.random() < (0.55 if kind == "mri" else 0.35):
                others = self._neighbours(rng, shot)
        inputs = network_inputs(rng, shot.draws[0], shot.mean, _hint(rng, shot, "radar" in kind), others)
        # At one or two looks so small a change hardly shows, and seeking it would only make specks.
        return inputs | {"changed": np.float32((abs(np.log(changes)) > 0.4) & (shot.noise.speckle < 0.5))[None]}

    def _shot(self, rng: Generator, kind: str, side: int) -> Shot:
        if kind in ("speckled picture", "infrared"):
            instrument = imaging.radar if kind == "speckled picture" else imaging.infrared
            scene = self.bank.crop(rng, PICTURES, side)[0]
            scene = scene if kind == "speckled picture" and rng.random() < 0.88 else np.sqrt(scene)
            return replace(instrument(rng, scene), mean=scene)  # As it was before any blur.
        if kind == "radar":
            shot = _radar(rng, self.bank.crop(rng, GROUND, side))
            return damage.rounding(rng, shot) if rng.random() < 0.04 else shot
        if kind == "damaged radar":
            return _damaged_radar(rng, self.bank.crop(rng, GROUND if rng.random() < 0.9 else PICTURES, side))
        if kind == "radar picture":
            shot = _radar(rng, self.bank.crop(rng, GROUND, side))
            shot = (damage.decibels if rng.random() < 0.7 else damage.amplitude)(rng, shot)
            return damage.picture(rng, shot)
        if kind == "b-mode":
            scene = self.bank.crop(rng, BODIES, side)[0] ** rng.uniform(0.5, 1.5)
            shot = damage.picture(rng, imaging.b_mode(rng, scene))
            return damage.text(rng, shot) if rng.random() < 0.1 else shot
        scene = np.sqrt(self.bank.crop(rng, {"camera": CELLS, "mri": BODIES, "additive": PICTURES}[kind], side)[0])
        if kind == "mri" and scene.min() > 0.5:  # A crop of air alone was scaled up to a mean of 1.
            scene = scene * (rng.random() < 0.8)
        if kind == "mri" and rng.random() < 0.5:  # Vessels and folds that are as small as a voxel.
            grain = correlated_normal(rng, scene.shape, (round(rng.uniform(0.1, 0.7), 2),) * 2)
            scene = scene * np.exp(log_uniform(rng, 0.03, 0.25) * grain)
        shot = getattr(imaging, kind)(rng, scene)
        return damage.interpolate(rng, shot) if kind != "mri" and rng.random() < 0.1 else shot

    def _radar_stack(self, rng: Generator, changes: np.ndarray, is_still: bool) -> tuple[Shot, OtherImages]:
        """A date, and up to three others that each stand for several. Some are another polarisation instead."""
        side = len(changes)
        layers = self.bank.crop(rng, GROUND if rng.random() < (0.3 if is_still else 0.8) else PICTURES, side)
        layers = layers if rng.random() < 0.7 else layers[:1]
        is_band, count = rng.random() < 0.22, int(rng.integers(1, 4))
        count, each = (1, 1) if is_band else (count, 1 if rng.random() < 0.5 else int(rng.integers(2, 8)))
        stranger = np.log(self.bank.crop(rng, GROUND | {"collage": 0.3}, side)[0]).clip(-3, 3)
        seasons = 0 if is_still or rng.random() < 0.1 else log_uniform(rng, 0.03, 0.5)
        # Most stacks are of multilooked products.
        looks = imaging.any_looks(rng) if rng.random() < 0.7 else log_uniform(rng, 4, 20)
        correlation, weighting = imaging.any_correlation(rng), imaging.any_weighting(rng)
        if not is_band and rng.random() < 0.35:  # Texture as fine as the speckle, which only other dates can show.
            layers[0] *= imaging.speckle(rng, changes.shape, log_uniform(rng, 6, 40), correlation, weighting)
        own = layers[0] * _season(
            rng, layers[0], stranger, (0.1 if is_still else 0.5) * rng.random() if is_band else seasons
        )
        own = own * changes * (_flood(rng, own.shape) if rng.random() < 0.2 else 1)
        echo = imaging.echo_of(rng, layers[1], correlation, weighting) if len(layers) > 1 else None
        own_grain = imaging.speckle(rng, own.shape, looks, correlation, weighting)
        lasting = rng.uniform(0, 0.35) if looks < 2 and not (is_band or is_still) and rng.random() < 0.25 else 0

        def date(scene: np.ndarray, grain: np.ndarray, looks: float) -> Shot:
            shot = Shot((scene * grain)[None], scene, Variance(1 / looks, correlation=correlation), "intensity")
            return shot if echo is None else imaging.with_echo(rng, shot, echo)

        others = []
        for _ in range(count):
            scene = layers[0] * _season(rng, layers[0], stranger, seasons / each**0.5)
            for change, chance in ((_small_changes, 0.25), (_flood, 0.08)):
                scene = scene * change(rng, own.shape) ** (1 / each) if rng.random() < chance else scene
            scene = np.exp(stranger) if is_band and not is_still and rng.random() < 0.15 else scene
            grain = imaging.speckle(rng, own.shape, looks * each, correlation, weighting)
            others.append(date(scene, grain * (1 - lasting) + lasting * own_grain, looks * each).draws[0])
        return date(own, own_grain, looks), (np.array(others), 1 / each)

    def _neighbours(self, rng: Generator, shot: Shot) -> OtherImages:
        """Slices either side, frames of a film, or another stain."""
        others, each = [], 1 if rng.random() < 0.6 else int(rng.integers(2, 5))
        drift, side = log_uniform(rng, 0.05, 3) * rng.standard_normal(2), len(shot.mean)
        stranger = np.sqrt(self.bank.crop(rng, CELLS | BODIES, side)[0]) * shot.mean.mean()
        mixed = rng.choice([0, log_uniform(rng, 0.03, 1)])
        detail = shot.mean - ndimage.gaussian_filter(shot.mean, rng.uniform(1, 3))
        shared = rng.uniform(0.1, 1) if rng.random() < 0.6 else 1  # The next slice cuts through other small things.
        for sign in (1, -1)[: rng.integers(1, 3)]:
            mean = shot.mean - (1 - shared) * detail + (1 - shared**2) ** 0.5 * np.roll(detail, 5 * sign, (0, 1))
            mean = ndimage.shift(mean, sign * drift, order=1, mode="mirror") * (1 - mixed) + mixed * stranger
            mean = np.maximum(mean, shot.mean.min())
            noise = correlated_normal(rng, mean.shape, shot.noise.correlation)
            others.append(mean + np.sqrt(np.maximum(shot.noise.at(mean), 0) / each) * noise)
        return np.array(others), 1 / each


def _season(rng: Generator, ground: np.ndarray, stranger: np.ndarray, size: float) -> np.ndarray:
    """How a date differs from the usual ground: overall, by kind of cover, by field, and pixel by pixel."""
    cover = np.log(ground).clip(-4, 4)
    parts = rng.standard_normal(4) * size * [0.7, 0.3, 0.5, 0.3]
    return np.exp(
        parts[0]
        + parts[1] * cover
        + parts[2] * stranger
        + parts[3] * correlated_normal(rng, ground.shape, (0.75, 0.75))
    )


def _small_changes(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Clearings and boats, as factors."""
    factor = np.ones(shape, np.float32)
    for _ in range(int(log_uniform(rng, 4, 45))):
        height = log_uniform(rng, 1, 9) if rng.random() < 0.4 else rng.uniform(2, 5)
        (top, left), width = rng.integers(shape[0], size=2), height * log_uniform(rng, 0.6, 1.7)
        decibels = rng.uniform(3, 8) * (1.5 if rng.random() < (0.75 if height < 2 else 0.25) else -1)
        factor[top : top + round(height), left : left + max(round(width), 1)] = 10 ** (decibels / 10)
    return ndimage.gaussian_filter(factor, rng.uniform(0, 0.5))


def _flood(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    where = one_side(rng, shape) if rng.random() < 0.3 else smooth_field(rng, shape, log_uniform(rng, 4, 20)) > 0.8
    return ndimage.gaussian_filter(np.float32(10 ** (where * rng.uniform(-15, 6) / 10)), rng.uniform(0, 0.6))


def _radar(rng: Generator, layers: np.ndarray) -> Shot:
    return imaging.radar(rng, layers[0], 1, layers[1] if len(layers) > 1 and rng.random() < 0.65 else None)


def _damaged_radar(rng: Generator, layers: np.ndarray) -> Shot:
    name = pick(rng, _RADAR_DAMAGE)
    if name == "mosaic":
        return imaging.radar_mosaic(rng, layers[0])
    shot = damaged(rng, _radar(rng, layers), [name])
    if name in ("interpolate", "blur") and rng.random() < 0.35:
        shot = damage.nearest(rng, shot)
    if name == "thermal":
        if rng.random() < 0.45:  # The estimate may miss a floor that shows in little of the scene.
            seen = 0 if rng.random() < 0.65 else 1 / 3
            if not seen:  # It would not have missed negative values.
                shot = damage.clip_below(shot, float(np.quantile(shot.mean, 0.02)) * log_uniform(rng, 0.003, 0.1))
            noise = replace(shot.noise, gain=shot.noise.gain * seen, constant=shot.noise.constant * seen**2)
            shot = replace(shot, noise=noise, is_even=False)
        if rng.random() < 0.3:
            shot = damage.resample(rng, shot, int(rng.integers(2)))
    return shot


def _scaled(noise: Variance, factor: float, correlation: tuple[float, float]) -> Variance:
    constant = noise.constant * (factor if noise.constant > 0 else factor**2)  # MRI's goes with sigma^4.
    return Variance(noise.speckle * factor, noise.gain * factor, constant, correlation)


def _measured(shot: Shot) -> tuple[Variance, float]:
    """The law scaled to what damage has left of the noise, and how much the logarithm of its deviation varies."""
    residual = (shot.draws[0] - shot.mean) / np.sqrt(np.maximum(shot.noise.at(shot.mean), 1e-12))
    residual = residual.clip(-8, 8)
    power = float(np.mean(residual**2)) + 1e-3
    down, across = float(np.mean(residual[1:] * residual[:-1])), float(np.mean(residual[:, 1:] * residual[:, :-1]))
    side = len(residual) // 2
    parts = np.square(residual).reshape(2, side, 2, side).mean((1, 3))
    correlation = min(max(down / power, 0), 0.98), min(max(across / power, 0), 0.98)
    return _scaled(shot.noise, power, correlation), float(np.log(parts + 0.05 * power).std() / 2)


def _hint(rng: Generator, shot: Shot, is_radar: bool) -> Variance:
    """The noise as a user or an estimate would give it, with its stated uncertainty."""
    noise, varies = (shot.noise, 0.0) if shot.is_even else _measured(shot)
    if shot.is_even:
        uncertainty = [0.0, log_uniform(rng, 0.01, 0.08), log_uniform(rng, 0.08, 0.5)][rng.choice(3, p=[0.3, 0.5, 0.2])]
    else:
        uncertainty = min(math.hypot(varies, log_uniform(rng, 0.02, 0.35)) * log_uniform(rng, 0.6, 1.3), 0.6)
    # A small part of a radar scene may be far from an estimate that is right, and sure, about the rest.
    is_odd_part = is_radar and uncertainty > 0 and rng.random() < 0.15
    if is_radar and not shot.is_even and rng.random() < 0.4:
        uncertainty = log_uniform(rng, 0.03, 0.15)
    size, common, *axes = rng.standard_normal(4).tolist()
    # Heavy tails: a part of a scene may be far from the whole's estimate.
    size *= 2.2 if uncertainty > 0.08 and rng.random() < 0.15 else 1
    error = rng.normal(-0.25, 0.4) if is_odd_part else size * math.hypot(uncertainty, 0.012)
    factor = math.exp(2 * min(max(error, -1.1), 1.1))
    if noise.speckle:
        factor = min(factor, 2.5 / noise.speckle)
    stray = 0.015 + 0.3 * uncertainty
    down, across = (
        min(max(value + stray * (1 - value**2) * (common + 0.5 * own), 0), 0.98)
        for value, own in zip(noise.correlation, axes, strict=True)
    )
    return replace(_scaled(noise, factor, (down, across)), uncertainty=uncertainty)
