"""Intensity = amplitude squared, and dB = 10 log10(intensity)."""

import math

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.unit_names import UNKNOWN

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
