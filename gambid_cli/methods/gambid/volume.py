"""A volume's last pass, in three dimensions.

Anatomy shifts from slice to slice, so a mean of the neighbours adds little. Small cubes of cosines follow a shift: the
slices' results show which of them hold signal, and those are taken from the noisy voxels.
"""

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.cosines import cosine_basis
from gambid_cli.core.simd import LANES
from gambid_cli.methods.base import Band
from gambid_cli.methods.gambid.cubes import ROW_STEP, SIDE, add_corrections
from gambid_cli.methods.planes import Frame
from gambid_cli.noise.stabilise import LINE, Stabiliser

BYTES_PER_VOXEL = 12
_REACH = SIDE - 1
_FEWEST_LOOKS = 10
"""Rougher speckle is too far from Gaussian for a Wiener filter."""
_NOISE_SHARE = 0.7
"""A pilot is smoother than the truth, so its coefficients are weighed against less than the whole noise."""


def suits(band: Band, slices: int) -> bool:
    return slices >= SIDE and band.noise.looks >= _FEWEST_LOOKS


class Slab:
    """One channel of a tile's slices, which all have the noise of `band`."""

    def __init__(self, band: Band, strength: float, slices: int, frame: Frame) -> None:
        self._band, self._strength, self._frame = band, strength, frame
        self._stabiliser = Stabiliser(band.noise.in_units_of(band.level), 1.0)
        self._box = frame.interior.grown(_REACH)
        self._noisy, self._pilot = np.zeros((2, slices, self._box.height, self._box.width + 2 * LANES), np.float32)

    def take(self, index: int, values: Pixels, estimate: Pixels) -> None:
        """Planes without targets or holes, in units of the band's level."""
        box, known = self._box, self._frame.around(_REACH)
        margins = (known.row - box.row, box.bottom - known.bottom), (known.col - box.col, box.right - known.right)
        for plane, out in (values, self._noisy), (estimate, self._pilot):
            out[index, :, : box.width] = np.pad(self._stabiliser.forward(plane[known.slices]), margins, "reflect")

    def correct(self, results: Pixels) -> None:
        """Change the finished slices in place."""
        sums, stabiliser = np.zeros_like(self._noisy), self._stabiliser
        add_corrections(self._noisy, self._pilot, self._variances(), self._box.width, sums)
        cubes = np.convolve(np.ones(len(sums) - _REACH), np.ones(SIDE)) * SIDE**2 / ROW_STEP
        inside = self._frame.interior.within(self._box)
        for result, pilot, total, count in zip(results, self._pilot, sums, cubes.tolist(), strict=True):
            before, after = map(stabiliser.level_at, (pilot[inside], pilot[inside] + total[inside] / count))
            lowest = -np.inf if stabiliser.curve.shape == LINE else np.minimum(result, 0)
            np.maximum(result + (after - before) * np.float32(self._band.level), lowest, out=result)

    def _variances(self) -> Pixels:
        """Of each coefficient, as (across, deep, down). The noise of one slice is taken as independent of the next."""
        basis, lags = cosine_basis(SIDE), np.subtract.outer(np.arange(SIDE), np.arange(SIDE))
        down, across = (np.diag(basis @ value ** (lags**2) @ basis.T) for value in self._stabiliser.correlation)
        variances = np.einsum("x,z,y->xzy", across, np.full(SIDE, _NOISE_SHARE * self._strength), down)
        return np.maximum(variances.ravel(), 1e-3).astype(np.float32)
