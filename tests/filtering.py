"""Running a method on an array whose noise is known, without the pipeline."""

import numpy as np

from gambid_cli.core.halo import read_mirrored
from gambid_cli.core.window import cover
from gambid_cli.methods.base import Band, darkest_of
from gambid_cli.methods.table import METHODS


def band_of(image, noise):
    magnitudes = np.abs(image[np.isfinite(image) & (image != 0)])
    level = float(np.median(magnitudes)) if magnitudes.size else 1.0
    return Band(noise, np.float32(image)[None], level, image.shape, darkest_of(image))


def run_tiles(tile_filter, image, tile_shape=None):
    image = np.float32(image)
    result = np.empty_like(image)
    for tile in cover(image.shape, *(tile_shape or image.shape)):
        padded = read_mirrored(lambda part: image[part.slices], tile.grown(tile_filter.halo), image.shape)
        before = padded.copy()
        interior = tile_filter.run(padded, tile.origin)
        assert (interior.shape, interior.dtype) == ((tile.height, tile.width), np.float32)
        assert np.array_equal(padded, before, equal_nan=True), "the method changed its input"
        result[tile.slices] = interior
    return np.where(np.isnan(image), np.nan, result)


def filtered(name, image, noise, **tuning):
    return run_tiles(METHODS[name].prepare(band_of(image, noise), tuning), image)


def fields(shape):
    """Flat ground with a brighter field, a darker field and a slanting road, near 100."""
    rows, columns = np.indices(shape)
    clean = np.where(columns > 0.6 * shape[1], 300.0, 100.0)
    clean[(rows > 0.6 * shape[0]) & (columns < 0.4 * shape[1])] = 30
    clean[abs(rows - columns / 2 - 4) < 2] = 20
    return clean


def with_noise(clean, noise, seed=0):
    """White noise of the given `Variance`."""
    rng = np.random.default_rng(seed)
    noisy = clean * rng.gamma(noise.looks, noise.speckle, clean.shape) if noise.speckle else clean
    if noise.gain:
        noisy = noise.gain * rng.poisson(noisy / noise.gain)
    return np.float32(noisy + rng.normal(0, max(noise.constant, 0) ** 0.5, clean.shape))


def with_holes(image, seed=0):
    """Nodata in a ragged border, a block and scattered pixels."""
    rows, columns = np.indices(image.shape)
    is_hole = (np.random.default_rng(seed).random(image.shape) < 0.02) | (columns < image.shape[1] // 8 - rows % 3)
    is_hole |= (abs(rows - image.shape[0] // 2) < image.shape[0] // 8) & (columns > 0.7 * image.shape[1])
    return np.where(is_hole, np.float32("nan"), image)
