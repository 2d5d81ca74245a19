"""The clean scenes that both networks learn from, painted once and kept beside the checkpoints."""

from pathlib import Path

import numpy as np
import tifffile
from numpy.random import Generator

from training import scenes

SHARES = {
    "photograph": 0.3,
    "aerial": 0.16,
    "collage": 0.13,
    "pattern": 0.02,
    "terrain": 0.16,
    "town": 0.03,
    "fibres": 0.04,
    "cells": 0.06,
    "spots": 0.015,
    "anatomy": 0.07,
    "flat": 0.015,
}
_FOLDERS = {"photograph": "photographs/*.png", "aerial": "aerial_*/*.png", "town": "slc_sentinel1/*.tif"}


class Bank:
    """For each subject, (scene, layer, row, column): the ground's power, and for radar that of its scatterers."""

    def __init__(self, size: int, corpus: Path | None = None, cache: Path | None = None, seed: int = 0) -> None:
        self.complex_images = (
            [tifffile.imread(file) for file in sorted(corpus.glob(_FOLDERS["town"]))] if corpus else []
        )
        if cache and cache.exists():
            self.scenes = dict(np.load(cache))
            return
        self.scenes = {}
        for number, (subject, share) in enumerate(SHARES.items()):
            rng = np.random.default_rng([seed, number])
            files = sorted(corpus.glob(_FOLDERS[subject])) if corpus and subject in _FOLDERS else []
            self.scenes[subject] = np.float32([_paint(rng, subject, files) for _ in range(max(round(share * size), 1))])
        if cache:
            cache.parent.mkdir(parents=True, exist_ok=True)
            np.savez(cache.with_suffix(".part.npz"), **self.scenes)
            cache.with_suffix(".part.npz").replace(cache)

    def crop(self, rng: Generator, shares: dict[str, float], side: int, shrunk: float = 0.12) -> np.ndarray:
        """(layer, row, column) of a subject drawn by these shares, flipped, turned, and with a mean ground of 1.

        The share `shrunk` of them are seen from further away, so that their texture is as fine as noise.
        """
        bank = self.scenes[pick(rng, shares)]
        layers = bank[rng.integers(len(bank))]
        if rng.random() < shrunk:
            layers = layers[:, ::2] + layers[:, 1::2] * (is_averaged := rng.random() < 0.7)
            layers = layers[..., ::2] + layers[..., 1::2] * is_averaged
            short = max(side - layers.shape[1], 0)
            layers = np.pad(layers, [(0, 0), (short, short), (short, short)], "symmetric")
        (row, column), flips = rng.integers(layers.shape[1] - side + 1, size=2), rng.choice([1, -1], 2)
        layers = layers[:, row : row + side, column : column + side][:, :: flips[0], :: flips[1]]
        layers = np.ascontiguousarray(layers.swapaxes(1, 2) if rng.random() < 0.5 else layers)
        return layers / layers[0].mean()


def pick(rng: Generator, shares: dict[str, float]) -> str:
    bounds = np.cumsum(list(shares.values()))
    return list(shares)[np.searchsorted(bounds, rng.random() * bounds[-1])]


def _paint(rng: Generator, subject: str, files: list[Path]) -> list[np.ndarray]:
    file = None
    if files:  # The few large frames of fields and scrub would be lost among the many small tiles of towns.
        sizes = np.array([each.stat().st_size for each in files])
        file = files[rng.choice(len(files), p=sizes / sizes.sum())]
    if subject in ("photograph", "aerial"):
        return [scenes.photograph(rng, file if subject == "aerial" or rng.random() < 0.65 else None)]
    if subject == "town" and file:
        return list(scenes.real_town(rng, file))
    ground = getattr(scenes, "terrain" if subject == "town" else subject)(rng)
    return [ground, scenes.scatterers(rng, ground)] if subject in ("terrain", "town", "flat") else [ground]
