"""The picture of `denoise --preview`: before, after, and what was removed."""

import io
from collections.abc import Mapping

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.report.pictures import DecibelStretch, Stretch, residual_picture, views_of

_GAP = 8


class Preview:
    """Keeps a fixed number of one band's pixels as its tiles go by. Several threads may add tiles at once."""

    def __init__(self, shape: tuple[int, int], speckle: bool) -> None:
        self._speckle = speckle
        self._pairs = list(zip(views_of(shape), views_of(shape), strict=True))

    def add(self, origin: tuple[int, int], before: Pixels, after: Pixels) -> None:
        for before_view, after_view in self._pairs:
            before_view.add(origin, before)
            after_view.add(origin, after)

    def png(self, tags: Mapping[str, str] | None = None) -> bytes:
        """Three panels a row: the whole scene, then its middle at full resolution if the scene is large."""
        from PIL import Image, PngImagePlugin

        width = max(view.pixels.shape[1] for view, _ in self._pairs)
        rows = []
        for before, after in self._pairs:
            stretch = (DecibelStretch if self._speckle else Stretch).of(after.pixels)
            residual = residual_picture(before.pixels, after.pixels, self._speckle)
            panels = stretch.grey(before.pixels), stretch.grey(after.pixels), residual
            margins = (0, _GAP), (0, width + _GAP - residual.shape[1]), (0, 0)
            rows.append(np.hstack([np.pad(panel, margins) for panel in panels]))
        text, file = PngImagePlugin.PngInfo(), io.BytesIO()
        for name, value in (tags or {}).items():
            text.add_text(name, value)
        Image.fromarray(np.vstack(rows)[:-_GAP, :-_GAP]).save(file, "PNG", pnginfo=text)
        return file.getvalue()
