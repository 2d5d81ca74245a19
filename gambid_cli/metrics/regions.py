"""The places where a result is measured when there is no clean image, and their scores.

Every `Reader` here gives intensities, with NaN for nodata and beyond the scene.
"""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.halo import Reader
from gambid_cli.core.window import Window
from gambid_cli.errors import InputError
from gambid_cli.metrics.moments import Moments, decibels, quotient

Point = tuple[int, int]

EDGE_RADIUS = 2
TARGET_RADIUS, BACKGROUND_RADIUS = 2, 7
_STRIP_PIXELS = 1 << 22


@dataclass(frozen=True)
class Regions:
    """None is still to be chosen; an empty tuple means that there are none."""

    flat: Window | tuple[()] | None = None
    edges: tuple[Point, ...] | None = None
    contrast: tuple[Window, ...] | None = None
    """Two flat areas of different brightness."""
    targets: tuple[Point, ...] | None = None

    def as_settings(self) -> dict[str, Any]:
        """In the form of a regions file."""
        return {name: np.array(places or (), int).tolist() for name, places in asdict(self).items()}

    def check(self, shape: tuple[int, int], read: Reader) -> None:
        for name, places in asdict(self).items():
            for place in [places] if name == "flat" and places else places or ():
                window = Window(*(*place, 1, 1)[:4])
                if not window.fits(shape):
                    raise InputError(
                        f"the region {name}: {list(place)} lies outside the image of {shape[0]} rows and {shape[1]} "
                        "columns; rows come first, and count from 0"
                    )
                if not _moments(read, window).count:
                    raise InputError(f"the region {name}: {list(place)} holds only nodata; move it")


def region_scores(read: Reader, regions: Regions) -> dict[str, float]:
    """Of one image. A score is NaN where its regions are missing."""
    flat = _moments(read, regions.flat) if regions.flat else None
    level, variance = (flat.mean, flat.variance) if flat else (math.nan, math.nan)
    edges = [_around(read, point, EDGE_RADIUS) for point in regions.edges or ()]
    targets = [_around(read, point, BACKGROUND_RADIUS) for point in regions.targets or ()]
    edge_deviation = _mean(math.sqrt(Moments.of(patch, patch).variance) for patch in edges)
    return {
        "flat_mean": level,
        "enl": quotient(level**2, variance),
        "cnr": quotient(edge_deviation, math.sqrt(variance)),
        "cnr_two_region": _two_region_cnr(read, *regions.contrast) if regions.contrast else math.nan,
        "target_contrast_db": _mean(_peak_over_ring(patch, 0, 1) for patch in targets),
        "target_background_db": _mean(_peak_over_ring(patch, TARGET_RADIUS, BACKGROUND_RADIUS) for patch in targets),
    }


def compared(after: dict[str, float], before: dict[str, float]) -> dict[str, float]:
    """A result's region scores beside the noisy image's."""
    scores: dict[str, float] = {}
    for name in ("flat_mean", "enl", "cnr", "cnr_two_region"):
        scores |= {name: after[name], f"{name}_noisy": before[name]}
    for name in ("target_contrast", "target_background"):
        level = after[f"{name}_db"]
        scores |= {f"{name}_db": level, f"{name}_change_db": level - before[f"{name}_db"]}
    return scores | {"flat_bias_db": decibels(after["flat_mean"], before["flat_mean"])}


def _moments(read: Reader, box: Window) -> Moments:
    strips = map(read, box.tiles(max(1, _STRIP_PIXELS // box.width), box.width))
    return reduce(add, (Moments.of(strip, strip) for strip in strips))


def _around(read: Reader, point: Point, radius: int) -> Pixels:
    return read(Window(*point, 1, 1).grown(radius))


def _mean(values: Iterable[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    return quotient(sum(known), len(known))


def _two_region_cnr(read: Reader, *boxes: Window) -> float:
    first, second = (_moments(read, box) for box in boxes)
    return quotient(abs(first.mean - second.mean), math.sqrt(first.variance + second.variance))


def _peak_over_ring(patch: Pixels, inner: int, outer: int) -> float:
    """The centre against the mean of the pixels more than `inner` and at most `outer` steps from it, in dB."""
    steps = np.abs(np.indices(patch.shape) - BACKGROUND_RADIUS).max(axis=0)
    ring = patch[(inner < steps) & (steps <= outer)]
    return decibels(patch[BACKGROUND_RADIUS, BACKGROUND_RADIUS], Moments.of(ring, ring).mean)
