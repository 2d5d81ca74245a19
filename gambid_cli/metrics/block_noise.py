"""How much noise each block of a noisy image holds, in each band of frequencies.

Three things are asked in turn: the law that was measured, the grain of all the ground of that brightness, and the
block's own grain. So a result is not judged by the mistakes of the law that a filter was given.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.cosines import cosine_basis
from gambid_cli.core.window import GRID

BLOCK = GRID
Mask = NDArray[np.bool_]
Powers = NDArray[np.float64]

_BASIS = cosine_basis(BLOCK).astype(np.float32)
_FREQUENCIES = np.hypot(*np.indices((BLOCK, BLOCK))).ravel() / BLOCK
_BANDS = (np.digitize(_FREQUENCIES, (0.01, 0.15, 0.3, 0.5, 0.75))[:, None] == np.arange(1, 6)).astype(float)
_LEAST_VALID = 0.75
_CHANCE_BELOW, _CHANCE_ABOVE, _CHANCE_IN_LEVEL = 0.3, 1.2, 2.0
"""How many deviations of chance a block is allowed. More would hide real faults, and less would invent some."""
_FINE_SHARES = 0.6, 0.97
"""Of the noise's power, counted from coarse to fine. The rest is too weak to outweigh any texture."""
_GROUP, _MOST_GROUPS, _UNTEXTURED = 24, 40, 0.3
"""Blocks of like brightness are taken at least this many together, and this quantile of their grain is noise."""
_GROUP_DOUBT, _LOCAL_DOUBT = 1.15, 1.5
"""Grain overrules what was expected only beyond these factors in power: texture and chance move it too."""
_PLAIN_TO_ACCUSE, _PLAIN_TO_EXCUSE = 1.1, 1.5
"""A block is featureless if its whole power is within such a factor of what its fine grain implies."""


class Blocks(NamedTuple):
    """Stabilised blocks, one to a row."""

    cosines: Pixels
    """Their squares add up to the block's variance."""
    level: Pixels
    valid_share: Powers


def split(tile: Pixels) -> Pixels:
    """As (rows, columns, pixels), with NaN where a block overhangs."""
    rows, columns = (-(-length // BLOCK) for length in tile.shape)
    whole = np.full((rows * BLOCK, columns * BLOCK), np.nan, np.float32)
    whole[: tile.shape[0], : tile.shape[1]] = tile
    return whole.reshape(rows, BLOCK, columns, BLOCK).swapaxes(1, 2).reshape(rows, columns, BLOCK**2)


def means(blocks: Pixels, valid: Mask) -> Pixels:
    sums: Pixels = np.where(valid, blocks, 0).sum(-1)
    return np.divide(sums, valid.sum(-1), dtype=sums.dtype)


def by_band(products: Pixels) -> Powers:
    return products.astype(float) @ _BANDS


@dataclass(frozen=True)
class BlockNoise:
    to_working: Callable[[Pixels], Pixels]
    stabilise: Callable[[Pixels], Pixels]
    """Of working values: the curve along which the law's noise has a variance of 1 at every brightness."""
    unbiased: Callable[[Pixels], Pixels]
    """The working value of the clean signal that has this working mean. It is lower only for magnitudes."""
    correlation: tuple[float, float]
    """After `stabilise`, in adjacent rows and in adjacent columns."""
    is_positive: bool = False
    """Whether the law has no zeros. Those that rounding made are left out, since their logarithm swamps a block."""
    levels: tuple[float, ...] = (0.0,)
    factors: tuple[float, ...] = (1.0,)
    """The noise's power at those stabilised `levels`, over the law's."""

    def fitted_to(self, parts: Iterable[Pixels]) -> BlockNoise:
        """With the factors that these parts of the noisy image show."""
        level, grain = np.concatenate([self._level_and_grain(part) for part in parts], axis=1)
        order = np.argsort(level, kind="stable")
        if (count := min(len(order) // _GROUP, _MOST_GROUPS)) < 2:
            return self
        groups = np.array_split(order, count)
        # Against the usual grain and not the law's, so that an error in the shape of the spectrum cancels.
        found = np.array([np.quantile(grain[group], _UNTEXTURED) for group in groups])
        factors = _believed(1.0, found / np.median(found), _GROUP_DOUBT)
        levels = tuple(float(np.median(level[group])) for group in groups)
        return replace(self, levels=levels, factors=tuple(factors))

    def validity(self, noisy: Pixels, is_known: Mask | bool = True) -> tuple[Mask, Mask]:
        """Which pixels of these blocks count, and which blocks have enough of them."""
        valid = np.isfinite(noisy) & is_known & ((noisy > 0) | (not self.is_positive))
        return valid, valid.mean(-1) >= _LEAST_VALID

    def transformed(self, working: Pixels, valid: Mask) -> Blocks:
        even = self.stabilise(working)
        level = means(even, valid)
        centred = np.where(valid, even - level[:, None], 0).reshape(-1, BLOCK, BLOCK)
        cosines: np.ndarray = _BASIS / BLOCK @ centred @ _BASIS.T
        return Blocks(cosines.reshape(len(even), BLOCK**2), level, valid.mean(-1))

    def bounds(self, noisy: Blocks) -> tuple[Powers, Powers]:
        """The least and the most power that the noise can have in each band of each block."""
        expected = noisy.valid_share * np.interp(noisy.level, self.levels, self.factors)
        grain = self._grain(noisy)
        likely, whole = _believed(expected, grain, _LOCAL_DOUBT), np.square(noisy.cosines).sum(1)
        # Sharp structure adds fine grain too, but far more that is coarse. Grain counts most where there is none.
        least = np.where(whole < _PLAIN_TO_ACCUSE * grain, likely, np.minimum(likely, expected))
        most = np.where((whole < _PLAIN_TO_EXCUSE * grain) & (likely > expected), grain, likely)
        powers = by_band(self._spectrum)
        chance = np.sqrt(2 * by_band(self._spectrum**2)) / powers
        below, above = powers * np.exp(-_CHANCE_BELOW * chance), powers * np.exp(_CHANCE_ABOVE * chance)
        return np.outer(least, below), np.outer(most, above)

    @property
    def chance_in_level(self) -> float:
        return _CHANCE_IN_LEVEL * float(self._spectrum[0]) ** 0.5

    @cached_property
    def _spectrum(self) -> Pixels:
        """The share of the noise's power in each cosine of a block."""
        lags = np.subtract(*np.indices((BLOCK, BLOCK)))
        down, across = (np.diag(_BASIS @ max(value, 0) ** lags**2 @ _BASIS.T) for value in self.correlation)
        return np.maximum(np.outer(down, across).ravel() / BLOCK**2, 1e-9).astype(np.float32)

    def _level_and_grain(self, part: Pixels) -> Powers:
        """Of each block that has any grain."""
        working = split(self.to_working(part))
        valid, judged = self.validity(working)
        blocks = self.transformed(working[judged], valid[judged])
        grain = self._grain(blocks) / blocks.valid_share
        return np.stack([blocks.level, grain])[:, grain > 0]

    def _grain(self, noisy: Blocks) -> Powers:
        """The power of the noise in each block, if its fine cosines hold nothing else."""
        spectrum, order = self._spectrum, np.argsort(_FREQUENCIES, kind="stable")
        first, last = np.searchsorted(np.cumsum(spectrum[order]) / spectrum.sum(), _FINE_SHARES)
        fine = order[max(first, 1) : last + 2]
        # One quotient of sums: interpolation can empty some of these cosines, and they must not outvote the rest.
        return np.square(noisy.cosines[:, fine]).sum(1, float) / spectrum[fine].sum()


def _believed(expected: Powers | float, found: Powers, doubt: float) -> Powers:
    return np.clip(expected, found / doubt, found * doubt)
