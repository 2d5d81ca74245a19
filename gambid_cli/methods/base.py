"""What a method is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.noise.laws import Variance


@dataclass(frozen=True)
class Band:
    """What is known of a whole band before any tile is filtered."""

    noise: Variance
    sample: Pixels
    """Blocks spread over the scene, as (blocks, rows, columns). Empty unless the method's row asks for them."""
    level: float
    """A typical magnitude of the values, above 0. Floors are relative to it, so that scale cannot matter."""
    shape: tuple[int, int] | None = None
    """The scene's rows and columns, for a method that must tell the scene from its mirror image."""
    darkest: float = 0.0
    """What a zero may stand for under pure speckle: see `darkest_of`."""


def darkest_of(sample: Pixels) -> float:
    """The value that as many of the darkest positive pixels reach as there are zeros, which are such pixels rounded."""
    values = sample.ravel()[:: max(sample.size // 8192, 1) | 1]
    positive = values[values > 0]
    if not positive.size:
        return 0.0
    at = int(positive.size * min(np.count_nonzero(values <= 0) / np.count_nonzero(~np.isnan(values)) + 0.001, 0.2))
    return float(np.partition(positive, at)[at])


@dataclass(frozen=True)
class TileFilter:
    """A method made ready for one band."""

    halo: int
    """How many pixels beyond a tile can change the result."""
    run: Callable[[Pixels, tuple[int, int]], Pixels]
    """Maps (a tile with `halo` pixels on each side, the scene row and column of its interior) to the interior.

    The tile is C-contiguous, mirrored beyond the scene's edges, and must not be changed. The result is finite
    wherever the tile is; what it holds under nodata is ignored. Several threads call this at once.
    """
    bytes_per_pixel: int = 32
    """Peak working memory for each pixel of a tile, halo included."""
    largest_tile: int | None = None
    """A slow method asks for tiles no wider than this, so that progress shows and threads share the work."""
    fixed_bytes: int = 0
    """Working memory that a tile of any size needs beside that."""
