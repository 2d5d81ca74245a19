"""The default method: Monte Carlo weighting, Wiener refinement, then targets and local power restored."""

from collections.abc import Sequence

import numpy as np

from gambid_cli.arrays import Pixels
from gambid_cli.methods import radiometry
from gambid_cli.methods.base import GRID, Band, TileFilter
from gambid_cli.methods.gambid import pointwise, recipe
from gambid_cli.methods.gambid.sampling import draw_offsets
from gambid_cli.methods.gambid.weighting import patch_taps, reach_of, weighted_mean
from gambid_cli.methods.gambid.wiener import wiener_pass
from gambid_cli.methods.holes import mirror_into_holes
from gambid_cli.methods.planes import Box, boxes_of, copy_scaled, mirror_around, planes
from gambid_cli.noise.stabilise import curve_of

_HOLE_REACH = 7
_LAST_MARGIN = radiometry.REACH + 1


def gambid(band: Band, refine: str, samples: int, patch: int, window: int, strength: float, seed: int) -> TileFilter:
    """`strength` multiplies the noise's variance: above 1 it smooths more, and below 1 it leaves some noise."""
    engine = Engine([band], refine, samples, patch, window, strength, seed)
    return TileFilter(engine.halo, lambda tile, origin: engine.run(tile[None], origin)[0], bytes_per_pixel=60)


class Channel:
    """A band's noise, in the forms that the kernels take."""

    def __init__(self, band: Band) -> None:
        self.level = float(band.level)
        self.law = law = radiometry.law_of(band.noise, self.level)
        self.curve = curve_of(band.noise, self.level)._replace(level=1.0)
        deviation = max(law.speckle + law.gain + law.constant, law.least) ** 0.5
        self.grain = recipe.Grain(deviation, (law.speckle + law.gain / 2) / deviation, band.noise.correlation)


class Engine:
    """Filters the channels of one image with one set of weights. Planes are (channel, row, column)."""

    def __init__(
        self, bands: Sequence[Band], refine: str, samples: int, patch: int, window: int, strength: float, seed: int
    ) -> None:
        self.channels = [Channel(band) for band in bands]
        self.scene, self.strength = bands[0].shape, strength
        contrast, skew, down, across = np.mean(
            [(*c.grain[:2], *c.grain.correlation) for c in self.channels], 0
        ).tolist()
        self.grain = recipe.Grain(contrast, skew, (down, across))
        self.taps = patch_taps(patch)
        self.weighting = recipe.weighting(
            self.grain, draw_offsets(samples, window, seed, recipe.SAMPLE_DEVIATION * window)
        )
        self.passes = recipe.passes(self.grain, strength) if refine == "wiener" else []
        self.reach = reach_of(self.taps, window) + 1
        # How far beyond the tile each stage's result is needed: the first stage's, then each pass's.
        self.margins = [_LAST_MARGIN]
        for _, rule in reversed(self.passes):
            self.margins.insert(0, -(-self.margins[0] // rule.stride) * rule.stride + rule.size - rule.stride)
        self.halo = -(-(self.margins[0] + self.reach + 2 * _HOLE_REACH + radiometry.TARGET_REACH + 3) // GRID) * GRID

    def run(self, tile: Pixels, origin: tuple[int, int]) -> list[Pixels]:
        interior, scene = boxes_of(tile, self.halo, origin, self.scene)
        noisy, ground = planes("noisy", *tile.shape), planes("ground", *tile.shape)
        precision = planes("precision", *tile.shape[1:])
        precision.fill(1 / self.strength)
        for channel, pixels, plane, out in zip(self.channels, tile, noisy, ground, strict=True):
            self.load(channel, pixels, interior, scene, plane, out)
        estimate = self.estimate(ground, precision, tile.shape, interior, scene)
        return [
            self.finish(*parts, interior, scene) for parts in zip(self.channels, noisy, ground, estimate, strict=True)
        ]

    def load(self, channel: Channel, pixels: Pixels, interior: Box, scene: Box, noisy: Pixels, ground: Pixels) -> None:
        """Put one channel of a tile into `noisy`, and into `ground` without its point targets and holes."""
        has_holes = copy_scaled(pixels, 1 / channel.level, noisy)
        radiometry.blank_outside(noisy, scene)
        needed = self.margins[0] + self.reach + 1
        box = interior.grown(needed + 2 * _HOLE_REACH, scene)
        radiometry.take_out_targets(noisy, channel.law, box, planes("spare", *pixels.shape), ground)
        if has_holes:
            mirror_into_holes(ground[box.top : box.bottom, box.left : box.right], _HOLE_REACH, 1.0)
        mirror_around(ground, interior.grown(needed, scene), max(self.reach + 1, GRID))

    def finish(
        self, channel: Channel, noisy: Pixels, ground: Pixels, estimate: Pixels, interior: Box, scene: Box
    ) -> Pixels:
        radiometry.put_back_targets(noisy, ground, interior.grown(_LAST_MARGIN, scene), estimate)
        return radiometry.restore(noisy, estimate, channel.law, interior, scene, channel.level)

    def estimate(self, values: Pixels, precision: Pixels, shape: tuple[int, ...], interior: Box, scene: Box) -> Pixels:
        """The estimate from planes without holes, as far around the interior as `radiometry.restore` needs it."""
        boxes = [interior.grown(margin, scene) for margin in self.margins]
        guides, mean, spread = planes("spare", *shape), planes("first", *shape), planes("spread", *shape[1:])
        for channel, plane, guide in zip(self.channels, values, guides, strict=True):
            pointwise.make_guide(
                plane, recipe.guide_blur(self.grain), channel.curve, boxes[0].padded(self.reach), guide
            )
        weighted_mean(guides[None], values[None], 0, precision, self.weighting, self.taps, boxes[0], mean, spread)
        for plane in (*mean, spread):
            mirror_around(plane, boxes[0], GRID)
        return self._refined(values, mean, spread, precision, shape, boxes) if self.passes else mean

    def _refined(
        self, values: Pixels, first: Pixels, spread: Pixels, precision: Pixels, shape: tuple[int, ...], boxes: list[Box]
    ) -> Pixels:
        softened, result, spare = planes("softened", *shape), planes("result", *shape), planes("spare", *shape)
        for channel, plane in zip(self.channels, first, strict=True):
            pointwise.convert(plane, channel.curve, True, boxes[0].padded(GRID), plane)
        latest = first
        for (softening, rule), box in zip(self.passes, boxes[1:], strict=True):
            for channel, noisy, pilot, out in zip(self.channels, values, latest, softened, strict=True):
                pointwise.soften(
                    noisy, pilot, precision, channel.curve, channel.law, softening, box.padded(rule.size), out
                )
            for noisy, pilot, start, out in zip(softened, latest, first, result, strict=True):
                wiener_pass(noisy, pilot, start, 2 if latest is first else 3, spread, precision, rule, box, out)
                mirror_around(out, box, GRID)
            latest, result, spare = result, spare, result
        for channel, plane in zip(self.channels, latest, strict=True):
            pointwise.convert(plane, channel.curve, False, boxes[-1].padded(radiometry.TARGET_REACH), plane)
        return latest
