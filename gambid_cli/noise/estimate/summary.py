"""What the measured blocks show together: how the noise grows with the level, and how skewed it is on plain ground.

The kind of image rests on these, and a small network cannot work them out itself. Training uses the same code.
"""

import numpy as np

from gambid_cli.core.arrays import Pixels

SUMMARIES = 20
_LEAST_SPREAD = 1e-4


def summarised(size: np.ndarray, error: np.ndarray, traits: Pixels, heights: Pixels) -> Pixels:
    """From (..., block): the log of the noise's deviation over the block's spread, and that log's error."""
    weights = _normalised(error.astype(np.float64) ** -2)
    plainest = _normalised(weights * np.exp(4 * np.minimum(size, 0)) + 1e-30)

    def mean(values: np.ndarray, weights: np.ndarray = weights) -> np.ndarray:
        return (weights * values).sum(-1, keepdims=True)

    def scatter(values: np.ndarray) -> np.ndarray:
        return np.log(mean(np.abs(values - mean(values))) + 0.01) / 2 + 1

    # Levels and deviations are in units of the usual block's spread.
    spread = np.exp(traits[..., 1], dtype=np.float64)
    level, log_deviation = np.sinh(2.0 * heights[..., 0]) / 2 * spread, size + np.log(spread)
    deviation = np.exp(log_deviation)
    log_level = np.log(np.maximum(level, 0.1 * deviation))
    rise = log_level - mean(log_level)
    slope = mean(rise * log_deviation) / (mean(rise**2) + 0.003)

    # A detector's law is a straight line from level to variance, which need not pass through zero.
    variance, height = deviation**2, np.sinh(2.0 * traits[..., 3])
    relative = _normalised(weights / variance**2)
    centred = height - mean(height, relative)
    gain = mean(centred * variance, relative) / (mean(centred**2, relative) + _LEAST_SPREAD)
    line = np.maximum(mean(variance, relative) + gain * centred, 0.1 * variance)

    skewness = mean(traits[..., 4] + traits[..., 5], plainest) / 2
    contrast = mean(np.exp(log_deviation - log_level).clip(0, 2), plainest)
    parts = [
        *(scatter(log_deviation - power * log_level) for power in (0, 0.5, 1)),
        scatter(log_deviation - np.log(line) / 2),
        scatter(log_level),
        2 * slope.clip(-1, 3) - 1,
        np.log(mean(error)) / 2 + 1.5,
        np.log(contrast + 1e-3) / 2 + 1,
        2 * (skewness / (contrast + 0.01)).clip(-2, 4) - 2,
        4 * mean(heights[..., 5], plainest) - 3,
        *(3 * mean(each, plainest) for each in (size.clip(-2, 1), traits[..., 0].clip(-4, 2) / 3)),
        *(mean(traits[..., at], plainest) for at in (4, 5, 6, 7, 8)),
        *(mean(heights[..., at], plainest) for at in (0, 1, 4)),
    ]
    return np.concatenate(parts, -1).astype(np.float32)


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(-1, keepdims=True)
