"""The second stage: Wiener passes with several sizes of block, each the pilot of the next."""

from collections.abc import Sequence

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.cosines import cosine_basis
from gambid_cli.core.window import GRID, Window
from gambid_cli.methods import radiometry
from gambid_cli.methods.base import Band
from gambid_cli.methods.gambid.parameters import common_traits, passes
from gambid_cli.methods.gambid.pointwise import mix_channels, soften, stabilise, unstabilise_near
from gambid_cli.methods.gambid.wiener import wiener_pass
from gambid_cli.methods.planes import Frame, mirror_around, planes
from gambid_cli.methods.shell import LAST_MARGIN, Channel, Work


class Refinement:
    """A `Stage` that follows the Monte Carlo stage, spoils its estimate, and must be the last."""

    def __init__(self, bands: Sequence[Band], strength: float) -> None:
        traits = common_traits(bands)
        self.channels, self.passes = list(map(Channel, bands)), passes(traits, strength)
        self.margins = [LAST_MARGIN]
        """How far beyond the tile each result is needed: the first stage's, then each pass's."""
        for _, rule in reversed(self.passes):
            self.margins.insert(0, -(-self.margins[0] // rule.stride) * rule.stride + rule.size - rule.stride)
        self.reach = self.margins[0] - LAST_MARGIN

    def run(self, work: Work, margin: int) -> None:
        frame, values, mean, spread, precision = work.frame, work.values, work.estimate, work.spread, work.precision
        assert spread is not None and margin == LAST_MARGIN
        softened, result, spare = (planes(len(values), *frame.shape) for _ in range(3))
        mix_first, mix, unmix = (_Mixer(len(values), frame, back) for back in (False, False, True))
        known = frame.around(self.margins[0]).grown(GRID)
        for channel, plane in zip(self.channels, mean, strict=True):
            stabilise(plane, channel.curve, known)
        pilots, box = mean, known
        first = latest = mix_first(mean, known)
        for (softening, rule), needed in zip(self.passes, self.margins[1:], strict=True):
            if latest is not first:
                pilots = unmix(latest, box.grown(GRID))
            box = frame.around(needed)
            for channel, plane, pilot, out in zip(self.channels, values, pilots, softened, strict=True):
                soften(plane, pilot, precision, channel.curve, channel.terms, softening, box.grown(rule.size), out)
            mixed = mix(softened, box.grown(rule.size))
            for noisy, pilot, start, out in zip(mixed, latest, first, result, strict=True):
                wiener_pass(noisy, pilot, start, 2 if latest is first else 3, spread, precision, rule, box, out)
                mirror_around(out, box, GRID)
            latest, result, spare = result, spare, result

        box = box.grown(radiometry.TARGET_REACH + 1)
        refined = unmix(latest, box)
        for channel, plane, noisy, start in zip(self.channels, refined, values, mean, strict=True):
            unstabilise_near(plane, noisy, start, channel.curve, box)
        work.estimate = refined


class _Mixer:
    """The cosine transform across channels, which gathers what they share in the first and leaves the noise alone."""

    def __init__(self, count: int, frame: Frame, back: bool) -> None:
        self._matrix = np.ascontiguousarray(cosine_basis(count).T if back else cosine_basis(count), np.float32)
        self._out = planes(count, *frame.shape) if count > 1 else None

    def __call__(self, channels: Pixels, box: Window) -> Pixels:
        if self._out is None:
            return channels
        mix_channels(channels, self._matrix, box, self._out)
        return self._out
