"""Estimating and simulating noise on arrays."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from gambid_cli.arrays import Pixels
from gambid_cli.batch.recipe import Recipe, scene_shape
from gambid_cli.core.window import Window
from gambid_cli.errors import InputError, UsageError
from gambid_cli.noise.estimation import estimate
from gambid_cli.noise.model import Noise
from gambid_cli.noise.options import NoiseOptions, correlation_pair
from gambid_cli.noise.sampling import take_sample
from gambid_cli.noise.unit import unit_from_values
from gambid_cli.rasters.options import UNITS
from gambid_cli.rasters.units import convert
from gambid_cli.simulate.fields import substream


def estimate_noise(
    image: ArrayLike,
    *,
    unit: str = "auto",
    noise: str = "auto",
    looks: float | None = None,
    sigma: float | None = None,
    gain: float | None = None,
    correlation: float | tuple[float, float] | None = None,
) -> Noise:
    """Find an image's noise law, its parameters and its correlation on each axis. Those given are held fixed.

    The last two axes are rows and columns; any others hold more images with the same noise. NaN and masked pixels
    are nodata. The result describes the intensity if the image is complex, amplitude or dB.
    """
    options = NoiseOptions(noise, looks, sigma, gain, None if correlation is None else correlation_pair(correlation))
    if unit not in ("auto", *UNITS):
        raise UsageError(f"unknown unit {unit!r}; choose from auto, {', '.join(UNITS)}")
    sample = take_sample(as_pixels(image))
    if np.iscomplexobj(image):
        found: str | None = "intensity"
    else:
        found = unit if unit != "auto" else None if options.takes_magnitudes else unit_from_values(sample)
    if found:
        sample = convert(sample, found, "amplitude" if noise in ("rayleigh", "rician") else "intensity")
    return estimate(sample, options)


def synthesize(
    clean: ArrayLike | str,
    *,
    size: int | tuple[int, int] | None = None,
    level: str | None = None,
    noise: str = "auto",
    looks: float | None = None,
    sigma: float | None = None,
    gain: float | None = None,
    correlation: float | tuple[float, float] | None = None,
    psf: float | None = None,
    unit: str | None = None,
    seed: int = 0,
) -> Pixels:
    """Add noise to an array, or to the built-in scene of this name and `size`. The keywords are `gambid synth`'s flags.

    The last two axes are rows and columns, and each image of a stack gets its own noise. NaN stays NaN.
    """
    options = NoiseOptions(noise, looks, sigma, gain, None if correlation is None else correlation_pair(correlation))
    recipe = Recipe.of(options, level, psf, unit, seed)
    if isinstance(clean, str):
        shape = scene_shape(size)
        return recipe.noisy(partial(recipe.clean_scene, clean, shape), shape, Window(0, 0, *shape), seed)
    if size is not None:
        raise UsageError("size is for a built-in scene; an array keeps its own")
    pixels = as_pixels(clean)
    shape, noisy = (pixels.shape[-2], pixels.shape[-1]), np.empty(pixels.shape, np.float32)
    for index in np.ndindex(pixels.shape[:-2]):
        read = partial(_copy_of, pixels[index])
        noisy[index] = recipe.noisy(read, shape, Window(0, 0, *shape), substream(seed, *index))
    return noisy


def _copy_of(image: Pixels, window: Window) -> Pixels:
    return image[window.slices].copy()


def as_pixels(image: ArrayLike) -> Pixels:
    values: np.ma.MaskedArray = np.ma.asanyarray(image)
    if values.ndim < 2 or not values.size or values.dtype.kind not in "buifc":
        raise InputError(f"expected numbers in rows and columns, not {values.dtype} of shape {values.shape}")
    power = np.square(values.real) + np.square(values.imag) if values.dtype.kind == "c" else values
    return np.ma.filled(power.astype(np.float32, copy=False), np.nan)
