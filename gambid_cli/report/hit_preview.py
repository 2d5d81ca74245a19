"""The picture of `match --preview`: the scene with its hits boxed, and each of the best beside its template."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.window import Window
from gambid_cli.matching.hits import Hit
from gambid_cli.report.pictures import Stretch, png_bytes

_SIDE = 900
_CHIP, _CAPTION, _GAP = 96, 14, 8
_CHIP_ROWS, _CHIP_COLUMNS = 6, 2
_NUMBERED = 50
_MARK, _PAPER = (255, 190, 0), (24, 32, 48)


class HitPreview:
    """Keeps block means of the scene as its tiles go by."""

    def __init__(self, shape: tuple[int, int], speckle: bool) -> None:
        self._step, self._speckle = -(-max(shape) // _SIDE), speckle
        self._sums, self._counts = np.zeros((2, *(-(-side // self._step) for side in shape)))
        self._shape = shape

    def add(self, origin: tuple[int, int], pixels: Pixels) -> None:
        """Not for several threads at once."""
        valid = ~np.isnan(pixels)
        cells = [np.arange(start, start + size) // self._step for start, size in zip(origin, pixels.shape, strict=True)]
        rows, cols = (np.flatnonzero(np.diff(cell, prepend=-1)) for cell in cells)
        for total, part in (self._sums, np.where(valid, pixels, 0)), (self._counts, valid):
            sums = np.add.reduceat(np.add.reduceat(part, cols, 1, dtype=float), rows, 0)
            total[np.ix_(cells[0][rows], cells[1][cols])] += sums

    def png(self, hits: Sequence[Hit], templates: Mapping[str, Pixels], read: Callable[[Window], Pixels]) -> bytes:
        scale = _SIDE / max(self._shape)
        scene = self._shown((self._sums / np.where(self._counts, self._counts, np.nan)).astype(np.float32), _SIDE)
        shown = hits[: _CHIP_ROWS * _CHIP_COLUMNS]
        across, down = 2 * _CHIP + 3 * _GAP, _CHIP + _CAPTION + _GAP
        size = (
            scene.width + across * -(-len(shown) // _CHIP_ROWS),
            max(scene.height, down * min(len(shown), _CHIP_ROWS)),
        )
        picture = Image.new("RGB", size, _PAPER)
        picture.paste(scene, (0, 0), scene)
        pen = ImageDraw.Draw(picture)
        for rank, hit in enumerate(hits, 1):
            left, top = hit.col * scale - 2, hit.row * scale - 2
            pen.rectangle((left, top, left + hit.width * scale + 3, top + hit.height * scale + 3), outline=_MARK)
            if rank <= _NUMBERED:
                pen.text((max(left, 0), max(top - _CAPTION, 0)), str(rank), _MARK, stroke_width=1, stroke_fill="black")
        for place, hit in enumerate(shown):
            left, top = scene.width + place // _CHIP_ROWS * across + 2 * _GAP, place % _CHIP_ROWS * down
            pen.text(
                (left, top + 1),
                f"{place + 1}: template and hit, score {hit.score:.{2 if hit.score < 10 else 0}f}",
                _MARK,
            )
            found = read(Window(hit.row, hit.col, hit.height, hit.width))
            for shift, pixels in (0, templates[hit.template]), (_CHIP + _GAP // 2, found):
                chip = self._shown(pixels, _CHIP)
                picture.paste(chip, (left + shift, top + _CAPTION), chip)
        return png_bytes(np.asarray(picture))

    def _shown(self, pixels: Pixels, side: int) -> Image.Image:
        size = [max(round(length * side / max(pixels.shape)), 1) for length in pixels.shape]
        grey = Image.fromarray(Stretch.of(pixels, self._speckle).grey(pixels))
        return grey.resize((size[1], size[0]), Image.Resampling.NEAREST).convert("RGBA")
