"""The second stage: Wiener passes with several sizes of block, each the pilot of the next, and a polish."""

from collections.abc import Sequence

import numpy as np

from gambid_cli.arrays import Pixels
from gambid_cli.methods import radiometry
from gambid_cli.methods.base import GRID
from gambid_cli.methods.gambid.channels import Channel
from gambid_cli.methods.gambid.pointwise import mix_channels, soften, stabilise, unstabilise_near
from gambid_cli.methods.gambid.polish import REACH as POLISH_REACH
from gambid_cli.methods.gambid.polish import polish
from gambid_cli.methods.gambid.recipe import Grain, cosine_basis, passes, polishing
from gambid_cli.methods.gambid.wiener import wiener_pass
from gambid_cli.methods.planes import Box, Frame, mirror_around, planes


class Refinement:
    def __init__(self, channels: Sequence[Channel], grain: Grain, strength: float) -> None:
        self.channels, self.passes, self.polish = channels, passes(grain, strength), polishing(grain)
        self.margins = [radiometry.REACH + POLISH_REACH]
        """How far beyond the tile each result is needed: the first stage's, then each pass's."""
        for _, rule in reversed(self.passes):
            self.margins.insert(0, -(-self.margins[0] // rule.stride) * rule.stride + rule.size - rule.stride)

    def refined(self, values: Pixels, mean: Pixels, spread: Pixels, precision: Pixels, frame: Frame) -> Pixels:
        """Planes are (channel, row, column). The first stage's `mean` is spoiled."""
        softened, result, spare = (planes(name, len(values), *frame.shape) for name in ("softened", "result", "spare"))
        known = frame.around(self.margins[0]).padded(GRID)
        for channel, plane in zip(self.channels, mean, strict=True):
            stabilise(plane, channel.curve, known)
        pilots, box = mean, known
        first = latest = _mixed(mean, "mixed first", frame, known)
        for (softening, rule), margin in zip(self.passes, self.margins[1:], strict=True):
            if latest is not first:
                pilots = _mixed(latest, "unmixed", frame, box.padded(GRID), back=True)
            box = frame.around(margin)
            for channel, plane, pilot, out in zip(self.channels, values, pilots, softened, strict=True):
                soften(plane, pilot, precision, channel.curve, channel.law, softening, box.padded(rule.size), out)
            mixed = _mixed(softened, "mixed", frame, box.padded(rule.size))
            for noisy, pilot, start, out in zip(mixed, latest, first, result, strict=True):
                wiener_pass(noisy, pilot, start, 2 if latest is first else 3, spread, precision, rule, box, out)
                mirror_around(out, box, GRID)
            earlier, latest, result, spare = latest, result, spare, result

        box, polished = frame.around(radiometry.REACH), planes("polished", len(values), *frame.shape)
        for noisy, start, pilot, plane, out in zip(mixed, first, earlier, latest, polished, strict=True):
            polish((noisy, start, pilot), plane, spread, precision, self.polish, box, out)
            mirror_around(out, box, radiometry.TARGET_REACH + 1)
        box = box.padded(radiometry.TARGET_REACH + 1)
        polished = _mixed(polished, "unmixed", frame, box, back=True)
        for channel, plane, noisy, start in zip(self.channels, polished, values, mean, strict=True):
            unstabilise_near(plane, noisy, start, channel.curve, box)
        return polished


def _mixed(channels: Pixels, name: str, frame: Frame, box: Box, back: bool = False) -> Pixels:
    """The cosine transform across channels, which gathers what they share in the first and leaves the noise alone."""
    if len(channels) == 1:
        return channels
    basis, out = cosine_basis(len(channels)), planes(name, len(channels), *frame.shape)
    mix_channels(channels, np.ascontiguousarray(basis.T if back else basis, np.float32), box, out)
    return out
