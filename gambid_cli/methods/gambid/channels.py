"""One band's way into the engine and out of it."""

from collections.abc import Sequence

import numpy as np

from gambid_cli.arrays import Pixels
from gambid_cli.methods import radiometry
from gambid_cli.methods.base import GRID, Band
from gambid_cli.methods.gambid.recipe import Grain, grain_of
from gambid_cli.methods.holes import mirror_into_holes
from gambid_cli.methods.planes import Frame, copy_scaled, mirror_around, planes
from gambid_cli.noise.stabilise import curve_of

_HOLE_REACH = 7
DEEP_IN_A_HOLE = 1.0
"""What `fill` gives a pixel that is too far from any data to mirror it: the band's level."""
LAST_MARGIN = radiometry.REACH + 1
"""How far beyond a tile `Channel.finish` needs the estimate."""


def halo_for(reach: int) -> int:
    """The halo in which `Channel.load` can fill this reach."""
    return -(-(reach + 2 * _HOLE_REACH + radiometry.TARGET_REACH + 2) // GRID) * GRID


def fill(plane: Pixels, frame: Frame, reach: int, has_holes: bool = False, fallback: float = DEEP_IN_A_HOLE) -> None:
    """Mirror a plane into its holes and beyond the scene, for `reach` around the tile."""
    if has_holes:
        mirror_into_holes(plane[frame.around(reach + 2 * _HOLE_REACH).slices], _HOLE_REACH, fallback)
    mirror_around(plane, frame.around(reach), reach - LAST_MARGIN)


class Channel:
    """A band's noise in the forms that kernels take. Planes are in units of its level."""

    def __init__(self, band: Band) -> None:
        self.level = float(band.level)
        self.law = radiometry.law_of(band.noise, self.level)
        self.curve = curve_of(band.noise, self.level)._replace(level=1.0)
        self.grain = grain_of(band.noise, self.level)

    def load(self, pixels: Pixels, frame: Frame, reach: int, noisy: Pixels, ground: Pixels) -> bool:
        """Put a tile into `noisy`, and into `ground` without point targets or holes. Say whether it has holes."""
        has_holes = copy_scaled(pixels, 1 / self.level, noisy)
        radiometry.blank_outside(noisy, frame.scene)
        box = frame.around(reach + 2 * _HOLE_REACH)
        radiometry.take_out_targets(noisy, self.law, box, planes("spare", *frame.shape), ground)
        fill(ground, frame, reach, has_holes)
        return has_holes

    def finish(self, frame: Frame, noisy: Pixels, ground: Pixels, estimate: Pixels) -> Pixels:
        """The tile's interior in the band's own units, with its targets and local power back."""
        radiometry.put_back_targets(noisy, ground, frame.around(LAST_MARGIN), estimate)
        return radiometry.restore(noisy, estimate, self.law, *frame, self.level)


def common_grain(channels: Sequence[Channel]) -> Grain:
    grains = [channel.grain for channel in channels]
    traits = [(each.contrast, each.skew, *each.correlation, each.photons, each.white) for each in grains]
    contrast, skew, down, across, photons, white = np.mean(traits, axis=0).tolist()
    return Grain(contrast, skew, (down, across), photons, white)
