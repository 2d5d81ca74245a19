"""How results become an output's numbers: type, scale and nodata."""

import math

import numpy as np


def holds(dtype: np.dtype, value: float) -> bool:
    """Whether a value can be stored in that type, as a nodata value must be."""
    if dtype.kind == "f":
        return not math.isfinite(value) or abs(value) <= float(np.finfo(dtype).max)
    return float(value).is_integer() and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max


def nodata_for(dtype: np.dtype, wanted: float | None) -> float | None:
    """The input's nodata value if the type can hold it, else NaN or the lowest integer."""
    if wanted is None or holds(dtype, wanted):
        return wanted
    return math.nan if dtype.kind == "f" else float(np.iinfo(dtype).min)


def cast(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Round and clip to the type. In an integer type, NaN becomes 0."""
    if values.dtype == dtype or dtype.kind == "f":
        with np.errstate(over="ignore"):
            return values.astype(dtype, copy=False)
    limits = np.iinfo(dtype)
    # float32 rounds the limits of a 32-bit integer outwards.
    rounded = np.rint(values, dtype=np.float64 if dtype.itemsize > 2 else np.float32)
    rounded[np.isnan(rounded)] = 0
    return np.clip(rounded, limits.min, limits.max, out=rounded).astype(dtype)


def keep_off(stored: np.ndarray, reserved: float) -> None:
    """Move any valid result that has landed on the nodata value to the nearest number that has not."""
    if math.isnan(reserved):
        return
    value = stored.dtype.type(reserved)
    if stored.dtype.kind != "f":
        stored[stored == value] = value - 1 if value == np.iinfo(stored.dtype).max else value + 1
    elif reserved == 0:
        stored[stored == 0] = np.finfo(np.float32).tiny
    elif abs(reserved) < 1e37:
        # GDAL also masks floats within a few steps of the nodata value.
        margin = abs(value) * 2.0**-20
        stored[(stored > value - margin) & (stored < value + margin)] = value + margin


def checksum(stored: np.ndarray) -> int:
    """A sum of the bits that does not depend on how the pixels are split into windows, modulo 2^32."""
    words = np.ascontiguousarray(stored).view(f"u{min(stored.dtype.itemsize, 4)}")
    return int(words.sum(dtype=np.uint32))
