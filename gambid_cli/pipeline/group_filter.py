"""One tile's way through a method: a pure function of the tile and its halo."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.halo import interior
from gambid_cli.core.image import Image
from gambid_cli.core.window import Window
from gambid_cli.methods.base import Band, TileFilter
from gambid_cli.methods.table import METHODS
from gambid_cli.noise.model import Noise
from gambid_cli.pipeline.detector import hold_under
from gambid_cli.pipeline.groups import Group
from gambid_cli.pipeline.layer_plan import LayerPlan
from gambid_cli.pipeline.plan import Plan
from gambid_cli.pipeline.sampling import read_sample


@dataclass(frozen=True)
class Balance:
    """Sums over the valid pixels."""

    valid: int = 0
    before: float = 0.0
    after: float = 0.0

    def __add__(self, other: Balance) -> Balance:
        return Balance(self.valid + other.valid, self.before + other.before, self.after + other.after)

    def shift_db(self, exponent: int = 1) -> float | None:
        """How far the mean has moved. Amplitudes take an exponent of 2."""
        return 10 * exponent * math.log10(self.after / self.before) if min(self.before, self.after) > 0 else None


class Filtered(NamedTuple):
    before: Pixels
    after: Pixels
    """Has NaN where `before` has, and is the caller's to change."""
    balance: Balance


@dataclass(frozen=True)
class GroupFilter:
    """A method made ready for a group's layers. Most often there is only one."""

    method: TileFilter
    noises: Sequence[Noise]
    ceilings: Sequence[float | None]
    axes: tuple[int, ...] = ()
    """How the method wants the layers laid out, such as (dates, channels)."""
    wanted: Sequence[int] = (0,)
    """The layers for which the method gives a result."""

    @classmethod
    def of(cls, plan: Plan, group: Group, images: Sequence[Image] = ()) -> GroupFilter:
        """It reads the `images` only for a sample that the method uses and the plan has not kept."""
        method, channels = METHODS[plan.method], len(group.dates[0])
        dates = [[_band(layer, images, method.uses_sample) for layer in date] for date in group.dates]
        bands = dates[0]
        noises = [layer.noise for layer in group.layers if layer.noise]
        ceilings = [None if group.kind == "matrix" else layer.ceiling for layer in group.layers]
        if group.kind == "alone":
            return cls(method.prepare(bands[0], plan.tuning), noises, ceilings)
        if group.kind not in ("dates", "slices"):
            prepared = method.prepare_together(group.kind, plan.tuning, bands)
            return cls(prepared, noises, ceilings, (channels,), range(channels))
        prepared = method.prepare_together(group.kind, plan.tuning, dates, group.neighbours)
        wanted = [date * channels + channel for date in group.neighbours for channel in range(channels)]
        return cls(prepared, noises, ceilings, (len(group.dates), channels), wanted)

    @property
    def halo(self) -> int:
        return self.method.halo

    def run(self, padded: Pixels, tile: Window) -> list[Filtered]:
        """`padded` holds the linear values of the tile and its halo, as (layer, row, column)."""
        befores = [interior(padded[index], self.halo) for index in self.wanted]
        totals = list(map(_total, befores))
        # The sum shows for free whether there is any nodata, which most tiles lack.
        holes = [np.isnan(before) if math.isnan(total) else None for before, total in zip(befores, totals, strict=True)]
        if all(each is not None and each.all() for each in holes):
            return [Filtered(before, before.copy(), Balance()) for before in befores]

        working = padded
        if any(noise.is_magnitude or noise.origin for noise in self.noises):
            working = np.stack([noise.to_working(image) for noise, image in zip(self.noises, padded, strict=True)])
        results = self.method.run(working.reshape(*self.axes, *padded.shape[1:]), tile.origin)
        results = results.copy() if np.may_share_memory(results, padded) else results
        afters = (
            hold_under(self.ceilings[index], self.noises[index].from_working(result), padded[index], self.halo)
            for index, result in zip(self.wanted, results.reshape(-1, *tile.shape), strict=True)
        )
        return list(map(_accounted, befores, afters, totals, holes, strict=True))


def with_samples(plan: Plan, group: Group, images: Sequence[Image]) -> Group:
    """The group with all that making it ready needs, for a process that has not got the images."""
    if not METHODS[plan.method].uses_sample:
        return group
    return replace(
        group, dates=[[replace(each, sample=_sample(each, images)) for each in date] for date in group.dates]
    )


def _sample(layer: LayerPlan, images: Sequence[Image]) -> Pixels:
    if layer.sample is not None:
        return layer.sample
    image = images[layer.image]
    return np.stack([layer.read(image, window) for window in read_sample(image, layer.layer)[0]])


def _band(layer: LayerPlan, images: Sequence[Image], uses_sample: bool) -> Band:
    assert layer.noise is not None
    sample = _sample(layer, images) if uses_sample else np.empty((0, 0, 0), np.float32)
    working = layer.noise.to_working(sample)
    return Band(layer.noise.working_variance, working, layer.working_level, layer.canvas_shape, layer.darkest)


def _accounted(before: Pixels, after: Pixels, total: float, holes: np.ndarray | None) -> Filtered:
    if holes is None:
        return Filtered(before, after, Balance(before.size, total, _total(after)))
    np.copyto(after, 0, where=holes)
    balance = Balance(before.size - int(np.count_nonzero(holes)), _total(np.where(holes, 0, before)), _total(after))
    np.copyto(after, np.nan, where=holes)
    return Filtered(before, after, balance)


def _total(pixels: Pixels) -> float:
    """Rows are summed in float32, which is several times faster and good to a part in a million."""
    with np.errstate(over="ignore", invalid="ignore"):
        return float(np.einsum("...i->...", pixels).sum(dtype=np.float64))
