"""The pictures of one result on the page, gathered as its tiles are scored."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.window import Shape, Window
from gambid_cli.metrics.block_noise import BLOCK
from gambid_cli.metrics.faults import FAULTS, MARKED
from gambid_cli.report.pictures import DecibelStretch, Picture, Stretch, View, png_bytes, residual_picture, views_of

MAX_PICTURED = 48
"""Each takes up to 3 MB. Later results are only in the tables."""
FAULT_COLOURS = dict(zip(FAULTS, ((255, 150, 0), (30, 130, 255), (235, 60, 190)), strict=True))
_WHOLE_SIDE = 1024
"""A scene up to this size takes little more room whole than as an overview and a detail."""


class Patch(NamedTuple):
    window: Window
    """The part of the scene that it covers."""
    png: bytes


@dataclass(frozen=True)
class Pictures:
    layers: dict[str, list[Patch]]
    """Of "result", "residual", and any of "noisy", "reference" and "faults": the scene, then perhaps a detail."""
    shape: Shape
    step: int
    """The first patch shows one pixel in this many, along each axis."""
    stretch: Stretch | DecibelStretch


class Gallery:
    """Several threads may add tiles at once."""

    def __init__(self, shape: Shape, names: list[str], centre: tuple[int, int] | None, in_decibels: bool) -> None:
        """The first of `names` is the image that the result is held against."""
        self._shape, self._in_decibels = shape, in_decibels
        self._views = {name: views_of(shape, centre, _WHOLE_SIDE) for name in [*names, "result"]}
        self._before = self._views[names[0]]
        self._faults = [[View(*map(_blocks_of, (view.rows, view.columns))) for _ in FAULTS] for view in self._before]

    def add(self, name: str, origin: tuple[int, int], pixels: Pixels) -> None:
        for view in self._views[name]:
            view.add(origin, pixels)

    def add_faults(self, origin: tuple[int, int], sizes: Pixels) -> None:
        for views in self._faults:
            for view, plane in zip(views, sizes, strict=True):
                view.add((origin[0] // BLOCK, origin[1] // BLOCK), plane)

    def pictures(self) -> Pictures:
        whole = self._before[0]
        # From the image that the results share, so that they all get the same.
        stretch = DecibelStretch.of(whole.pixels) if self._in_decibels else Stretch.of(whole.pixels)
        layers = defaultdict(list)
        for name, views in self._views.items():
            for view, before in zip(views, self._before, strict=True):
                view.pixels[np.isnan(before.pixels)] = np.nan  # As they are scored.
                layers[name].append(Patch(_extent(view), _png(stretch.grey(view.pixels))))
        for before, after, faults in zip(self._before, self._views["result"], self._faults, strict=True):
            residual = residual_picture(before.pixels, after.pixels, self._in_decibels)
            layers["residual"].append(Patch(_extent(before), _png(residual)))
            if np.isfinite(sizes := np.stack([view.pixels for view in faults])).any():
                layers["faults"].append(Patch(_extent(faults[0], BLOCK), png_bytes(_coloured(sizes))))
        return Pictures(dict(layers), self._shape, whole.rows.step, stretch)


def _blocks_of(pixels: range) -> range:
    return range(pixels.start // BLOCK, math.ceil(pixels.stop / BLOCK), max(pixels.step // BLOCK, 1))


def _extent(view: View, unit: int = 1) -> Window:
    rows, columns = view.rows, view.columns
    return Window(*(unit * n for n in (rows.start, columns.start, len(rows) * rows.step, len(columns) * columns.step)))


def _png(picture: Picture) -> bytes:
    return png_bytes(picture[..., 0] if picture[..., 1].all() else picture)


def _coloured(sizes: Pixels) -> NDArray[np.uint8]:
    """Each block in the colour of its largest fault, if that is marked; the larger, the more opaque."""
    sizes = np.nan_to_num(sizes)
    opacity = np.interp(sizes.max(0), (MARKED, 2 * MARKED), (0.35, 0.7), left=0)
    return np.dstack([np.array(list(FAULT_COLOURS.values()))[sizes.argmax(0)], 255 * opacity]).astype(np.uint8)
