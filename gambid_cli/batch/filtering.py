"""One tile's way through a method, for files and arrays alike."""

import math
from collections.abc import Callable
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
class Plane:
    """An image with its method made ready. Leading axes, such as dates and channels, pass through."""

    read: Callable[[Tile], Pixels]
    shape: Shape
    noise: Noise
    method: TileFilter

    def filter(self, tile: Tile) -> Filtered:
        padded = with_halo(self.read, tile, self.method.halo, self.shape)
        before = interior(padded, self.method.halo)
        total = _total(before)
        # The sum shows for free whether there is any nodata, which most tiles lack.
        holes = np.isnan(before) if math.isnan(total) else None
        if holes is not None and holes.all():
            return Filtered(before, before.copy(), Balance())

        after = self.noise.from_working(self.method.run(self.noise.to_working(padded), tile.origin))
        if np.may_share_memory(after, padded):
            after = after.copy()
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
