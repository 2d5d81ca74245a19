"""Noisy and clean crops, cut from banks of scenes and noise fields so that a batch costs little."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from gambid_cli.methods.learned.inputs import network_inputs
from gambid_cli.noise.laws import Variance
from gambid_cli.noise.stabilise import Stabiliser
from gambid_cli.simulate.simulation import Simulation, add_noise, speckle
from training import scenes
from training.scenes import log_uniform

Painter = Callable[[Generator], np.ndarray]
Field = tuple[np.ndarray, Variance]

SHARES: dict[Painter, float] = {
    scenes.photograph: 0.36,
    scenes.collage: 0.33,
    scenes.pattern: 0.03,
    scenes.terrain: 0.26,
    scenes.flat: 0.02,
}
FIELD_SHAPE = (160, 160)
EXTRAS = (scenes.flat, scenes.flat, scenes.fibres)


class Examples:
    def __init__(self, size: int, seed: int) -> None:
        """`size` scenes, and about as many noise fields."""
        rng = np.random.default_rng(seed)
        painters = list(SHARES)
        self.scenes = [_scene(rng, painters[at]) for at in rng.choice(len(painters), size, p=list(SHARES.values()))]
        self.speckle = [_speckle(rng) for _ in range(size)]
        self.normal = [_normal(rng) for _ in range(size // 4 + 1)]
        self.extras = [np.float32([paint(rng)]) for _ in range(size // 40 + 1) for paint in EXTRAS]

    def batch(self, rng: Generator, count: int, side: int, extras: int = 0) -> dict[str, np.ndarray]:
        """The network's inputs, and under "clean" what it should give. `extras` of them are flat or microscopic."""
        examples = [self._example(rng, side, self.extras if at < extras else self.scenes) for at in range(count)]
        return {name: np.stack([example[name] for example in examples]) for name in examples[0]}

    def _example(self, rng: Generator, side: int, bank: list[np.ndarray]) -> dict[str, np.ndarray]:
        layers = _crop(rng, bank[rng.integers(len(bank))], side)
        layers = layers.swapaxes(1, 2) if rng.random() < 0.5 else layers
        layers = layers / layers[0].mean()
        clean, noisy, noise = (self._speckled if rng.random() < 0.8 else self._counted)(rng, layers)
        noise = _misjudged(rng, noise)
        stabiliser = Stabiliser(noise, float(clean.min() + layers[0].mean()))
        return {**network_inputs(noisy, noise, stabiliser), "clean": stabiliser.forward(clean)[None]}

    def _speckled(self, rng: Generator, layers: np.ndarray) -> tuple[np.ndarray, np.ndarray, Variance]:
        field, noise = self.speckle[rng.integers(len(self.speckle))]
        ground, steady = layers[0], layers[1:].sum(0)
        noisy, kind = ground * _crop(rng, field, len(ground)) + steady, rng.random()
        if kind < 0.07:  # Thermal noise taken out, which leaves negatives in dark ground.
            sigma = log_uniform(rng, 0.01, 0.5)
            noisy = noisy + sigma * rng.standard_normal(ground.shape, np.float32)
            noise = replace(noise, constant=sigma**2)
        elif kind < 0.12:  # Amplitudes stored as integers, so that the darkest are zeros.
            step = log_uniform(rng, 0.01, 0.2) * float(np.sqrt(ground.min() * noise.speckle))
            noisy = (np.rint(np.sqrt(noisy) / (2 * step)) * (2 * step)) ** 2
        return ground + steady, noisy, noise

    def _counted(self, rng: Generator, layers: np.ndarray) -> tuple[np.ndarray, np.ndarray, Variance]:
        """Photon noise, Gaussian noise or both."""
        clean, kind = np.sqrt(layers.sum(0)) if rng.random() < 0.7 else layers.sum(0), rng.random()
        field, noise = self.normal[rng.integers(len(self.normal))]
        field = _crop(rng, field, len(clean))
        if kind < 0.35:
            sigma = log_uniform(rng, 0.02, 1)
            return clean, clean + sigma * field, replace(noise, constant=sigma**2)
        if kind < 0.55:  # Enough photons to be Gaussian, through optics or resampling that correlate them.
            noise = replace(noise, gain=1 / log_uniform(rng, 8, 500))
            return clean, clean + np.sqrt(noise.at(clean)) * field, noise
        gain = 1 / log_uniform(rng, 0.2, 200)
        sigma = gain * log_uniform(rng, 0.1, 3) * (rng.random() < 0.6)
        noisy = gain * rng.poisson(clean / gain) + sigma * rng.standard_normal(clean.shape)
        return clean, noisy, Variance(gain=gain, constant=sigma**2)


def _scene(rng: Generator, painter: Painter) -> np.ndarray:
    """The ground as one layer and, in some scenes, scatterers as another."""
    ground = painter(rng)
    has_scatterers = rng.random() < {scenes.terrain: 0.5, scenes.flat: 0.5}.get(painter, 0.02)
    return np.array([ground, scenes.scatterers(rng, ground)] if has_scatterers else [ground], np.float32)


def _correlation(rng: Generator) -> tuple[float, float]:
    kind = rng.random()
    if kind < 0.36:
        return 0.0, 0.0
    first = rng.uniform(0, 0.65) if rng.random() < 0.8 else rng.uniform(0.6, 0.92)
    return (first, first) if kind < 0.72 else tuple(rng.permutation([first, rng.uniform(0, 0.85)]).tolist())


def _speckle(rng: Generator) -> Field:
    kinds = [1, log_uniform(rng, 1, 12), rng.uniform(3, 5), log_uniform(rng, 8, 200), rng.uniform(0.5, 1)]
    looks, correlation = float(rng.choice(kinds, p=[0.32, 0.35, 0.21, 0.09, 0.03])), _correlation(rng)
    field = speckle(FIELD_SHAPE, looks, correlation, int(rng.integers(2**31)))
    return field, Variance(speckle=1 / looks, correlation=correlation)


def _normal(rng: Generator) -> Field:
    correlation = _correlation(rng)
    simulation = Simulation("gaussian", sigma=1.0, correlation=correlation)
    field = add_noise(np.zeros(FIELD_SHAPE, np.float32), simulation, int(rng.integers(2**31)))
    return field, Variance(correlation=correlation)


def _crop(rng: Generator, image: np.ndarray, side: int) -> np.ndarray:
    choices = *np.subtract(image.shape[-2:], side - 1), 2, 2
    row, column, flip_rows, flip_columns = (rng.random(4) * choices).astype(int)
    return image[..., row : row + side, column : column + side][..., :: 1 - 2 * flip_rows, :: 1 - 2 * flip_columns]


def _misjudged(rng: Generator, noise: Variance) -> Variance:
    """The noise as a blind estimate might give it."""
    size, common, rows, columns = rng.standard_normal(4).tolist()
    factor = 1.05**size
    errors = (0.02 * common + 0.01 * rows, 0.02 * common + 0.01 * columns)
    rows, columns = (max(value + error, 0) for value, error in zip(noise.correlation, errors, strict=True))
    return Variance(noise.speckle * factor, noise.gain * factor, noise.constant * factor, (rows, columns))
