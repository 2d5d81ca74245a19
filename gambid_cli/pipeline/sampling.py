"""The patches of a layer from which its unit and its noise are judged."""

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.image import Image, Layer
from gambid_cli.core.window import Window
from gambid_cli.noise.sampling import BLOCKS, sample_windows

_ENOUGH_PATCHES = 4


def read_sample(image: Image, layer: Layer) -> tuple[list[Window], Pixels]:
    """Windows of one size, and their stored values as (patches, rows, columns)."""
    windows = sample_windows(image.shape_of(layer))
    patches = np.stack([image.read(layer, window) for window in windows])
    if len(windows) > 1 and sum(_variety(patch) > patch.size // 8 for patch in patches) < _ENOUGH_PATCHES:
        windows = _liveliest(image, layer, *windows[0].shape) or windows
        patches = np.stack([image.read(layer, window) for window in windows])
    return windows, patches


def typical_level(sample: Pixels) -> float:
    """The median magnitude of a few thousand values that are neither zero nor nodata."""
    for step in (max(sample.size // 4096, 1) | 1, 1):
        magnitudes = np.abs(sample.ravel()[::step])
        if (magnitudes := magnitudes[magnitudes > 0]).size:
            middle = magnitudes.size // 2
            return float(np.partition(magnitudes, middle)[middle])
    return 1.0


def _variety(patch: Pixels) -> int:
    """How many valid pixels differ from the one before, if that is valid too."""
    return int(np.count_nonzero(np.abs(np.diff(patch.ravel())) > 0))


def _liveliest(image: Image, layer: Layer, height: int, width: int) -> list[Window]:
    """Search a layer that looks empty, such as a tile that a swath only grazes, for the patches that hold data."""
    rows, cols = image.shape_of(layer)
    found: list[tuple[int, Window]] = []
    for start in range(0, rows, height):
        row = min(start, rows - height)  # The last patches reach back, so that all have one size.
        pixels = image.read(layer, Window(row, 0, height, cols))
        if np.fmax.reduce(pixels, axis=None) > np.fmin.reduce(pixels, axis=None):
            starts = [min(col, cols - width) for col in range(0, cols, width)]
            scores = [(_variety(pixels[:, col : col + width]), Window(row, col, height, width)) for col in starts]
            found = sorted([*found, *scores], reverse=True)[:BLOCKS]
    return sorted(window for variety, window in found if variety)
