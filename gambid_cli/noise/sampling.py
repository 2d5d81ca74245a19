"""Which parts of a scene stand for all of it."""

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.window import Window

SIDE = 64
BLOCKS = 64
ROW_BANDS = 8
"""Blocks share their rows, so that a file in one-row strips gives its sample in 512 strips."""


def sample_windows(shape: tuple[int, ...]) -> list[Window]:
    """Windows of one size, sorted by row: the whole image when it is small, else blocks spread evenly over it."""
    rows, cols = shape[-2:]
    if rows * cols <= BLOCKS * SIDE**2:
        return [Window(0, 0, rows, cols)]
    height, width = min(SIDE, rows), min(SIDE, cols)
    across = min(BLOCKS // min(ROW_BANDS, rows // height), cols // width)
    down = min(BLOCKS // across, rows // height)
    return [
        Window(row, col, height, width) for row in _spread(rows, height, down) for col in _spread(cols, width, across)
    ]


def take_sample(image: np.ndarray) -> Pixels:
    """The sample of an array, as (blocks, rows, columns). Leading axes give more blocks."""
    blocks = np.stack([image[(..., *window.slices)] for window in sample_windows(image.shape)])
    return blocks.reshape(-1, *blocks.shape[-2:]).astype(np.float32, copy=False)


def _spread(length: int, size: int, count: int) -> list[int]:
    """Starts of `count` spans, each in the middle of its share of the length."""
    return [(2 * index + 1) * length // (2 * count) - size // 2 for index in range(count)]
