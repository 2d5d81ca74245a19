"""Dictionaries of clean patches: every patch of an image, or the k-means centres of them."""

import warnings

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gambid_cli.errors import InputError

EPITOME = 128
MOST_ATOMS = EPITOME**2
"""A larger image gives a random choice of this many patches."""
_ROUNDS = 30
# Tuned on scikit-image's photographs. Few, large discs with soft rims make the patches that photographs have.
_DISCS, _RADII, _RIM, _OPACITY = 800, (4.0, 60.0), 1.4, 0.5


def epitome(seed: int = 0) -> np.ndarray:
    """A periodic image of transparent dead leaves (Galerne and Gousseau, 2012): discs laid one over another."""
    rng = np.random.default_rng(seed)
    image = np.full((EPITOME, EPITOME), 0.5)
    radii = 1 / rng.uniform(1 / _RADII[1], 1 / _RADII[0], _DISCS)  # Their density falls as the radius squared.
    centres, greys = rng.uniform(0, EPITOME, (_DISCS, 2)), rng.uniform(0.1, 1, _DISCS)
    for radius, centre, grey in zip(radii, centres, greys, strict=True):
        reach = min(int(radius + _RIM) + 2, EPITOME // 2)
        rows, cols = (np.arange(-reach, reach) + int(at) for at in centre)
        cover = np.clip((radius - np.hypot(rows[:, None] - centre[0], cols - centre[1])) / _RIM + 0.5, 0, 1)
        under = np.ix_(rows % EPITOME, cols % EPITOME)
        image[under] += _OPACITY * cover * (grey - image[under])
    return image


def epitome_patches(size: int, seed: int = 0) -> np.ndarray:
    """All its patches, those that wrap around its edges included, so that the dictionary is shift invariant."""
    return patches_of(np.pad(epitome(seed), (0, size - 1), "wrap"), size)


def patches_of(image: np.ndarray, size: int, seed: int = 0) -> np.ndarray:
    """The patches without nodata, as (patches, size, size)."""
    if image.ndim != 2 or min(image.shape) < size:
        raise InputError(f"the dictionary must be an image of {size}x{size} pixels or more, not of shape {image.shape}")
    windows = sliding_window_view(image, (size, size))
    count = windows.shape[0] * windows.shape[1]
    chosen = np.arange(count) if count <= MOST_ATOMS else np.random.default_rng(seed).choice(count, MOST_ATOMS, False)
    patches = windows[np.unravel_index(chosen, windows.shape[:2])].astype(np.float64)
    patches = patches[np.isfinite(patches).all((1, 2))]
    if not np.ptp(patches, (1, 2)).any():
        raise InputError(f"the dictionary has no {size}x{size} patch that is whole and not flat; give a clean picture")
    return patches


def k_means(patches: np.ndarray, count: int, seed: int = 0) -> np.ndarray:
    """Lloyd's centres, from a start among the patches. There are fewer than `count` if some are left without any."""
    from scipy.cluster.vq import kmeans2

    points = patches.reshape(len(patches), -1)
    start = points[np.random.default_rng(seed).choice(len(points), min(count, len(points)), replace=False)]
    with warnings.catch_warnings(action="ignore"):  # SciPy warns of a centre without members.
        centres, labels = kmeans2(points, start, _ROUNDS, minit="matrix")
    return centres[np.unique(labels)].reshape(-1, *patches.shape[1:])
