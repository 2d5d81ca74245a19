"""Choosing tiles and threads to fit the cores and the memory."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from gambid_cli.batch.limits import allowed_cores, allowed_memory
from gambid_cli.batch.tiles import Shape, Tile, grid
from gambid_cli.errors import InputError, UsageError
from gambid_cli.methods.base import GRID

MIB = 1 << 20
PROGRAM_BYTES = 240 * MIB
"""Python, Numba and GDAL with their kernels loaded, before any pixel."""
WORKER_BYTES = 64 * MIB
"""What a forked worker comes to hold of its own, before any pixel."""
WORKER_PIXEL_BYTES = 64 * MIB
DEFAULT_MEMORY = 1280 * MIB
MEMORY_PER_CORE = 48 * MIB
"""On a very large machine the default grows by this, so that no core is left idle."""
TILE_BYTES = 160 * MIB
"""Beyond this a tile gains nothing from its size, and a slow method would be slow to stop."""
PIPELINE_BYTES_PER_PIXEL = 24
"""A tile as read, padded, filtered and converted for writing."""
MAX_THREADS = 1024

_SHAPES = [
    (1024, 2048),
    (1024, 1024),
    (512, 1024),
    (512, 512),
    (256, 512),
    (256, 256),
    (128, 256),
    (128, 128),
    (64, 64),
]
"""Largest first. Down to 256 they are whole blocks of the output."""


@dataclass(frozen=True)
class Tiling:
    tiles: list[Tile]
    threads: int
    cache_bytes: int = 0
    """What the reader may keep of decoded blocks."""


@dataclass(frozen=True)
class Resources:
    """What a run may use. None of it changes the result."""

    threads: int | None = None
    memory: int | None = None
    """For the whole process, in bytes."""
    tile: int | None = None

    def __post_init__(self) -> None:
        if self.threads is not None and not 1 <= self.threads <= MAX_THREADS:
            raise UsageError(f"threads must be from 1 to {MAX_THREADS}, not {self.threads}")
        if self.tile is not None and self.tile < GRID:
            raise UsageError(f"tile must be at least {GRID} pixels, not {self.tile}")
        if self.memory is not None and self.memory < PROGRAM_BYTES + 16 * MIB:
            raise UsageError(f"--memory must be at least {PROGRAM_BYTES // MIB + 16}M: the program itself takes that")

    @property
    def cores(self) -> int:
        return self.threads or allowed_cores()

    @property
    def pixel_bytes(self) -> int:
        """The memory that is left for pixels."""
        default = min(max(DEFAULT_MEMORY, self.cores * MEMORY_PER_CORE), 0.8 * allowed_memory())
        return max(int(self.memory or default) - PROGRAM_BYTES, 16 * MIB)

    @property
    def processes(self) -> int:
        """How many small files can be worked on at once."""
        spare = min(self.memory or math.inf, 0.8 * allowed_memory()) - PROGRAM_BYTES
        return int(min(self.cores, spare / (WORKER_BYTES + WORKER_PIXEL_BYTES)))

    def for_each_process(self) -> "Resources":
        pixel_bytes = max(self.pixel_bytes // self.processes - WORKER_BYTES, WORKER_PIXEL_BYTES)
        return Resources(1, PROGRAM_BYTES + pixel_bytes, self.tile)

    def tiling(
        self,
        shape: Shape,
        halo: int = 0,
        bytes_per_pixel: int = 32,
        cache: Callable[[int], int] = lambda rows: 0,
        layers: int = 1,
        largest: int | None = None,
    ) -> Tiling:
        """The largest tiles that fit the memory and keep every thread busy; failing that, fewer threads.

        `cache` gives the bytes that the reader wants in order to decode so many rows only once.
        `layers` is how many scenes of this shape share the threads. `largest` caps a side that is chosen.
        """
        budget = self.pixel_bytes

        def tile_bytes(tile: Shape) -> int:
            height, width = (min(side, whole) + 2 * halo for side, whole in zip(tile, shape, strict=True))
            return height * width * (bytes_per_pixel + PIPELINE_BYTES_PER_PIXEL)

        def cache_bytes(tile: Shape) -> int:
            # Threads straddle the end of one row of tiles and the start of the next.
            rows_at_once = 1 + math.ceil(self.cores / math.ceil(shape[1] / tile[1]))
            return cache(min(rows_at_once * tile[0] + 2 * halo, shape[0]))

        def cost(tile: Shape) -> float:
            """Roughly the time: each thread's share with halos, and the wait for the last tile."""
            height, width = min(tile[0], shape[0]), min(tile[1], shape[1])
            down, across = math.ceil(shape[0] / height), math.ceil(shape[1] / width)
            total = layers * (shape[0] + down * halo) * (shape[1] + across * halo)
            one = (height + halo) * (width + halo)
            return max(one, total / self.cores + (self.cores > 1) * one / 2)

        if self.tile:
            side = self.tile // GRID * GRID
            tile = side, side
        else:
            cap = max((largest or _SHAPES[0][1]) // GRID, 1) * GRID
            shapes = [(min(height, cap), min(width, cap)) for height, width in _SHAPES]
            large = [tile for tile in shapes[:6] if tile_bytes(tile) <= TILE_BYTES]
            fitting = [tile for tile in large if self.cores * tile_bytes(tile) + cache_bytes(tile) <= budget]
            small = [tile for tile in shapes[5:] if tile_bytes(tile) <= min(budget / 2, TILE_BYTES)]
            tile = min(fitting, key=cost) if fitting else (small or shapes[-1:])[0]
        if tile_bytes(tile) > budget and self.memory:
            needed = math.ceil((PROGRAM_BYTES + tile_bytes(tile)) / MIB)
            raise InputError(f"one tile needs --memory {needed}M; raise --memory, or lower --tile or the window")

        tiles = grid(shape, tile)
        reading = max(min(cache_bytes(tile), budget - tile_bytes(tile), budget * 3 // 4), 0)
        threads = min(self.cores, len(tiles) * layers, (budget - reading) // tile_bytes(tile))
        return Tiling(tiles, max(threads, 1), reading)
