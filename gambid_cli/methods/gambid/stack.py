"""Sampling along a third axis: the dates of a stack, or the slices of a volume.

Each date first takes the weighted mean of the same pixel on other dates, which leaves less noise wherever the
ground is unchanged, and the date's own values wherever it is not. The engine then filters that mean in space,
knowing how much noise each pixel has left, and the date gets its own targets and local power back.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gambid_cli.core.arrays import Pixels, singles
from gambid_cli.core.window import GRID
from gambid_cli.methods.base import Band, TileFilter
from gambid_cli.methods.gambid import parameters
from gambid_cli.methods.gambid.engine import JOINT_BYTES, engine
from gambid_cli.methods.gambid.gaps import alone_where_others_lack
from gambid_cli.methods.gambid.pointwise import make_guide
from gambid_cli.methods.gambid.weighting import Weighting, patch_taps, reach_of, weighted_mean
from gambid_cli.methods.planes import Frame, copy_scaled, frame_of, planes, scratch
from gambid_cli.methods.radiometry import TARGET_REACH
from gambid_cli.methods.shell import DEEP_IN_A_HOLE, LAST_MARGIN

_TAPS = patch_taps(10)
_REACH = reach_of(_TAPS, 1) + 2
# In deviations of the distance between two dates of unchanged ground: where weights start to fall, and how fast.
_ALLOWANCE, _STEEPNESS = 1.0, 1.0
_TYPICAL_SHARE = 0.7  # Of the other dates, how many count on ordinary ground.
# Single-look speckle is partly the same on every date, where the ground stays coherent. Kept, it shows as a ripple.
_LASTING_SPECKLE = 0.05
# At one look, changed ground is smoothed this much less than in a single image, so that its rim keeps its level.
_SPARED_CHANGE = 0.13
_HEAVY_CONTRAST = 0.6  # Under about three looks, the settings for one date blur what many dates have resolved.


def gambid_stack(
    typical: Sequence[Band], dates: int, neighbours: Mapping[int, Sequence[int]], **tuning: Any
) -> TileFilter:
    """For tiles of (date, channel, row, column), with one `typical` band a channel.

    It filters each key of `neighbours`, borrowing from the dates listed there.
    """
    together = _stack(typical, dates, neighbours, tuning)
    if len(typical) == 1:
        return together
    return alone_where_others_lack(
        together, lambda at: _stack([typical[at]], dates, neighbours, tuning), list(neighbours)
    )


def _stack(
    typical: Sequence[Band], dates: int, neighbours: Mapping[int, Sequence[int]], tuning: Mapping[str, Any]
) -> TileFilter:
    traits, strength = parameters.common_traits(typical), tuning["strength"]
    spatial = engine(typical, **tuning)
    channels = spatial.channels
    usual_gain = 1 + _TYPICAL_SHARE * max(map(len, neighbours.values()))
    finer = None
    if traits.contrast > _HEAVY_CONTRAST and usual_gain > 2:
        finer = engine([replace(band, noise=band.noise.times(1 / usual_gain)) for band in typical], **tuning)
    rough = min(traits.skew, 1) ** 4  # 1 at one look, and next to 0 from three on.
    spared = _SPARED_CHANGE * rough * (1 + sum(traits.correlation))
    reach = spatial.reach + _REACH
    halo = channels[0].halo_for(reach)

    def in_space(mean: Pixels, precision: Pixels, frame: Frame) -> Pixels:
        if not finer:
            return spatial.estimate(mean, precision, frame)
        known = (..., *frame.around(LAST_MARGIN).grown(TARGET_REACH).slices)
        with scratch():
            coarse = spatial.estimate(mean, precision, frame)[known].copy()
        share = np.clip((precision[known] * strength - 1) / (usual_gain / 2), 0, 1)
        precision[frame.around(spatial.reach).grown(GRID).slices] /= usual_gain
        estimate = finer.estimate(mean, precision, frame)
        estimate[known] = coarse + share * (estimate[known] - coarse)
        return estimate

    @scratch()
    def run(tile: Pixels, origin: tuple[int, int]) -> Pixels:
        frame = frame_of(tile, halo, origin, typical[0].shape)
        box = frame.around(spatial.reach)
        backgrounds, guides = planes(*tile.shape), planes(*tile.shape)
        noisy, mean = planes(*frame.shape), planes(*tile.shape[1:])
        for date, number in np.ndindex(tile.shape[:2]):
            pixels, background, guide = tile[date, number], backgrounds[date, number], guides[date, number]
            has_holes = channels[number].load(pixels, frame, reach, noisy, background)
            make_guide(background, parameters.guide_blur(traits), channels[number].curve, box.grown(_REACH - 1), guide)
            if has_holes:  # Mirrored ground can stand in for a small hole. The depth of a large one is like nothing.
                whole = np.s_[: frame.shape[0], : frame.shape[1]]
                guide[whole][np.isnan(pixels) & (background[whole] == DEEP_IN_A_HOLE)] = np.nan

        uniform, precision = planes(*frame.shape), planes(*frame.shape)
        uniform.fill(1 / strength)
        results = np.empty((len(neighbours), *tile[0, :, halo:-halo, halo:-halo].shape), np.float32)
        for (date, others), result in zip(neighbours.items(), results, strict=True):
            rule = _across_dates(traits, len(channels), others)
            weighted_mean(guides, backgrounds, date, uniform, rule, _TAPS, box, mean, precision, cautious=True)
            left = np.square(precision[box.slices]) * (1 - _LASTING_SPECKLE * rough) + _LASTING_SPECKLE * rough
            precision[box.slices] = 1 / strength / np.minimum(left, 1 - spared)
            for plane in (*mean, precision):
                channels[0].fill(plane, frame, spatial.reach)
            with scratch():
                estimate = in_space(mean, precision, frame)
                for number, channel in enumerate(channels):
                    copy_scaled(tile[date, number], 1 / channel.level, noisy)
                    result[number] = channel.finish(frame, noisy, backgrounds[date, number], estimate[number])
        return results

    return TileFilter(halo, run, len(channels) * (JOINT_BYTES + 32 + 10 * dates + 4 * len(neighbours)))


def _across_dates(traits: parameters.NoiseTraits, channels: int, others: Sequence[int]) -> Weighting:
    """The date itself weighs 1, and so does any other that differs from it no more than noise explains."""
    variance, correlation = parameters.guide_noise(traits)
    lags = np.arange(-3, 4)
    shared = np.prod([np.sum(max(value, 0) ** (2 * lags**2)) for value in correlation])
    deviation = float(np.sqrt(2 * shared * np.square(_TAPS).sum() ** 2 / (4 * channels)))
    offsets = np.zeros((len(others), 3), np.intp)
    offsets[:, 0] = others
    ones = np.ones(len(others), np.float32)
    steepness = np.float32(_STEEPNESS / (2 * variance * deviation))
    return Weighting(offsets, ones, ones * steepness, *singles(_STEEPNESS * (1 / deviation + _ALLOWANCE), 0, 1))
