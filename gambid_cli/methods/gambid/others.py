"""Sampling along a third axis: the weighted mean of the same pixel in other dates, slices or bands."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np

from gambid_cli.core.arrays import Pixels, singles
from gambid_cli.core.jit import kernel
from gambid_cli.core.simd import LANES, is_nan, load, minimum, splat, store, total, where
from gambid_cli.core.window import GRID, Window
from gambid_cli.methods.base import Band
from gambid_cli.methods.gambid import parameters
from gambid_cli.methods.gambid.pointwise import make_guide
from gambid_cli.methods.gambid.weighting import Weighting, patch_taps, reach_of, weighted_mean
from gambid_cli.methods.planes import mirror_around, rows_of, vectors_of
from gambid_cli.methods.shell import Channel, Others

TAPS = patch_taps(10)
REACH = reach_of(TAPS, 1) + 2
_GENTLE_STEEPNESS = 0.2
"""The network allows for seasons and judges small changes itself, so only unlike ground need lose its weight."""
_PLAIN_SHARE, _PLAIN_IMAGES = 0.05, 8.0
"""The weight of the plain mean of the nearest images, which is all that is left where no other image is alike."""


class ThirdAxis:
    """Weights between images of one place. `variances` are their noises', relative to that of the `typical` bands."""

    def __init__(self, typical: Sequence[Band], variances: Sequence[float]) -> None:
        traits = parameters.common_traits(typical)
        self._blur, self._curves = parameters.guide_blur(traits), [Channel(band).curve for band in typical]
        self._variances = np.array(variances)
        self._guide_variance, correlation = parameters.guide_noise(traits)
        lags = np.arange(-3, 4)
        shared = np.prod([np.sum(max(value, 0) ** (2 * lags**2)) for value in correlation])
        self._deviation = float(np.sqrt(2 * shared * np.square(TAPS).sum() ** 2 / (4 * len(typical))))
        """Of the distance between two images of unchanged ground, as a share of its mean."""

    def make_guides(self, values: Pixels, box: Window, out: Pixels) -> None:
        """For one date's channels. If `typical` was one band, they are all taken as like it."""
        for curve, plane, guide in zip(cycle(self._curves), values, out, strict=False):
            make_guide(plane, self._blur, curve, box.grown(REACH - 1), guide)

    def weighting(self, own: int, others: Sequence[int], steepness: float, own_weight: float) -> Weighting:
        """An image weighs one over its variance, and less once it differs by more than noise explains."""
        offsets, variances = np.zeros((len(others), 3), np.intp), self._variances[list(others)]
        offsets[:, 0] = others
        slopes = steepness / ((self._variances[own] + variances) * self._guide_variance * self._deviation)
        allowance = steepness * (1 / self._deviation + 1)
        priors = (1 / variances).astype(np.float32)
        return Weighting(offsets, priors, slopes.astype(np.float32), *singles(allowance, 0, own_weight))

    def mean_of_others(
        self,
        guides: Pixels,
        values: Pixels,
        own: int,
        others: Sequence[int],
        precision: Pixels,
        box: Window,
        out: Others,
    ) -> None:
        """From (image, 1, row, column), without image `own`, so that the two have independent noise."""
        typical_weight = float(np.mean(1 / self._variances[list(others)]))
        rule = self.weighting(own, others, _GENTLE_STEEPNESS, _PLAIN_SHARE * typical_weight)
        spread = out.worth[0]
        # The kernel falls back on an image's own values, so the plain mean of the others takes their place.
        inside = np.s_[own, :, box.row - 2 : box.bottom + 2]
        kept = values[inside].copy()
        _plain_mean(guides, values, own, np.array(sorted(others, key=lambda other: abs(other - own))), box.grown(2))
        weighted_mean(guides, values, own, precision, rule, TAPS, box, out.mean, spread)
        values[inside] = kept
        _spread_to_worth(guides, rule.offsets, self._variances[own] * typical_weight, box, spread)
        for plane in (out.mean[0], spread):
            mirror_around(plane, box, GRID)


@kernel
def _plain_mean(guides: Pixels, values: Pixels, own: int, others: np.ndarray, box: Window) -> None:
    """Over the first few of the others that have data. Where none has, `own` keeps its values."""
    for row in rows_of(box):
        for col in vectors_of(box):
            summed, count = splat(0.0), splat(0.0)
            for other in others:
                taken = where(is_nan(load(guides, other, 0, row, col)), 0.0, minimum(_PLAIN_IMAGES - count, 1.0))
                summed += taken * load(values, other, 0, row, col)
                count += taken
                if total(count) == LANES * _PLAIN_IMAGES:
                    break
            store(values, own, 0, row, col, where(count > 0.0, summed / count, load(values, own, 0, row, col)))


@kernel
def _spread_to_worth(guides: Pixels, offsets: np.ndarray, one_other: float, box: Window, spread: Pixels) -> None:
    for row in rows_of(box):
        for col in vectors_of(box):
            worth = splat(0.0)
            for other in offsets[:, 0]:
                worth = where(is_nan(load(guides, other, 0, row, col)), worth, 1.0)
                if total(worth) == LANES:
                    break
            store(spread, row, col, worth * one_other / (load(spread, row, col) * load(spread, row, col)))
