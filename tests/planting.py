"""Templates, and scenes that hold them at known places."""

import numpy as np
from scipy import ndimage

_Y, _X = np.mgrid[:24, :24] - 11.5
SHIP = np.float32(1 + 9 * ((abs(_Y + 0.3 * _X) < 2.4) & (abs(_X) < 9.6)))
RING = np.float32(1 + 6 * (abs(np.hypot(_X, _Y) - 7) < 2))
GRAIN = np.float32(np.exp(np.random.default_rng(1).normal(size=(24, 24))))


def speckle(shape, looks=1, blur=0.0, seed=0):
    """From complex fields seen through a Gaussian PSF, as a radar makes it."""
    rng = np.random.default_rng(seed)
    power = sum(ndimage.gaussian_filter(rng.normal(size=shape), blur, mode="wrap") ** 2 for _ in range(2 * looks))
    return np.float32(power / power.mean())


def planted(ground, template, places, brightness=1.0, contrast=1.0):
    clean = np.array(ground, np.float32)
    for (row, col), level, alpha in zip(
        places, *np.broadcast_arrays(brightness, contrast, np.zeros(len(places)))[:2], strict=True
    ):
        clean[row : row + template.shape[0], col : col + template.shape[1]] = level * template**alpha
    return clean


def places_of(hits):
    return sorted((hit["row"], hit["col"]) if isinstance(hit, dict) else (hit.row, hit.col) for hit in hits)
