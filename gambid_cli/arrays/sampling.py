"""Reading the sample of a Dask array, with as few passes over its chunks as bounded memory allows."""

import math
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import numpy as np
from dask.base import tokenize
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from gambid_cli.arrays.chunks import Chunks, Graph, Piece
from gambid_cli.arrays.job import Index
from gambid_cli.core.window import Window
from gambid_cli.errors import InputError
from gambid_cli.noise.sampling import sample_windows

_PLANES_AT_ONCE = 32
_KEPT_BATCHES = 3
_STRIP_PIXELS = 1 << 24


class Sampler:
    """A `Fetch`. Asking for each small window by itself would compute its chunks again for every one."""

    def __init__(self, array: Any) -> None:
        if any(map(math.isnan, array.shape)):
            raise InputError("the image's chunks have unknown sizes; call its compute_chunk_sizes() first")
        self._chunks, self._shape = Chunks(array), array.shape
        self._samples: OrderedDict[int, dict[Window, np.ndarray]] = OrderedDict()
        self._strip: tuple[Piece, np.ndarray] | None = None

    def __call__(self, plane: Index, window: Window) -> np.ndarray:
        windows = sample_windows(self._shape)
        if window not in windows:
            return self._from_strip(plane, window)
        leading = self._shape[:-2]
        batch, at = divmod(int(np.ravel_multi_index(plane, leading)) if leading else 0, _PLANES_AT_ONCE)
        if batch not in self._samples:
            planes = list(np.ndindex(leading))[batch * _PLANES_AT_ONCE :][:_PLANES_AT_ONCE]
            self._samples[batch] = dict(zip(windows, self._computed(planes, windows), strict=True))
            if len(self._samples) > _KEPT_BATCHES:
                self._samples.popitem(last=False)
        self._samples.move_to_end(batch)
        return self._samples[batch][window][at]

    def _from_strip(self, plane: Index, window: Window) -> np.ndarray:
        """A plane whose sample looks empty is searched from top to bottom."""
        strip = self._strip
        if strip is None or strip[0].planes != [plane] or window.clipped(strip[0].window) != window:
            width = self._shape[-1]
            rows = Window(window.row, 0, max(window.height, _STRIP_PIXELS // width), width)
            piece = Piece([plane], rows.clipped(Window.whole(self._shape)))
            strip = self._strip = piece, self._computed(piece.planes, [piece.window])[0][0]
        return strip[1][window.within(strip[0].window)]

    def _computed(self, planes: Sequence[Index], windows: Sequence[Window]) -> list[np.ndarray]:
        array, graph = self._chunks.array, Graph()
        name = f"gambid-sample-{tokenize(array.name, planes, windows)}"
        keys = [(f"window-{name}", number) for number in range(len(windows))]
        for key, window in zip(keys, windows, strict=True):
            self._chunks.gather(graph, key, Piece(planes, window))
        graph[name] = list, keys
        return Delayed(name, HighLevelGraph.from_collections(name, graph, [array])).compute()
