"""One tile's way through a method, for files and arrays alike."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gambid_cli.arrays import Pixels
from gambid_cli.batch.tiles import Shape, Tile, interior, with_halo
from gambid_cli.methods.base import TileFilter
from gambid_cli.noise.model import Noise


@dataclass(frozen=True)
class Balance:
    """Sums over the valid pixels."""

    valid: int = 0
    before: float = 0.0
    after: float = 0.0

    def __add__(self, other: "Balance") -> "Balance":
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
class Planes:
    """Images of one shape that go through a method together. Most often there is only one."""

    read: Callable[[Tile], Pixels]
    """Gives (image, row, column)."""
    shape: Shape
    noises: Sequence[Noise]
    method: TileFilter
    axes: tuple[int, ...] = ()
    """How the method wants the images laid out, such as (dates, channels)."""
    wanted: Sequence[int] = (0,)
    """The images for which the method gives a result."""

    def filter(self, tile: Tile) -> list[Filtered]:
        padded = with_halo(self.read, tile, self.method.halo, self.shape)
        befores = [interior(padded[index], self.method.halo) for index in self.wanted]
        totals = list(map(_total, befores))
        # The sum shows for free whether there is any nodata, which most tiles lack.
        holes = [np.isnan(before) if math.isnan(total) else None for before, total in zip(befores, totals, strict=True)]
        if all(each is not None and each.all() for each in holes):
            return [Filtered(before, before.copy(), Balance()) for before in befores]

        working = padded
        if any(noise.is_magnitude for noise in self.noises):
            working = np.stack([noise.to_working(image) for noise, image in zip(self.noises, padded, strict=True)])
        results = self.method.run(working.reshape(*self.axes, *padded.shape[1:]), tile.origin)
        results = results.copy() if np.may_share_memory(results, padded) else results
        afters = zip(self.wanted, results.reshape(-1, tile.height, tile.width), strict=True)
        return list(map(_accounted, befores, (self.noises[i].from_working(a) for i, a in afters), totals, holes))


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
