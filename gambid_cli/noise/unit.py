"""Intensity, amplitude or dB, told from the values alone."""

import numpy as np


def unit_from_values(sample: np.ndarray) -> str | None:
    """The unit that the skewness of flat blocks points to, or None."""
    sample = sample.reshape(-1, *sample.shape[-2:]).astype(np.float64)
    count, rows, cols = sample.shape
    blocks = sample[:, : rows // 16 * 16, : cols // 16 * 16].reshape(count, rows // 16, 16, cols // 16, 16)
    blocks = blocks.swapaxes(2, 3).reshape(-1, 16, 16)
    blocks = blocks[blocks.std((1, 2)) > 0]
    if len(blocks) < 4:
        return None
    flat = np.argsort(blocks.reshape(-1, 4, 4, 4, 4).mean((2, 4)).var((1, 2)) / blocks.var((1, 2)))
    blocks = blocks[flat[: len(blocks) // 3 + 1]]
    mean, deviation = blocks.mean((1, 2), keepdims=True), blocks.std((1, 2), keepdims=True)
    skew = np.median((((blocks - mean) / deviation) ** 3).mean((1, 2)))
    if np.median(mean) < 0 or skew < -0.2:
        return "db"
    ratio = skew / np.median(deviation / mean)
    return "intensity" if ratio > 1.5 else "amplitude" if ratio > 0.7 else None
