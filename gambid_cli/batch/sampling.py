"""The blocks of a layer from which its unit and noise are judged."""

import numpy as np

from gambid_cli.arrays import Pixels
from gambid_cli.noise.sampling import BLOCKS, sample_windows
from gambid_cli.rasters.gdal import cover
from gambid_cli.rasters.options import Layer, Window
from gambid_cli.rasters.source import Source

_ENOUGH_BLOCKS = 4


def read_sample(source: Source, layer: Layer) -> tuple[list[Window], Pixels]:
    """Windows of one size, and their stored values as (blocks, rows, columns)."""
    windows = [Window(*window) for window in sample_windows(source.shape_of(layer))]
    blocks = np.stack([source.read(layer, window) for window in windows])
    if len(windows) > 1 and sum(_variety(block) > block.size // 8 for block in blocks) < _ENOUGH_BLOCKS:
        windows = _liveliest(source, layer, windows[0].height, windows[0].width) or windows
        blocks = np.stack([source.read(layer, window) for window in windows])
    return windows, blocks


def _variety(block: Pixels) -> int:
    """How many valid pixels differ from the one before, if that is valid too."""
    return int(np.count_nonzero(np.abs(np.diff(block.ravel())) > 0))


def _liveliest(source: Source, layer: Layer, height: int, width: int) -> list[Window]:
    """Search a layer that looks empty, such as a tile that a swath only grazes, for the blocks that hold data."""
    rows, cols = source.shape_of(layer)
    found: list[tuple[int, Window]] = []
    for strip in cover((rows, cols), height, cols):
        row = min(strip.row, rows - height)  # The last blocks reach back, so that all have one size.
        pixels = source.read(layer, Window(row, 0, height, cols))
        if np.fmax.reduce(pixels, axis=None) > np.fmin.reduce(pixels, axis=None):
            starts = [min(col, cols - width) for col in range(0, cols, width)]
            scores = [(_variety(pixels[:, col : col + width]), Window(row, col, height, width)) for col in starts]
            found = sorted([*found, *scores], reverse=True)[:BLOCKS]
    return sorted(window for variety, window in found if variety)
