"""The engine on several bands, the dates of a stack, or the slices of a volume.

The network sees each image beside the weighted mean of its other dates and bands, and takes what the image bears
out. The other refinements filter the weighted mean of all dates, knowing how much noise each pixel has left. Either
way the date has its own noise, and gets its own targets and local power back.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.methods.base import Band, TileFilter
from gambid_cli.methods.gambid import parameters, volume
from gambid_cli.methods.gambid.engine import JOINT_BYTES, engine, fixed_bytes
from gambid_cli.methods.gambid.gaps import alone_where_others_lack
from gambid_cli.methods.gambid.others import REACH, TAPS, ThirdAxis
from gambid_cli.methods.gambid.weighting import weighted_mean
from gambid_cli.methods.planes import Frame, copy_scaled, frame_of, planes, scratch
from gambid_cli.methods.shell import DEEP_IN_A_HOLE, Channel, Others

# Single-look speckle is partly the same on every date, where the ground stays coherent. Kept, it shows as a ripple.
_LASTING_SPECKLE = 0.05
# At one look, changed ground is smoothed this much less than in a single image, so that its rim keeps its level.
_SPARED_CHANGE = 0.13


def gambid_stack(
    dates: Sequence[Sequence[Band]], neighbours: Mapping[int, Sequence[int]], is_volume: bool = False, **tuning: Any
) -> TileFilter:
    """For tiles of (date, channel, row, column). It filters each key of `neighbours`, with the dates listed there."""
    together = _Stack(dates, neighbours, tuning, is_volume).as_filter()
    if len(dates[0]) == 1:
        return together
    return alone_where_others_lack(
        together,
        lambda at: _Stack([[bands[at]] for bands in dates], neighbours, tuning, is_volume).as_filter(),
        list(neighbours),
    )


def gambid_joint(bands: Sequence[Band], **tuning: Any) -> TileFilter:
    """For tiles of (channel, row, column). The channels borrow from each other, and each has its own noise."""
    one_date = gambid_stack([bands], {0: ()}, **tuning)
    return replace(one_date, run=lambda tile, origin: one_date.run(tile[None], origin)[0])


def gambid_volume(
    slices: Sequence[Sequence[Band]], neighbours: Mapping[int, Sequence[int]], **tuning: Any
) -> TileFilter:
    """The same for slices in order, with a last pass in three dimensions."""
    return gambid_stack(slices, neighbours, True, **tuning)


class _Stack:
    def __init__(
        self,
        dates: Sequence[Sequence[Band]],
        neighbours: Mapping[int, Sequence[int]],
        tuning: Mapping[str, Any],
        is_volume: bool,
    ) -> None:
        # Planes of all dates are in the same units: the median of their levels.
        levels = [float(np.median([band.level for band in channel])) for channel in zip(*dates, strict=True)]
        dates = [[replace(band, level=level) for band, level in zip(bands, levels, strict=True)] for bands in dates]
        self._neighbours, self._refine, self._scene = neighbours, tuning["refine"], dates[0][0].shape
        # The network takes each band of each date as an image. Otherwise a date's bands share their weights.
        images = [[band] for bands in dates for band in bands] if self._refine == "network" else dates
        variances = np.array([parameters.common_traits(bands).contrast ** 2 for bands in images])
        typical = int(np.argsort(variances)[len(images) // 2])
        self._variances, self._traits = variances / variances[typical], parameters.common_traits(images[typical])
        self._axis = ThirdAxis(images[typical], self._variances)
        self._channels = [[Channel(band) for band in bands] for bands in dates]
        self._shells = {date: engine(dates[date], **tuning) for date in neighbours}
        self._strength, self._slab_bands = tuning["strength"], dates[0]
        is_suited = all(volume.suits(band, len(neighbours)) for band in dates[0])
        self._has_cubes = is_volume and is_suited and self._refine == "network"
        self._reach = next(iter(self._shells.values())).reach
        self._halo = self._channels[0][0].halo_for(self._reach + REACH)

    def as_filter(self) -> TileFilter:
        each_channel = JOINT_BYTES + 32 + 10 * len(self._channels) + 4 * len(self._neighbours)
        each_channel += volume.BYTES_PER_VOXEL * len(self._neighbours) * self._has_cubes
        return TileFilter(
            self._halo, self._run, len(self._channels[0]) * each_channel, fixed_bytes=fixed_bytes(self._refine)
        )

    @scratch()
    def _run(self, tile: Pixels, origin: tuple[int, int]) -> Pixels:
        frame = frame_of(tile, self._halo, origin, self._scene)
        backgrounds, guides, noisy = planes(*tile.shape), planes(*tile.shape), planes(*frame.shape)
        for channels, pixels, background, guide in zip(self._channels, tile, backgrounds, guides, strict=True):
            has_holes = [
                channel.load(plane, frame, self._reach + REACH, noisy, out)
                for channel, plane, out in zip(channels, pixels, background, strict=True)
            ]
            self._axis.make_guides(background, frame.around(self._reach), guide)
            if any(has_holes):  # Mirrored ground can stand in for a small hole. A large one's depth is like nothing.
                whole = np.s_[:, : frame.shape[0], : frame.shape[1]]
                guide[whole][np.isnan(pixels) & (background[whole] == DEEP_IN_A_HOLE)] = np.nan

        results = np.empty((len(self._neighbours), tile.shape[1], *frame.interior.shape), np.float32)
        slabs = [volume.Slab(band, self._strength, len(results), frame) for band in self._slab_bands if self._has_cubes]
        for index, (date, result) in enumerate(zip(self._neighbours, results, strict=True)):
            with scratch():
                estimate = self._estimate(date, guides, backgrounds, frame)
                for number, slab in enumerate(slabs):
                    slab.take(index, backgrounds[date, number], estimate[number])
                for number, channel in enumerate(self._channels[date]):
                    copy_scaled(tile[date, number], 1 / channel.level, noisy)
                    result[number] = channel.finish(frame, noisy, backgrounds[date, number], estimate[number])
        for number, slab in enumerate(slabs):
            slab.correct(results[:, number])
        return results

    def _estimate(self, date: int, guides: Pixels, values: Pixels, frame: Frame) -> Pixels:
        shell, others, box = self._shells[date], self._neighbours[date], frame.around(self._reach)
        uniform, (mean, worth) = planes(*frame.shape), planes(2, values.shape[1], *frame.shape)
        uniform.fill(1 / shell.strength)
        if self._refine == "network":
            count = values.shape[1]
            guides, images = (each.reshape(-1, 1, *each.shape[2:]) for each in (guides, values))
            for band, out in enumerate(map(Others, mean[:, None], worth[:, None], strict=True)):
                own = date * count + band
                beside = [other * count + band for other in others]
                beside += [image for image in range(date * count, (date + 1) * count) if image != own]
                if not beside:
                    return shell.estimate(values[date], uniform, frame)
                self._axis.mean_of_others(guides, images, own, beside, uniform, box, out)
            return shell.estimate(values[date], uniform, frame, Others(mean, worth))
        if not others:
            return shell.estimate(values[date], uniform, frame)
        rule, precision = self._axis.weighting(date, others, 1.0, 1 / self._variances[date]), worth[0]
        weighted_mean(guides, values, date, uniform, rule, TAPS, box, mean, precision, cautious=True)
        rough = min(self._traits.skew, 1) ** 4  # 1 at one look, and next to 0 from three on.
        left = np.square(precision[box.slices]) * (1 - _LASTING_SPECKLE * rough) + _LASTING_SPECKLE * rough
        spared = _SPARED_CHANGE * rough * (1 + sum(self._traits.correlation))
        precision[box.slices] = 1 / shell.strength / np.minimum(left, 1 - spared)
        for plane in (*mean, precision):
            shell.channels[0].fill(plane, frame, self._reach)
        return shell.estimate(mean, precision, frame)
