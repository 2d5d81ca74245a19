"""BM3D's two stages, for Gaussian noise."""

from dataclasses import dataclass

import numpy as np

from gambid_cli.arrays import Pixels
from gambid_cli.methods.bm3d.collaboration import collaborate
from gambid_cli.methods.bm3d.grouping import BLOCK, STEP, find_groups
from gambid_cli.methods.bm3d.transforms import Transform, aligned_zeros, cosine_basis, spline_basis, transform_of
from gambid_cli.methods.homomorphic import trimmed
from gambid_cli.simd import LANES

BYTES_PER_PIXEL = 128
_STRIP = 768  # Columns filtered at once, which bounds the ring of transformed blocks.


class Denoiser:
    """For noise of this autocovariance, which is 1 at its centre."""

    def __init__(self, autocovariance: np.ndarray, window: int, threshold: float, wiener_factor: float) -> None:
        penalty = _shared_noise(autocovariance, window)
        self._first = _Stage(transform_of(spline_basis(), autocovariance), penalty, 16, threshold**2)
        self._second = _Stage(transform_of(cosine_basis(), autocovariance), 0 * penalty, 32, wiener_factor)
        self.halo = self._first.halo + self._second.halo

    def run(self, noisy: Pixels, origin: tuple[int, int], deviation: float) -> Pixels:
        """The estimate without the halo. `origin` is the scene row and column of that estimate."""
        noisy = noisy * np.float32(1 / deviation)
        pilot = self._first.run(noisy, (origin[0] - self._second.halo, origin[1] - self._second.halo))
        return self._second.run(trimmed(noisy, self._first.halo), origin, pilot) * np.float32(deviation)


@dataclass(frozen=True)
class _Stage:
    transform: Transform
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
            strips.append(
                self._run_strip(noisy[part], (origin[0], origin[1] + left), None if pilot is None else pilot[part])
            )
        return np.hstack(strips)

    def _run_strip(self, noisy: Pixels, origin: tuple[int, int], pilot: Pixels | None) -> Pixels:
        halo, window, (rows, columns) = self.halo, len(self.penalty), noisy.shape
        # References lie on the scene's grid, not the tile's.
        top, left = ((halo - window // 2 - start) % STEP for start in origin)
        counts = len(range(top, rows - halo, STEP)), len(range(left, columns - halo, STEP))
        noisy, pilot = _with_room(noisy), None if pilot is None else _with_room(pilot)
        groups = find_groups(noisy if pilot is None else pilot, (top, left), counts, self.penalty, self.group_size)
        estimate = collaborate(noisy, pilot, (rows, columns), (top, left), groups, window, self.transform, self.factor)
        return estimate[halo:-halo, halo:-halo]


def _with_room(image: Pixels) -> Pixels:
    roomy = aligned_zeros(len(image), (image.shape[1] // LANES + 2 | 1) * LANES)
    roomy[:, : image.shape[1]] = image
    return roomy


def _shared_noise(autocovariance: np.ndarray, window: int) -> Pixels:
    """Near blocks share noise, which would pass for likeness. The paper takes it out three times over."""
    shared = trimmed(np.pad(autocovariance, window // 2), len(autocovariance) // 2)
    return 3 * 2 * BLOCK**2 * shared
