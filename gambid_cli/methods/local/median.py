"""The median filter, as a sorting network that serves 16 windows at once."""

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import kernel
from gambid_cli.core.simd import LANES, is_nan, load, maximum, minimum, splat, store, where
from gambid_cli.methods.base import Band, TileFilter
from gambid_cli.methods.local.scaling import vector_filter
from gambid_cli.noise.laws import VarianceTerms


def median(band: Band, *, window: int) -> TileFilter:
    """The median of the window's valid pixels. Speckle is skewed, so this lies below the mean."""
    exchanges = _sorting_network(window**2)

    def fill(tile: Pixels, terms: VarianceTerms, out: Pixels, width: int) -> None:
        _medians(tile, window, exchanges, out, width)

    return vector_filter(band, window // 2, fill)


def _sorting_network(size: int) -> np.ndarray:
    """Batcher's odd-even merge sort, as pairs of places to put in order."""
    pairs = []
    for level in range((size - 1).bit_length()):
        run = 1 << level
        for gap in (run >> shift for shift in range(level + 1)):
            low = np.arange(gap % run, size - gap)
            low = low[((low - gap % run) // gap % 2 == 0) & (low // (2 * run) == (low + gap) // (2 * run))]
            pairs.append(np.stack([low, low + gap], axis=1))
    return np.concatenate(pairs).astype(np.uint32)


@kernel
def _medians(tile: Pixels, window: int, exchanges: np.ndarray, out: Pixels, width: int) -> None:
    values = np.zeros((window * window, LANES), np.float32)
    middle = window * window // 2
    for row in range(out.shape[0]):
        for col in range(0, width, LANES):
            # Nodata goes to the top and the bottom in turn, which leaves the middle where it was.
            extreme = splat(np.inf)
            for down in range(window):
                for across in range(window):
                    pixels = load(tile, row + down, col + across)
                    store(values, down * window + across, 0, where(is_nan(pixels), extreme, pixels))
                    extreme = where(is_nan(pixels), -extreme, extreme)
            for k in range(len(exchanges)):
                low, high = exchanges[k, 0], exchanges[k, 1]
                a, b = load(values, low, 0), load(values, high, 0)
                store(values, low, 0, minimum(a, b))
                store(values, high, 0, maximum(a, b))
            upper = load(values, middle, 0)
            store(out, row, col, where(extreme > 0.0, upper, 0.5 * (load(values, middle - 1, 0) + upper)))
