"""Reading windows of compressed arrays without decoding their chunks again for each."""

from collections import OrderedDict
from itertools import product

import numpy as np

from gambid_cli.formats.arrays.variable import Region, Variable

SMALLEST_CACHE = 32 << 20
_SMALLEST_SIDE = 256
"""Smaller chunks are read several at a time, since each call to a library has its cost."""


class ChunkCache:
    """Keeps the blocks that were used last. One thread at a time may read."""

    def __init__(self) -> None:
        self.limit = SMALLEST_CACHE
        self._blocks: OrderedDict[tuple[Variable, tuple[int, ...]], np.ndarray] = OrderedDict()
        self._bytes = 0

    def read(self, variable: Variable, region: Region, dtype: np.dtype) -> np.ndarray:
        """A new array."""
        if variable.chunks is None:
            return np.array(variable.array[region], dtype)
        sides, values = block_of(variable), np.empty([part.stop - part.start for part in region], dtype)
        starts = (range(part.start // side * side, part.stop, side) for part, side in zip(region, sides, strict=True))
        for corner in product(*starts):
            here, there = [], []
            for start, side, part in zip(corner, sides, region, strict=True):
                low, high = max(part.start, start), min(part.stop, start + side)
                here.append(slice(low - part.start, high - part.start))
                there.append(slice(low - start, high - start))
            values[tuple(here)] = self._block(variable, corner, sides)[tuple(there)]
        return values

    def clear(self) -> None:
        self._blocks.clear()
        self._bytes = 0

    def _block(self, variable: Variable, corner: tuple[int, ...], sides: tuple[int, ...]) -> np.ndarray:
        if (block := self._blocks.pop((variable, corner), None)) is None:
            region = tuple(slice(start, start + side) for start, side in zip(corner, sides, strict=True))
            block = np.asarray(variable.array[region])
            self._bytes += block.nbytes
            while len(self._blocks) > 1 and self._bytes > self.limit:  # A window may straddle two, however large.
                self._bytes -= self._blocks.popitem(last=False)[1].nbytes
        self._blocks[variable, corner] = block
        return block


def block_of(variable: Variable) -> tuple[int, ...]:
    """What is decoded at once."""
    return tuple(
        side * max(_SMALLEST_SIDE // side, 1) if axis in "yx" else side
        for axis, side in zip(variable.axes, variable.chunks or [1] * len(variable.axes), strict=True)
    )
