"""Noise left, structure removed and level moved, block by block, with no clean image.

Take one band of frequencies in one block as a vector. The noisy image is scene plus noise, and those two are at right
angles, so the scene lies on the circle whose diameter is the noisy vector. The size of the noise narrows that to an
arc. The result's distance from the arc is the least error that it can have: the part along the noise is noise left,
and the part against the scene is structure removed.

Bands are judged apart because a small blur passes coarse noise whole, which a single sum would take for scene.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.cosines import cosine_basis
from gambid_cli.core.window import GRID
from gambid_cli.metrics.moments import quotient

BLOCK = GRID
FAULTS = ("noise_left", "structure_removed", "level_moved")
MARKED = 0.6
"""In deviations of the noise: a block with such a fault counts towards its area. Chance seldom reaches it."""

_BASIS = cosine_basis(BLOCK).astype(np.float32)
_FREQUENCIES = np.hypot(*np.indices((BLOCK, BLOCK))).ravel() / BLOCK
_BANDS = (np.digitize(_FREQUENCIES, (0.01, 0.15, 0.3, 0.5, 0.75))[:, None] == np.arange(1, 6)).astype(np.float32)
_CHANCE_BELOW, _CHANCE_ABOVE, _CHANCE_IN_LEVEL = 0.3, 1.2, 2.0
"""How many deviations of chance a block is allowed. More would hide real faults, and less would invent some."""
_FINE_SHARES = 0.6, 0.97
"""Of the noise's power, counted from coarse to fine. The rest is too weak to outweigh any texture."""
_LOCAL_DOUBT = 1.5
"""A block's own fine grain overrules the law only beyond this factor in power: texture and chance move it too."""
_PLAIN = 1.1
"""A block is featureless if its whole power is within this factor of what its fine grain implies."""
_SMEARED = 1.5
"""A block is smeared if it is smoother than it was, and has changed by this many times the noise's power."""
_LEAST_VALID = 0.75
_LEAST_NOISE = 0.25
"""Of the law's power: saturated or masked blocks have none, and any change there would be an endless fault."""

Sums = NDArray[np.float64]


@dataclass(frozen=True)
class EvenNoise:
    """A noisy image's law, as the curve along which its noise has a variance of 1 at every brightness."""

    to_working: Callable[[Pixels], Pixels]
    stabilise: Callable[[Pixels], Pixels]
    """Of working values."""
    unbiased: Callable[[Pixels], Pixels]
    """The working value of the clean signal that has this working mean. It is lower only for magnitudes."""
    correlation: tuple[float, float]
    """After `stabilise`, in adjacent rows and in adjacent columns."""
    is_positive: bool = False
    """Whether the law has no zeros. Those that rounding made are left out, since their logarithm swamps a block."""

    @cached_property
    def spectrum(self) -> Pixels:
        """The share of the noise's power in each cosine of a block."""
        lags = np.subtract(*np.indices((BLOCK, BLOCK)))
        down, across = (np.diag(_BASIS @ max(value, 0) ** lags**2 @ _BASIS.T) for value in self.correlation)
        return np.maximum(np.outer(down, across).ravel() / BLOCK**2, 1e-9).astype(np.float32)

    @property
    def chance_in_level(self) -> float:
        return _CHANCE_IN_LEVEL * float(self.spectrum[0]) ** 0.5


def fault_sums(result: Pixels, noisy: Pixels, noise: EvenNoise) -> tuple[dict[str, Sums], Pixels]:
    """Of a tile that starts on a multiple of `BLOCK`: sums that add up over tiles, and a map.

    The map has the size of each of `FAULTS` in each block, in deviations of its noise, and NaN for nodata.
    """
    after, before = (_blocks(noise.to_working(tile)) for tile in (result, noisy))
    valid = np.isfinite(after) & np.isfinite(before) & ((before > 0) | (not noise.is_positive))
    judged = valid.mean(-1) >= _LEAST_VALID
    after, before, valid = after[judged], before[judged], valid[judged]

    cosines = [_cosines(noise.stabilise(each), valid) for each in (after, before)]
    left, removed, power = _errors(cosines[0], cosines[1], valid, noise)
    shift = _shift(_means(after, valid), _means(before, valid), noise)
    moved = np.maximum(np.abs(shift) - noise.chance_in_level, 0) ** 2
    errors = np.stack([left, removed, moved])

    sizes = np.full((len(FAULTS), *judged.shape), np.nan, np.float32)
    sizes[:, judged] = np.sqrt(errors / np.maximum(power, _LEAST_NOISE))
    return {
        "faults": errors.sum(1),
        "marked": (sizes >= MARKED).sum((1, 2), float),
        "blocks": np.array([len(power), power.sum(), shift.sum()]),
    }, sizes


def fault_scores(sums: dict[str, Any]) -> dict[str, float]:
    count, power, shift = sums["blocks"]
    left, removed, moved = sums["faults"]
    moved = max(moved, quotient(shift**2, count))  # Over the whole scene, a shift shows that is chance in one block.
    scores = {"ratio_error": quotient(left + removed + moved, power) ** 0.5}
    for name, error, marked in zip(FAULTS, (left, removed, moved), sums["marked"], strict=True):
        scores |= {name: quotient(error, power) ** 0.5, f"{name}_area": quotient(marked, count)}
    return scores


def _blocks(tile: Pixels) -> Pixels:
    """As (rows, columns, pixels), with NaN where a block overhangs."""
    rows, columns = (-(-length // BLOCK) for length in tile.shape)
    whole = np.full((rows * BLOCK, columns * BLOCK), np.nan, np.float32)
    whole[: tile.shape[0], : tile.shape[1]] = tile
    return whole.reshape(rows, BLOCK, columns, BLOCK).swapaxes(1, 2).reshape(rows, columns, BLOCK**2)


def _means(blocks: Pixels, valid: NDArray[np.bool_]) -> Pixels:
    return np.asarray(np.where(valid, blocks, 0).sum(-1) / valid.sum(-1), np.float32)


def _cosines(blocks: Pixels, valid: NDArray[np.bool_]) -> Pixels:
    """Their squares add up to each block's variance."""
    centred = np.where(valid, blocks - _means(blocks, valid)[:, None], 0).reshape(-1, BLOCK, BLOCK)
    return (_BASIS / BLOCK @ centred @ _BASIS.T).reshape(blocks.shape)


def _shift(result: Pixels, noisy: Pixels, noise: EvenNoise) -> Sums:
    """Of the blocks' means. A filter may take the noise's bias out of magnitudes, or leave it in."""
    level, lowest, highest = (noise.stabilise(means).astype(float) for means in (result, noise.unbiased(noisy), noisy))
    lowest -= np.minimum(highest - lowest, noise.chance_in_level)  # Or chance alone would add up to a fall.
    return level - np.clip(level, lowest, highest)


def _errors(result: Pixels, noisy: Pixels, valid: NDArray[np.bool_], noise: EvenNoise) -> tuple[Sums, Sums, Sums]:
    """For each block, the power of the noise left, of the structure removed, and of the noise that there was."""
    total, kept, shared = (_by_band(a * b) for a, b in ((noisy, noisy), (result, result), (result, noisy)))
    total += 1e-30
    least, most = (np.minimum(bound, total) for bound in _noise_bounds(noisy, valid, noise))

    length = np.sqrt(total)
    along = shared / length
    across = np.sqrt(np.maximum(kept - along**2, 0))
    power = np.clip(total * (1 - np.cos(np.arctan2(across, along - length / 2))) / 2, least, most)
    grain, scene = np.sqrt(power), np.sqrt(total - power)
    left = (along * grain - across * scene) / length
    lost = scene - (along * scene + across * grain) / length
    # To take out more than the noise is to remove structure, and to add to the scene is to add noise.
    error, noisier = (left**2 + lost**2).sum(1), (np.maximum(left, 0) ** 2 + np.minimum(lost, 0) ** 2).sum(1)
    # So does a bright point that is smeared over its neighbours, but nobody would call that noise.
    is_smeared = ((total + kept - 2 * shared).sum(1) > _SMEARED * most.sum(1)) & (kept < total)[:, -2]
    noisier[is_smeared] = 0
    return noisier, np.maximum(error - noisier, 0), least.sum(1)


def _by_band(products: Pixels) -> Sums:
    return products.astype(float) @ _BANDS


def _noise_bounds(noisy: Pixels, valid: NDArray[np.bool_], noise: EvenNoise) -> tuple[Sums, Sums]:
    """The least and the most power that the noise can have in each band of each block."""
    spectrum, order = noise.spectrum, np.argsort(_FREQUENCIES, kind="stable")
    first, last = np.searchsorted(np.cumsum(spectrum[order]) / spectrum.sum(), _FINE_SHARES)
    fine = order[max(first, 1) : last + 2]
    local = np.pi / 2 * np.mean(np.abs(noisy[:, fine]) / np.sqrt(spectrum[fine]), 1, float) ** 2
    law = valid.mean(1)
    most = np.clip(law, local / _LOCAL_DOUBT, local * _LOCAL_DOUBT)
    # Sharp structure adds fine grain too, but far more that is coarse. It may excuse a filter, but not accuse it.
    least = np.where(np.square(noisy).sum(1) < _PLAIN * local, most, np.minimum(most, law))
    powers = _by_band(spectrum)
    chance = np.sqrt(2 * _by_band(spectrum**2)) / powers
    return np.outer(least, powers * np.exp(-_CHANCE_BELOW * chance)), np.outer(
        most, powers * np.exp(_CHANCE_ABOVE * chance)
    )
