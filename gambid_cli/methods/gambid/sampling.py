"""Which neighbours are sampled. One draw serves the whole image, so tiles and threads cannot change it."""

import functools
import math
import random

import numpy as np


@functools.cache
def draw_offsets(samples: int, window: int, seed: int, deviation: float = math.inf) -> np.ndarray:
    """Distinct (row, column) offsets within the window, from a Gaussian around the pixel (uniform by default).

    They come in opposite pairs, which cancels the bias on slopes. The pixel itself is never among them.
    """
    radius = window // 2
    half = [(row, col) for row in range(radius + 1) for col in range(-radius, radius + 1) if (row, col) > (0, 0)]
    # Python promises this stream for every version, and NumPy does not promise its own.
    generator = random.Random(seed)
    # The smallest log(exponential / weight) are a weighted draw without replacement.
    keys = {
        (row, col): math.log(-math.log(generator.random())) + (row**2 + col**2) / (2 * deviation**2)
        for row, col in half
    }
    drawn = np.array(sorted(sorted(half, key=keys.__getitem__)[: max(samples // 2, 1)]))
    return np.concatenate([-drawn[::-1], drawn])
