"""Files whose many bands are interleaved by pixel, as a hyperspectral cube's are.

From 128 bands on, GDAL no longer caches the other bands of a block, and decodes the whole file again for each band.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from rasterio.enums import Interleaving

from gambid_cli.core.window import Window
from gambid_cli.formats.gdal.session import Dataset, extent

_MANY_BANDS = 128
_SLAB_BYTES = 32 << 20
_FEWEST_IN_A_SLAB = 32
"""More than a sweep over the tiles reads side by side, so that the two slabs that are kept hold them all."""


class Slabs:
    """Reads runs of bands at once, over the whole `area`."""

    def __init__(self, dataset: Dataset, bands: Sequence[int], area: Window, count: int) -> None:
        self._area, self._places = area, {band: divmod(at, count) for at, band in enumerate(bands)}
        self._slab = lru_cache(2)(lambda at: dataset.read(bands[at * count : (at + 1) * count], window=extent(area)))

    @classmethod
    def if_useful(cls, dataset: Dataset, bands: Sequence[int], area: Window) -> Slabs | None:
        if len(bands) < _MANY_BANDS or dataset.interleaving != Interleaving.pixel:
            return None
        count = _SLAB_BYTES // (area.pixels * dataset.read(1, window=((0, 1), (0, 1))).itemsize)
        return cls(dataset, bands, area, count) if count >= _FEWEST_IN_A_SLAB else None

    def read(self, band: int, window: Window) -> np.ndarray | None:
        """None for a band that is not among them."""
        if band not in self._places:
            return None
        slab, index = self._places[band]
        return self._slab(slab)[index][window.within(self._area)].copy()
