"""The shell around a list of stages: point targets and holes go out, and targets and local power come back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.window import GRID
from gambid_cli.methods import radiometry
from gambid_cli.methods.base import Band, TileFilter
from gambid_cli.methods.holes import mirror_into_holes
from gambid_cli.methods.planes import Frame, copy_scaled, frame_of, mirror_around, planes, scratch
from gambid_cli.noise.stabilise import curve_of

HOLE_REACH = 7
DEEP_IN_A_HOLE = 1.0
"""What `fill` gives a pixel that is too far from any data to mirror it: the band's level."""
LAST_MARGIN = radiometry.REACH + 1
"""How far beyond a tile `Channel.finish` needs the estimate."""


class Others(NamedTuple):
    """What other dates, slices or bands show of each channel."""

    mean: Pixels
    worth: Pixels
    """How many images of the channel's own kind that mean is as good as. It is 0 where they have no data."""


@dataclass
class Work:
    """One tile between stages. Planes are in units of each channel's level."""

    frame: Frame
    values: Pixels
    """The noisy pixels without targets or holes, as (channel, row, column). No stage changes them."""
    precision: Pixels
    """One over the share of the noise's variance that each of those pixels has."""
    estimate: Pixels
    """The latest stage's result. Before the first stage, it is `values` itself."""
    spread: Pixels | None = None
    """The share of the noise's deviation that the Monte Carlo estimate has left."""
    others: Others | None = None


class Stage(Protocol):
    reach: int
    """How much further around a tile it reads than it writes."""

    def run(self, work: Work, margin: int) -> None:
        """Replace `work.estimate` with planes of its own, which are right for `margin` around the tile."""


class Channel:
    """A band's noise in the forms that kernels take, and its way into the planes and out of them."""

    def __init__(self, band: Band) -> None:
        self.level = float(band.level)
        self.terms = radiometry.floored_terms(band.noise, self.level)
        self.curve = curve_of(band.noise, self.level)._replace(level=1.0)

    def halo_for(self, reach: int) -> int:
        """The halo in which `load` can fill this reach."""
        return -(-(reach + 2 * HOLE_REACH + radiometry.TARGET_REACH + 2) // GRID) * GRID

    def load(self, pixels: Pixels, frame: Frame, reach: int, noisy: Pixels, background: Pixels) -> bool:
        """Put a tile into `noisy`, and into `background` without point targets or holes. Say whether it has holes."""
        has_holes = copy_scaled(pixels, 1 / self.level, noisy)
        radiometry.blank_outside(noisy, frame.scene)
        box = frame.around(reach + 2 * HOLE_REACH)
        with scratch():
            radiometry.take_out_targets(noisy, self.terms, box, planes(*frame.shape), background)
        self.fill(background, frame, reach, has_holes)
        return has_holes

    def fill(
        self, plane: Pixels, frame: Frame, reach: int, has_holes: bool = False, fallback: float = DEEP_IN_A_HOLE
    ) -> None:
        """Mirror a plane into its holes and beyond the scene, for `reach` around the tile."""
        if has_holes:
            mirror_into_holes(plane[frame.around(reach + 2 * HOLE_REACH).slices], HOLE_REACH, fallback)
        mirror_around(plane, frame.around(reach), reach - LAST_MARGIN)

    def finish(self, frame: Frame, noisy: Pixels, background: Pixels, estimate: Pixels) -> Pixels:
        """The tile's interior in the band's own units, with its targets and local power back."""
        radiometry.put_back_targets(noisy, background, frame.around(LAST_MARGIN), estimate)
        return radiometry.restore(noisy, estimate, self.terms, frame.interior, frame.scene, self.level)


class Shell:
    """Runs stages on the channels of one image. `strength` multiplies the noise's variance."""

    def __init__(self, bands: Sequence[Band], stages: Sequence[Stage], strength: float = 1.0) -> None:
        self.channels = [Channel(band) for band in bands]
        self._stages, self.strength, self._scene = stages, strength, bands[0].shape
        self.reach = LAST_MARGIN + sum(stage.reach for stage in stages)
        """How far beyond a tile the first stage reads."""
        self.halo = self.channels[0].halo_for(self.reach)

    def of_one_band(self, bytes_per_pixel: int) -> TileFilter:
        return TileFilter(self.halo, lambda tile, origin: self.run(tile[None], origin)[0], bytes_per_pixel)

    @scratch()
    def run(self, tile: Pixels, origin: tuple[int, int]) -> list[Pixels]:
        """As `TileFilter.run`, for a tile of (channel, row, column)."""
        frame = frame_of(tile, self.halo, origin, self._scene)
        noisy, background, precision = planes(*tile.shape), planes(*tile.shape), planes(*frame.shape)
        for channel, pixels, plane, out in zip(self.channels, tile, noisy, background, strict=True):
            channel.load(pixels, frame, self.reach, plane, out)
        precision.fill(1 / self.strength)
        estimate = self.estimate(background, precision, frame)
        return [
            channel.finish(frame, plane, without_targets, result)
            for channel, plane, without_targets, result in zip(self.channels, noisy, background, estimate, strict=True)
        ]

    def estimate(self, values: Pixels, precision: Pixels, frame: Frame, others: Others | None = None) -> Pixels:
        """The stages alone, on planes without holes. The result lasts until the caller's `scratch` ends."""
        work, margin = Work(frame, values, precision, values, others=others), self.reach
        for stage in self._stages:
            margin -= stage.reach
            stage.run(work, margin)
        return work.estimate
