"""Choosing tiles and threads to fit the cores and the memory."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from gambid_cli.core.window import GRID, Shape, Window, cover
from gambid_cli.errors import InputError, UsageError
from gambid_cli.pipeline.limits import allowed_cores, allowed_memory

MIB = 1 << 20
PROGRAM_BYTES = 240 * MIB
"""Python, Numba and GDAL with their kernels loaded and the smallest block cache."""
LEAST_MEMORY = 256 * MIB
DEFAULT_MEMORY = 1400 * MIB
MEMORY_PER_CORE = 88 * MIB
"""On a very large machine the default grows by this, so that few cores are left idle."""
WORKER_BYTES = 128 * MIB
"""What a forked worker comes to hold of its own, with a small file."""
PIPELINE_BYTES_PER_PIXEL = 16
"""A tile as read, padded and converted for writing."""
MAX_THREADS = 1024

_SHAPES = {(1024, 1024): 16, (512, 1024): 8, (512, 512): 4, (256, 512): 1, (256, 256): 1, (128, 128): 1, (64, 64): 1}
"""Each with the fewest tiles that make it worth its size. Down to 256, they are whole blocks of the output."""


@dataclass(frozen=True)
class Tiling:
    tiles: list[Window]
    threads: int
    cache_bytes: int = 0
    """What the reader may keep of decoded blocks."""


@dataclass(frozen=True)
class Resources:
    """What a run may use."""

    threads: int | None = None
    memory: int | None = None
    """For the whole process, in bytes."""
    tile: int | None = None

    def __post_init__(self) -> None:
        if self.threads is not None and not 1 <= self.threads <= MAX_THREADS:
            raise UsageError(f"threads must be from 1 to {MAX_THREADS}, not {self.threads}")
        if self.tile is not None and self.tile < GRID:
            raise UsageError(f"tile must be at least {GRID} pixels, not {self.tile}")
        if self.memory is not None and self.memory < LEAST_MEMORY:
            raise UsageError(f"--memory must be at least {LEAST_MEMORY // MIB}M: the program itself takes that")

    @property
    def cores(self) -> int:
        return self.threads or allowed_cores()

    @property
    def pixel_bytes(self) -> int:
        """The memory that is left for pixels."""
        return self._spare(max(DEFAULT_MEMORY, self.cores * MEMORY_PER_CORE))

    @property
    def processes(self) -> int:
        """How many small files can be worked on at once."""
        return min(self.cores, self._spare(PROGRAM_BYTES + self.cores * WORKER_BYTES) // WORKER_BYTES)

    def tiling(
        self,
        shape: Shape,
        halo: int = 0,
        bytes_per_pixel: int = 32,
        cache: Callable[[int], int] = lambda rows: 0,
        layers: int = 1,
        largest: int | None = None,
        fixed_bytes: int = 0,
    ) -> Tiling:
        """Tiles, and as many threads as the memory holds.

        The tiles never depend on the number of threads: their size may change a result's rounding.
        `cache` gives the bytes that the reader wants in order to decode so many rows only once.
        `layers` is how many scenes of this shape share the threads. `largest` caps a side that is chosen.
        """

        def tile_bytes(tile: Shape) -> int:
            height, width = (min(side, whole) + 2 * halo for side, whole in zip(tile, shape, strict=True))
            return height * width * (bytes_per_pixel + PIPELINE_BYTES_PER_PIXEL) + fixed_bytes

        def cache_bytes(tile: Shape, threads: int) -> int:
            # A tile is read as it starts, so the end of one row of tiles is done with when the next begins.
            rows_at_once = math.ceil(threads / math.ceil(shape[1] / tile[1]))
            return cache(min(rows_at_once * tile[0] + 2 * halo, shape[0]))

        def suits(tile: Shape, fewest: int) -> bool:
            count = layers * math.ceil(shape[0] / tile[0]) * math.ceil(shape[1] / tile[1])
            # Smaller tiles share out better, unless their halos would then outweigh them.
            is_worth_it = count >= fewest or tile[0] <= 4 * halo
            return is_worth_it and 3 * tile_bytes(tile) + cache_bytes(tile, 1) * (tile[0] > 256) <= self._spare()

        if self.tile:
            tile = self.tile // GRID * GRID, self.tile // GRID * GRID
        else:
            cap = max((largest or max(shape) + GRID) // GRID, 1) * GRID
            shapes = {(min(height, cap), min(width, cap)): fewest for (height, width), fewest in _SHAPES.items()}
            shapes = {tile: fewest for tile, fewest in shapes.items() if tile[0] >= halo or tile == max(shapes)}
            tile = next((tile for tile, fewest in shapes.items() if suits(tile, fewest)), min(shapes))

        # Unless it is told otherwise, a hungry method takes what it needs to fill an ordinary machine.
        budget = max(self.pixel_bytes, self._spare(DEFAULT_MEMORY // 3 + min(self.cores, 8) * tile_bytes(tile)))
        if tile_bytes(tile) > budget and self.memory:
            needed = math.ceil((PROGRAM_BYTES + tile_bytes(tile)) / MIB)
            raise InputError(f"one tile needs --memory {needed}M; raise --memory, or lower --tile or the window")
        tiles = cover(shape, *tile)
        reading = max(min(cache_bytes(tile, self.cores), budget - tile_bytes(tile), budget // 2), 0)
        threads = min(self.cores, len(tiles) * layers, (budget - reading) // tile_bytes(tile))
        return Tiling(tiles, max(threads, 1), reading)

    def _spare(self, default: int = DEFAULT_MEMORY) -> int:
        return max(int(self.memory or min(default, 0.8 * allowed_memory())), LEAST_MEMORY) - PROGRAM_BYTES
