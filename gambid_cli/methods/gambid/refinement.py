"""The second stage: Wiener passes with several sizes of block, each the pilot of the next."""

from collections.abc import Sequence

import numpy as np

from gambid_cli.arrays import Pixels
from gambid_cli.methods.base import GRID
from gambid_cli.methods.gambid.channels import LAST_MARGIN, Channel
from gambid_cli.methods.gambid.pointwise import convert, mix_channels, soften
from gambid_cli.methods.gambid.recipe import Softening, cosine_basis
from gambid_cli.methods.gambid.wiener import Pass, wiener_pass
from gambid_cli.methods.planes import Box, Frame, mirror_around, planes
from gambid_cli.methods.radiometry import TARGET_REACH


class Refinement:
    def __init__(self, channels: Sequence[Channel], passes: Sequence[tuple[Softening, Pass]]) -> None:
        self.channels, self.passes = channels, passes
        self.margins = [LAST_MARGIN]
        """How far beyond the tile each result is needed: the first stage's, then each pass's."""
        for _, rule in reversed(passes):
            self.margins.insert(0, -(-self.margins[0] // rule.stride) * rule.stride + rule.size - rule.stride)

    def refined(self, values: Pixels, mean: Pixels, spread: Pixels, precision: Pixels, frame: Frame) -> Pixels:
        """Planes are (channel, row, column). The first stage's `mean` is spoiled."""
        if not self.passes:
            return mean
        softened, result, spare = (planes(name, len(values), *frame.shape) for name in ("softened", "result", "spare"))
        known = frame.around(self.margins[0]).padded(GRID)
        for channel, plane in zip(self.channels, mean, strict=True):
            convert(plane, channel.curve, True, known, plane)
        pilots = mean
        first = latest = _mixed(mean, "mixed first", frame, known)
        for (softening, rule), margin in zip(self.passes, self.margins[1:], strict=True):
            box = frame.around(margin)
            for channel, plane, pilot, out in zip(self.channels, values, pilots, softened, strict=True):
                soften(plane, pilot, precision, channel.curve, channel.law, softening, box.padded(rule.size), out)
            mixed = _mixed(softened, "mixed", frame, box.padded(rule.size))
            for noisy, pilot, start, out in zip(mixed, latest, first, result, strict=True):
                wiener_pass(noisy, pilot, start, 2 if latest is first else 3, spread, precision, rule, box, out)
                mirror_around(out, box, GRID)
            latest, result, spare = result, spare, result
            pilots = _mixed(latest, "mixed", frame, box.padded(GRID), back=True)
        for channel, plane in zip(self.channels, pilots, strict=True):
            convert(plane, channel.curve, False, box.padded(TARGET_REACH), plane)
        return pilots


def _mixed(channels: Pixels, name: str, frame: Frame, box: Box, back: bool = False) -> Pixels:
    """The cosine transform across channels, which gathers what they share in the first and leaves the noise alone."""
    if len(channels) == 1:
        return channels
    basis, out = cosine_basis(len(channels)), planes(name, len(channels), *frame.shape)
    mix_channels(channels, np.ascontiguousarray(basis.T if back else basis, np.float32), box, out)
    return out
