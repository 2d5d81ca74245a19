"""The first stage: each pixel becomes a weighted mean of neighbours that are drawn at random."""

from collections.abc import Sequence

from gambid_cli.core.window import GRID
from gambid_cli.methods.base import Band
from gambid_cli.methods.gambid import parameters
from gambid_cli.methods.gambid.pointwise import make_guide
from gambid_cli.methods.gambid.sampling import draw_offsets
from gambid_cli.methods.gambid.weighting import patch_taps, reach_of, weighted_mean
from gambid_cli.methods.planes import mirror_around, planes, scratch
from gambid_cli.methods.shell import Channel, Work

GUIDE_SAMPLES, ESTIMATE_SAMPLES = 20, 100
"""The network needs only a rough guide. Otherwise the Monte Carlo estimate must be good in itself."""


class MonteCarlo:
    """A `Stage` that also sets `Work.spread`. The channels share their weights."""

    def __init__(self, bands: Sequence[Band], samples: int, patch: int, window: int, seed: int) -> None:
        traits = parameters.common_traits(bands)
        offsets = draw_offsets(samples, window, seed, parameters.SAMPLE_DEVIATION * window)
        self._curves = [Channel(band).curve for band in bands]
        self._blur, self._taps = parameters.guide_blur(traits), patch_taps(patch)
        self._weighting = parameters.weighting(traits, offsets, len(bands))
        self.reach = reach_of(self._taps, window) + 2

    def run(self, work: Work, margin: int) -> None:
        values, shape, box = work.values, work.frame.shape, work.frame.around(margin)
        mean, spread = planes(len(values), *shape), planes(*shape)
        with scratch():
            guides = planes(len(values), *shape)
            for curve, plane, guide in zip(self._curves, values, guides, strict=True):
                make_guide(plane, self._blur, curve, box.grown(self.reach - 1), guide)
            weighted_mean(guides[None], values[None], 0, work.precision, self._weighting, self._taps, box, mean, spread)
        for plane in (*mean, spread):
            mirror_around(plane, box, GRID)
        work.estimate, work.spread = mean, spread


class Smoothing:
    """A `Stage` that samples the estimate itself, as if it still held that `share` of the noise's variance.

    The network sees through a noise that is stronger than the image's, so this is how a strength above 1 takes effect.
    """

    def __init__(self, bands: Sequence[Band], share: float, patch: int, window: int, seed: int) -> None:
        self._sampling, self._share = MonteCarlo(bands, ESTIMATE_SAMPLES, patch, window, seed), share
        self.reach = self._sampling.reach

    def run(self, work: Work, margin: int) -> None:
        precision = planes(*work.frame.shape)
        precision.fill(1 / self._share)
        for plane in work.estimate:
            mirror_around(plane, work.frame.around(margin + self.reach), self.reach)
        again = Work(work.frame, work.estimate, precision, work.estimate)
        self._sampling.run(again, margin)
        work.estimate = again.estimate
