"""Random fields on an endless plane: a pixel depends on the seed and its position, never on the window asked for."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.window import Window

Seed = int | tuple[int, ...]
CELL = 128


def substream(seed: Seed, *labels: int) -> tuple[int, ...]:
    return (*(seed if isinstance(seed, tuple) else (seed,)), *labels)


def cells(window: Window, seed: Seed, side: int = CELL) -> Iterator[tuple[Window, np.random.Generator]]:
    """The cells of a fixed grid that a window touches, each with its own generator."""
    # Cells straddle the origin, so that an aligned tile's halo lies in cells that it needs anyway.
    half = side // 2
    words = substream(seed)
    for row in range((window.row + half) // side, (window.row + window.height - 1 + half) // side + 1):
        for col in range((window.col + half) // side, (window.col + window.width - 1 + half) // side + 1):
            # The count comes first because NumPy ignores trailing zeros in a seed.
            entropy = np.random.SeedSequence((len(words), *words), spawn_key=(row % 2**32, col % 2**32))
            yield Window(row * side - half, col * side - half, side, side), np.random.default_rng(entropy)


def whole_cells(window: Window) -> Window:
    """The smallest window of whole cells that holds this one."""
    top, left = (window.row + CELL // 2) % CELL, (window.col + CELL // 2) % CELL
    height, width = -(-(top + window.height) // CELL) * CELL, -(-(left + window.width) // CELL) * CELL
    return Window(window.row - top, window.col - left, height, width)


def field(window: Window, seed: Seed, draw: Callable[[np.random.Generator, Window], np.ndarray]) -> Pixels:
    """Put a window together from what `draw` gives for each cell."""
    cover = whole_cells(window)
    values = np.empty((cover.height, cover.width), np.float32)
    for cell, generator in cells(window, seed):
        values[cell.within(cover)] = draw(generator, cell)
    return values[window.within(cover)]


def normal_field(window: Window, seed: Seed, widths: tuple[float, float] = (0.0, 0.0)) -> Pixels:
    """Unit-variance Gaussian noise, smoothed by a Gaussian of these deviations down the rows and along the columns."""
    down, along = (taps / np.linalg.norm(taps) for taps in map(gaussian_taps, widths))
    outer = window.grown(len(down) // 2, len(along) // 2)
    white = field(outer, seed, lambda generator, _: generator.standard_normal((CELL, CELL), np.float32))
    return convolve(white, down, along)


def gaussian_taps(width: float) -> np.ndarray:
    """A sampled Gaussian of unit sum, cut at four deviations."""
    reach = int(4 * width + 0.5)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2) if reach else np.ones(1)
    return taps / taps.sum()


def convolve(values: Pixels, down: np.ndarray, along: np.ndarray) -> Pixels:
    """The part of a separable convolution that needs no padding. Each pixel's sum runs in the same order."""
    for taps in (down, along):
        length = len(values) - len(taps) + 1
        total = values[:length] * np.float32(taps[0])
        for shift in range(1, len(taps)):
            total += values[shift : shift + length] * np.float32(taps[shift])
        values = total.T
    return values


@cache
def width_for(correlation: float) -> float:
    """The deviation of the Gaussian that gives white noise this correlation between adjacent pixels."""
    low, high = 0.0, 16.0
    for _ in range(30):
        taps = gaussian_taps(middle := (low + high) / 2)
        low, high = (middle, high) if taps[1:] @ taps[:-1] < correlation * (taps @ taps) else (low, middle)
    return low
