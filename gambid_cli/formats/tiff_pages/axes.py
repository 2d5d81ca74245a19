"""How the pages of a TIFF line up as slices and channels."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

PageNumbers = list[list[int]]
"""Page numbers, as [slice][channel]."""


def volumes_of(tiff: Any, shapes: Sequence[tuple[int, ...]]) -> list[PageNumbers]:
    """By the axes that ImageJ, OME or tifffile recorded. Otherwise, each run of pages of one shape is a volume."""
    volumes: list[PageNumbers] = []
    if len(tiff.pages) in (1, len(shapes)) and (tiff.is_imagej or tiff.is_ome or tiff.is_shaped):
        first = 0
        for series in tiff.series:
            found = _of_series(series, first, len(shapes))
            volumes += found
            first += np.size(found)
    numbers = [number for volume in volumes for number in np.ravel(volume)]
    if sorted(numbers) == list(range(len(shapes))) and all(
        len({shapes[number] for number in np.ravel(volume)}) == 1 for volume in volumes
    ):
        return volumes
    return [[[number] for number in run] for _, run in groupby(range(len(shapes)), shapes.__getitem__)]


def _of_series(series: Any, first: int, most: int) -> list[PageNumbers]:
    """The third axis is depth, else time, else any other. Each value of the remaining axes is a volume of its own."""
    count, axes = series.size // series.keyframe.size, ""
    sizes: list[int] = []
    for axis, size in zip(series.axes, series.shape, strict=True):
        if math.prod(sizes) < count and size > 1:
            axes, sizes = axes + axis, [*sizes, size]
    if math.prod(sizes) != count or count > most:
        return []
    # OME may store its planes in any order.
    listed = [page.index for page in series.pages if page is not None] if series.kind == "ome" else []
    numbers = np.reshape(listed if len(listed) == count else range(first, first + count), (*sizes, 1, 1))
    # tifffile calls the one axis of a plain ImageJ stack "channels".
    channel = axes.index("C") if "C" in axes and (len(axes) > 1 or count <= 4) else len(axes) + 1
    others = [at for at in reversed(range(len(axes))) if at != channel]
    third = min(others, key=lambda at: (axes[at] != "Z", axes[at] != "T"), default=len(axes))
    numbers = np.moveaxis(numbers, (third, channel), (-2, -1))
    return numbers.reshape(-1, *numbers.shape[-2:]).tolist()
