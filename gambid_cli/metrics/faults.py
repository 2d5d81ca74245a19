"""Noise left, structure removed and level moved, block by block, with no clean image.

Take one band of frequencies in one block as a vector. The noisy image is scene plus noise, and those two are at right
angles, so the scene lies on the circle whose diameter is the noisy vector. The size of the noise narrows that to an
arc. The result's distance from the arc is the least error that it can have: the part along the noise is noise left,
and the part against the scene is structure removed.

Bands are judged apart because a small blur passes coarse noise whole, which a single sum would take for scene.
"""

from typing import Any

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.metrics.block_noise import BlockNoise, Blocks, Powers, by_band, means, split
from gambid_cli.metrics.moments import quotient

FAULTS = ("noise_left", "structure_removed", "level_moved")
MARKED = 0.6
"""In deviations of the noise: a block with such a fault counts towards its area. Chance seldom reaches it."""

_SMEARED = 1.5
"""A block is smeared if it has lost its fine grain, and has changed by this many times the noise's power."""
_LEAST_NOISE = 0.25
"""Of the law's power: saturated or masked blocks have none, and any change there would be an endless fault."""


def fault_sums(result: Pixels, noisy: Pixels, noise: BlockNoise) -> tuple[dict[str, Powers], Pixels]:
    """Of a tile that starts on a block's corner: sums that add up over tiles, and a map.

    The map has the size of each of `FAULTS` in each block, in deviations of its noise, and NaN for nodata.
    """
    after, before = (split(noise.to_working(tile)) for tile in (result, noisy))
    valid, judged = noise.validity(before, np.isfinite(after))
    after, before, valid = after[judged], before[judged], valid[judged]

    left, removed, power = _errors(noise.transformed(after, valid), noise.transformed(before, valid), noise)
    shift = _shift(means(after, valid), means(before, valid), noise)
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


def _shift(result: Pixels, noisy: Pixels, noise: BlockNoise) -> Powers:
    """Of the blocks' means. A filter may take the noise's bias out of magnitudes, or leave it in."""
    level, lowest, highest = (noise.stabilise(each).astype(float) for each in (result, noise.unbiased(noisy), noisy))
    lowest -= np.minimum(highest - lowest, noise.chance_in_level)  # Or chance alone would add up to a fall.
    return level - np.clip(level, lowest, highest)


def _errors(result: Blocks, noisy: Blocks, noise: BlockNoise) -> tuple[Powers, Powers, Powers]:
    """For each block, the power of the noise left, of the structure removed, and of the noise that there was."""
    pairs = (noisy, noisy), (result, result), (result, noisy)
    total, kept, shared = (by_band(a.cosines * b.cosines) for a, b in pairs)
    total += 1e-30
    least, most = (np.minimum(bound, total) for bound in noise.bounds(noisy))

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
    is_smeared = ((total + kept - 2 * shared).sum(1) > _SMEARED * most.sum(1)) & (shared < total / 2)[:, -2]
    noisier[is_smeared] = 0
    return noisier, np.maximum(error - noisier, 0), least.sum(1)
