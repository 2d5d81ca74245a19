"""BM3D's two stages, for Gaussian noise."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.cosines import cosine_basis
from gambid_cli.core.halo import interior
from gambid_cli.core.simd import LANES, aligned_array
from gambid_cli.methods.bm3d.collaboration import collaborate
from gambid_cli.methods.bm3d.grouping import BLOCK, STEP, find_groups
from gambid_cli.methods.bm3d.transforms import Transform, spline_basis, transform_of

BYTES_PER_PIXEL = 128
_ENDLESS = range(-STEP * 2**28, STEP * 2**28, STEP)
_UNLIKE_ANYTHING = 1e16
_STRIP = 768  # Columns filtered at once, which bounds the ring of transformed blocks.


class Denoiser:
    """For noise of this autocovariance, which is 1 at its centre, on a scene of this shape."""

    def __init__(
        self,
        autocovariance: np.ndarray,
        scene: tuple[int, int] | None,
        window: int,
        threshold: float,
        wiener_factor: float,
    ) -> None:
        references = (_reference_line(scene[0]), _reference_line(scene[1])) if scene else (_ENDLESS, _ENDLESS)
        penalty = _shared_noise(autocovariance, window)
        self._first = _Stage(transform_of(spline_basis(), autocovariance), references, penalty, 16, threshold**2)
        self._second = _Stage(
            transform_of(cosine_basis(BLOCK), autocovariance), references, 0 * penalty, 32, wiener_factor
        )
        self.halo = self._first.halo + self._second.halo

    def run(self, noisy: Pixels, origin: tuple[int, int], deviation: float) -> Pixels:
        """The estimate without the halo. `origin` is the scene row and column of that estimate."""
        noisy = noisy * np.float32(1 / deviation)
        pilot = self._first.run(noisy, (origin[0] - self._second.halo, origin[1] - self._second.halo))
        return self._second.run(interior(noisy, self._first.halo), origin, pilot) * np.float32(deviation)


@dataclass(frozen=True)
class _Stage:
    transform: Transform
    references: tuple[range, range]
    """The scene rows and columns of the reference blocks' corners. No other block lies beyond them."""
    penalty: Pixels
    """Added to the distance of each block in the search window."""
    group_size: int
    factor: float

    @property
    def halo(self) -> int:
        """A pixel is in a block, found from a reference half a window away, which searched as far again."""
        return len(self.penalty) - 1 + BLOCK - 1

    def run(self, noisy: Pixels, origin: tuple[int, int], pilot: Pixels | None = None) -> Pixels:
        strips = []
        for left in range(0, noisy.shape[1] - 2 * self.halo, _STRIP):
            part = np.s_[:, left : left + _STRIP + 2 * self.halo]
            corner = origin[0] - self.halo, origin[1] - self.halo + left
            strips.append(self._run_strip(noisy[part], corner, None if pilot is None else pilot[part]))
        return np.hstack(strips)

    def _run_strip(self, noisy: Pixels, corner: tuple[int, int], pilot: Pixels | None) -> Pixels:
        """`corner` is the scene row and column of the strip's first pixel."""
        estimate, window = np.zeros_like(noisy), len(self.penalty)
        counts, searched, in_scene = zip(
            *map(self._along, self.references, corner, noisy.shape, strict=True), strict=True
        )
        if all(counts):
            noisy, pilot = _with_room(noisy[searched]), None if pilot is None else _with_room(pilot[searched])
            # A block's mirror image has its very noise, and matching the two leaves streaks along the edge.
            guide = np.full_like(noisy, _UNLIKE_ANYTHING)
            guide[in_scene] = (noisy if pilot is None else pilot)[in_scene]
            groups = find_groups(guide, counts, self.penalty, self.group_size)
            estimate[searched] = collaborate(noisy, pilot, groups, window, self.transform, self.factor)
        return interior(estimate, self.halo)

    def _along(self, references: range, start: int, length: int) -> tuple[int, slice, slice]:
        """On one axis: how many references can search, the pixels that they search, and those of them in the scene."""
        radius = len(self.penalty) // 2
        usable = references[
            bisect_left(references, start + radius) : bisect_right(references, start + length - BLOCK - radius)
        ]
        first = usable.start - radius
        searched = slice(first - start, usable.stop - STEP + BLOCK + radius - start)
        return len(usable), searched, slice(max(references[0] - first, 0), references[-1] + BLOCK - first)


def _reference_line(length: int) -> range:
    """The last block overhangs by up to two pixels, or by more in a scene too small to fill a group."""
    return range(0, max(length - BLOCK, BLOCK) + STEP, STEP)


def _with_room(image: Pixels) -> Pixels:
    roomy = aligned_array(len(image), (image.shape[1] // LANES + 2 | 1) * LANES)
    roomy[:, : image.shape[1]] = image
    return roomy


def _shared_noise(autocovariance: np.ndarray, window: int) -> Pixels:
    """Near blocks share noise, which would pass for likeness. The paper takes it out three times over."""
    shared = interior(np.pad(autocovariance, window // 2), len(autocovariance) // 2)
    return 3 * 2 * BLOCK**2 * shared
