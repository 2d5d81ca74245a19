"""What an ultrasound scanner has drawn on its screen: all around the fan, and text, calipers and colour on it."""

import math
import zlib
from typing import NamedTuple

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.image import Image
from gambid_cli.core.window import Shape, Window

_LARGEST_SCREEN = 4096 * 4096
_WHITE = 255
"""Grey levels below are in steps of this, on a scale up to the frame's brightest value."""
_LEAST_BACKGROUND, _TISSUE_SHARE, _LEAST_PART, _LEAST_HEIGHT = 0.02, 0.9, 0.12, 0.25
_LEAST_CHROMA, _LEAST_JUMP, _LINE_JUMP, _INK = 5, 48, 32, 240
_LINE, _WIDEST_STROKE, _LONGEST_STROKE = 33, 4, 16
_AROUND = np.ones((3, 3), bool)


class Overlay(NamedTuple):
    """A mask, packed so that the plan of a long cine loop stays small."""

    shape: Shape
    packed: bytes

    def at(self, window: Window) -> np.ndarray:
        rows = np.frombuffer(zlib.decompress(self.packed), np.uint8).reshape(self.shape[0], -1)
        return np.unpackbits(rows[window.slices[0]], axis=1)[:, window.slices[1]].view(bool)


def find_overlay(image: Image, page: int) -> Overlay | None:
    """For all of a page's colours. None if it shows nothing but tissue."""
    layers = [layer for layer in image.layers if layer.page == page and not image.hints(layer).role]
    if not layers or math.prod(shape := image.shape_of(layers[0])) > _LARGEST_SCREEN:
        return None
    colours = np.nan_to_num(np.stack([image.read(layer) for layer in (layers if len(layers) == 3 else layers[:1])]))
    if not (brightest := colours.max()) > 0:
        return None
    colours *= _WHITE / (_WHITE if _INK / 2 < brightest <= _WHITE else brightest)
    grey = colours.mean(axis=0)
    fan = _fan(grey)
    coloured = _coloured(colours, grey, fan)
    drawn = ~fan | coloured | _marks(grey, fan & ~coloured)
    return Overlay(shape, zlib.compress(np.packbits(drawn, axis=1).tobytes(), 1)) if drawn.any() else None


def _fan(grey: Pixels) -> np.ndarray:
    """The large areas without gaps of plain background, and all that lies between them."""
    from scipy import ndimage

    is_flat = ndimage.maximum_filter(grey, 3) == ndimage.minimum_filter(grey, 3)
    values, counts = np.unique(grey[is_flat & (grey < _WHITE / 2)], return_counts=True)
    side = max(min(grey.shape) // 32, 7) | 1  # More than a line of text, or the width of a grey scale.
    # Dark speckle is black in places too, but nowhere over a broad area.
    if not counts.size or ndimage.grey_opening(is_flat, 2 * side + 1).mean() < _LEAST_BACKGROUND:
        return np.ones_like(is_flat)
    is_live = ~is_flat & (grey != values[counts.argmax()])
    parts, count = ndimage.label(ndimage.uniform_filter(is_live.astype(np.float32), side) > _TISSUE_SHARE)
    if not count:
        return np.ones_like(is_flat)
    areas = np.bincount(parts.ravel())[1:]
    heights = np.array([rows.stop - rows.start for rows, _ in ndimage.find_objects(parts)])
    is_tall = heights >= _LEAST_HEIGHT * heights[areas.argmax()]  # A menu or a banner is large too, but low.
    fan = np.isin(parts, 1 + np.flatnonzero(is_tall & (areas >= _LEAST_PART * areas.max())))
    broad, _ = ndimage.label(ndimage.grey_opening(is_live, _WIDEST_STROKE + 1))
    fan |= (broad > 0) & np.isin(broad, broad[fan])
    fan = ndimage.binary_dilation(fan, _AROUND, _WIDEST_STROKE, mask=is_live)
    for axis in (0, 1):  # Black fluid looks like background.
        fan = np.logical_or.accumulate(fan, axis) & np.flip(np.logical_or.accumulate(np.flip(fan, axis), axis), axis)
    return fan


def _coloured(colours: Pixels, grey: Pixels, fan: np.ndarray) -> np.ndarray:
    """Pixels that are off the tissue's own hue, which is grey unless the scanner tints it."""
    from scipy import ndimage

    lit = fan & (grey > 2 * _LEAST_CHROMA)
    if len(colours) == 1 or not lit.any():
        return np.zeros_like(fan)
    tint = np.median(colours[:, lit] / grey[lit], axis=1)
    if np.mean(np.ptp(colours[:, lit], axis=0) < _LEAST_CHROMA) > _LEAST_PART and np.ptp(tint) > 1:
        tint[:] = 1  # Flow fills most of a grey picture.
    off = abs(colours - tint[:, None, None] * grey).max(axis=0)
    return ndimage.binary_dilation(off > _LEAST_CHROMA + np.ptp(tint) / 2 * grey, _AROUND)


def _marks(grey: Pixels, tissue: np.ndarray) -> np.ndarray:
    """Echoes are blurred by the beam and never even. Ink has one value, and an edge that is sharper than any echo's."""
    from scipy import ndimage

    padded = np.pad(grey, 1, "edge")
    sides = np.stack([padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]])
    jump, same = grey - sides.min(axis=0), sides == grey
    if not (jumps := jump[tissue & (jump > 0)]).size:
        return np.zeros_like(tissue)
    is_even = np.count_nonzero(same, axis=0) >= 2
    ink = (jump > max(_LEAST_JUMP, 4 * np.quantile(jumps, 0.75))) & (is_even | (grey >= _INK))
    ink &= grey - ndimage.uniform_filter(grey, 4 * _WIDEST_STROKE + 1) > _LEAST_JUMP  # The rim of a null jumps too.
    for axis in (0, 1):  # The sides of a box, even in a picture that has been scaled down.
        is_ridge = grey - ndimage.grey_opening(grey, (1, 5) if axis == 0 else (5, 1)) > _LINE_JUMP
        ink |= ndimage.maximum_filter1d(ndimage.minimum_filter1d(is_ridge, _LINE, axis, mode="constant"), _LINE, axis)
    ink = ndimage.binary_dilation(ink, iterations=_LONGEST_STROKE, mask=is_even & (grey > _LEAST_JUMP))
    return ndimage.binary_dilation(ink, _AROUND, 2)
