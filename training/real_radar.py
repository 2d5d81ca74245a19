"""Real radar with known noise: the speckle of a single-look complex image follows from its spectrum."""

import numpy as np
from numpy.random import Generator

from gambid_cli.noise.gamma_moments import log_variance
from gambid_cli.noise.laws import Variance
from gambid_cli.simulate.shot import Shot

_CHIP, _LAGS = 32, 10


def real_radar(rng: Generator, image: np.ndarray, side: int) -> Shot:
    """Multilooked at random, in a random unit. Its `mean` is not known, and holds the image itself."""
    spans = (1, 1) if rng.random() < 0.3 else rng.integers(1, 5, 2).tolist()
    # Ground-range products have about two pixels to a resolution cell.
    is_oversampled = rng.random() < 0.65
    power, variance, correlation = np.abs(image) ** 2 + np.float32(0.1), 1.0, []
    for axis, span in enumerate(spans):
        step = max(int(span / rng.uniform(1.5, 4)), 1) if is_oversampled else span
        weights = np.hamming(span + 2)[1:-1] ** rng.choice([0, 1]) if is_oversampled else np.ones(span)
        weights /= weights.sum()
        single = _intensity_correlations(image if axis else image.T)
        lags = np.subtract.outer(np.arange(span), np.arange(span))
        own, next_one = (weights @ single[np.abs(lags + shift)] @ weights for shift in (0, step))
        variance, correlation = variance * own, [*correlation, float(next_one / own)]
        windows = np.lib.stride_tricks.sliding_window_view(power, span, axis)
        power = windows[(slice(None),) * axis + (slice(None, None, step),)] @ np.float32(weights)
    power = np.pad(power, [(0, max(side - length, 0)) for length in power.shape], "symmetric")
    row, column = (rng.integers(length - side + 1) for length in power.shape)
    power = power[row : row + side, column : column + side]
    kind = str(rng.choice(["intensity", "amplitude", "logarithm"], p=[0.45, 0.4, 0.15]))
    values, terms = {
        "intensity": (power, {"speckle": variance}),
        "amplitude": (np.sqrt(power), {"speckle": variance / 4 + variance**2 / 43}),  # Exact at one look and at many.
        "logarithm": (10 * np.log10(power), {"constant": log_variance(1 / variance) * (10 / np.log(10)) ** 2}),
    }[kind]
    return Shot(values[None], values, Variance(**terms, correlation=(correlation[0], correlation[1])), kind)


def _intensity_correlations(image: np.ndarray) -> np.ndarray:
    """Along the rows, from lag 0 on. They are measured chip by chip, since the spectrum's centre moves."""
    rows, columns = (min(length, 5 * _CHIP) // _CHIP for length in image.shape)
    chips = image[: rows * _CHIP, : columns * _CHIP].reshape(rows, _CHIP, columns, _CHIP)
    sums = np.array([(chips[..., lag:] * chips[..., : _CHIP - lag].conj()).mean((1, 3)) for lag in range(_LAGS)])
    return np.median(np.abs(sums / (sums[0] + 1e-9)) ** 2, axis=(1, 2))
