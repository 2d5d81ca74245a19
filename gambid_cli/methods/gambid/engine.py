"""The default method: Monte Carlo weighting, Wiener refinement, then targets and local power restored."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gambid_cli.arrays import Pixels
from gambid_cli.methods.base import GRID, Band, TileFilter
from gambid_cli.methods.gambid import recipe
from gambid_cli.methods.gambid.channels import LAST_MARGIN, Channel, common_grain, halo_for
from gambid_cli.methods.gambid.gaps import alone_where_others_lack
from gambid_cli.methods.gambid.pointwise import make_guide
from gambid_cli.methods.gambid.refinement import Refinement
from gambid_cli.methods.gambid.sampling import draw_offsets
from gambid_cli.methods.gambid.weighting import patch_taps, reach_of, weighted_mean
from gambid_cli.methods.planes import Frame, frame_of, mirror_around, planes

BYTES_PER_PIXEL, JOINT_BYTES = 64, 84


def gambid(band: Band, **tuning: Any) -> TileFilter:
    """`strength` multiplies the noise's variance: above 1 it smooths more, and below 1 it leaves some noise."""
    engine = Engine([band], **tuning)
    return TileFilter(engine.halo, lambda tile, origin: engine.run(tile[None], origin)[0], BYTES_PER_PIXEL)


def gambid_joint(bands: Sequence[Band], **tuning: Any) -> TileFilter:
    """For tiles of (channel, row, column). The channels share their weights, and each has its own noise."""

    def prepare(bands: Sequence[Band]) -> TileFilter:
        engine = Engine(bands, **tuning)
        return TileFilter(engine.halo, lambda tile, at: np.stack(engine.run(tile, at)), JOINT_BYTES * len(bands))

    return alone_where_others_lack(prepare(bands), lambda channel: prepare([bands[channel]]))


class Engine:
    """Filters the channels of one image. Planes are (channel, row, column)."""

    def __init__(
        self, bands: Sequence[Band], refine: str, samples: int, patch: int, window: int, strength: float, seed: int
    ) -> None:
        self.channels = [Channel(band) for band in bands]
        self.scene, self.strength = bands[0].shape, strength
        self.grain = common_grain(self.channels)
        self.taps = patch_taps(patch)
        offsets = draw_offsets(samples, window, seed, recipe.SAMPLE_DEVIATION * window)
        self.weighting = recipe.weighting(self.grain, offsets, len(bands))
        self.refinement = Refinement(self.channels, self.grain, strength) if refine == "wiener" else None
        self.first_margin = self.refinement.margins[0] if self.refinement else LAST_MARGIN
        self.first_reach = reach_of(self.taps, window)
        self.reach = self.first_margin + self.first_reach + 2
        """How far beyond a tile `estimate` reads."""
        self.halo = halo_for(self.reach)

    def run(self, tile: Pixels, origin: tuple[int, int]) -> list[Pixels]:
        frame = frame_of(tile, self.halo, origin, self.scene)
        noisy, ground = planes("noisy", *tile.shape), planes("ground", *tile.shape)
        for channel, pixels, plane, out in zip(self.channels, tile, noisy, ground, strict=True):
            channel.load(pixels, frame, self.reach, plane, out)
        precision = planes("precision", *frame.shape)
        precision.fill(1 / self.strength)
        estimate = self.estimate(ground, precision, frame)
        return [
            channel.finish(frame, *parts)
            for channel, *parts in zip(self.channels, noisy, ground, estimate, strict=True)
        ]

    def estimate(self, values: Pixels, precision: Pixels, frame: Frame) -> Pixels:
        """From planes without holes, as far around the tile as `Channel.finish` needs it."""
        guides, mean = (planes(name, len(values), *frame.shape) for name in ("spare", "first"))
        spread, box = planes("spread", *frame.shape), frame.around(self.first_margin)
        for channel, plane, guide in zip(self.channels, values, guides, strict=True):
            make_guide(plane, recipe.guide_blur(self.grain), channel.curve, box.padded(self.first_reach + 1), guide)
        weighted_mean(guides[None], values[None], 0, precision, self.weighting, self.taps, box, mean, spread)
        for plane in (*mean, spread):
            mirror_around(plane, box, GRID)
        return self.refinement.refined(values, mean, spread, precision, frame) if self.refinement else mean
