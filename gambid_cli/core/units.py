"""Intensity = amplitude squared, and dB = 10 log10(intensity)."""

import math

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.unit_names import UNKNOWN

_DECIBEL_RANGE = (-100.0, 130.0)
_DECIBEL_DEVIATIONS = (0.25, 7.0)
"""Of speckle: one look has 5.6 dB, and 300 looks have 0.25."""
_NEPERS_PER_DB = np.float32(math.log(10) / 10)
_LARGEST_DB = np.float32(380)
"""Beyond this, either way, float32 cannot hold the power."""


def convert(pixels: Pixels, unit: str, to: str, floor: float = 1e-30) -> Pixels:
    """Change unit in place. Power that is not above zero has no dB value, so it is given that of `floor`."""
    if unit == to:
        return pixels
    with np.errstate(over="ignore", invalid="ignore"):
        if unit == "amplitude":
            np.square(pixels, out=pixels)
        elif unit == "db":
            np.clip(pixels, -_LARGEST_DB, _LARGEST_DB, out=pixels)
            pixels *= _NEPERS_PER_DB
            np.exp(pixels, out=pixels)
        if to == "amplitude":
            np.sqrt(np.maximum(pixels, np.float32(0), out=pixels), out=pixels)
        elif to == "db":
            pixels[pixels <= 0] = floor
            np.log(pixels, out=pixels)
            pixels /= _NEPERS_PER_DB
    return pixels


def to_linear(stored: Pixels, unit: str, linear: str, calibration: Pixels | None = None) -> Pixels:
    """Convert in place, dividing the power by the square of any `calibration`. Complex values are read as intensity."""
    if unit == UNKNOWN:
        return stored
    unit = "intensity" if unit == "complex" else unit
    if calibration is None:
        return convert(stored, unit, linear)
    power = convert(stored, unit, "intensity")
    power /= np.square(calibration)
    return convert(power, "intensity", linear)


def exceeds_float32(values: np.ndarray) -> bool:
    """Filtering is in float32, where such values would turn into zeros or infinities."""
    sizes = np.abs(values)
    sizes = sizes[(sizes > 0) & (sizes < 1e300)]
    return bool(sizes.size and (sizes.max() < 1e-37 or np.median(sizes) > 3.5e38))


def decibel_scale(stored: Pixels, deviation: float | None = None) -> float | None:
    """How many dB a step of the values is, if they can be dB at all: products also count tenths or hundredths.

    `deviation` is that of their noise, if it is known.
    """
    values = stored.ravel()[:: max(stored.size // 4096, 1) | 1]
    values = np.sort(values[np.isfinite(values)])
    if not values.size:
        return 1.0
    # Floors and stray fill lie far below the data, so the lower end is judged by the median.
    middle, high = values[values.size // 2], values[int(0.99 * values.size)]
    is_picture = values[0] >= 0 and high <= 255 and bool((values == np.rint(values)).all())
    for scale in (1.0,) if is_picture else (1.0, 0.01, 0.1) if abs(middle) > 500 else (1.0, 0.1, 0.01):
        is_noise_possible = deviation is None or deviation * scale <= _DECIBEL_DEVIATIONS[1]
        if deviation is not None and (scale < 1 or is_picture):
            is_noise_possible &= deviation * scale >= _DECIBEL_DEVIATIONS[0] and not is_picture
        if is_noise_possible and _DECIBEL_RANGE[0] / 2 <= middle * scale and high * scale <= _DECIBEL_RANGE[1]:
            return scale
    return 1.0 if deviation is None and _DECIBEL_RANGE[0] <= middle <= high <= _DECIBEL_RANGE[1] else None
