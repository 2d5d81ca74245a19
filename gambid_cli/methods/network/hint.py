"""What the network is told about a band's noise. Training uses the same code, so the two cannot drift apart."""

from functools import reduce

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.methods.base import Band
from gambid_cli.methods.network.schedule import CELL
from gambid_cli.noise.stabilise import LOGARITHM, Stabiliser

_MOST_CURVATURE, _MOST_CORRELATION, _MOST_UNCERTAINTY = 2.5, 0.98, 0.6
"""The ends of what the network was trained on."""


class Hint:
    """`strength`, of 1 or more, multiplies the noise's variance. Levels are in units of the band's."""

    def __init__(self, band: Band, strength: float = 1.0) -> None:
        self._noise = band.noise.in_units_of(band.level)
        self._stabiliser = Stabiliser(self._noise, 1.0)
        self.curve = self._stabiliser.curve._replace(scale=self._stabiliser.curve.scale / strength**0.5)
        self._stabiliser.curve = self.curve
        # An uncertain hint would let the network undo the strength that the user asked for.
        self.uncertainty = min(band.noise.uncertainty, _MOST_UNCERTAINTY) / strength**2
        is_pure_speckle = not (band.noise.gain or band.noise.constant)
        self.stand_in = band.darkest / band.level / 20 if is_pure_speckle else 0.0
        """For zeros, whose logarithm would be a deep pit."""

    def law(self, stabilised_levels: Pixels) -> Pixels:
        """At each level: the noise's curvature, and its correlation down and across.

        The curvature is how fast the noise grows along the stabilised axis: 0 if Gaussian, and about looks^-1/2 for
        speckle. The noise's skewness goes with it, so this one number stands for the law.
        """
        noise, mean = self._noise, self._stabiliser.level_at(stabilised_levels).astype(np.float64)
        variance = np.maximum(noise.at(mean) + 3 / 8 * noise.gain**2, 1e-24)
        law = np.empty((3, *mean.shape), np.float32)
        law[0] = np.clip((noise.speckle * mean + noise.gain / 2) / np.sqrt(variance), 0, 1.5)
        if self.curve.shape == LOGARITHM:
            law[0] = np.minimum(law[0] / (self.curve.scale * noise.speckle**0.5), _MOST_CURVATURE)
        correlated = 1 - noise.white_share(mean)
        law[1], law[2] = (min(value, _MOST_CORRELATION) * correlated for value in noise.correlation)
        return law


def local_level(image: Pixels) -> Pixels:
    """For each cell, the mean over 3x3 cells, added up in an order that does not depend on the image's size."""
    rows = reduce(np.add, (image[offset::CELL] for offset in range(CELL)))
    cells = with_border(reduce(np.add, (rows[:, offset::CELL] for offset in range(CELL))))
    cells = cells[:-2] + cells[1:-1] + cells[2:]
    cells = cells[:, :-2] + cells[:, 1:-1] + cells[:, 2:]
    cells /= 9 * CELL**2
    return cells


def with_border(cells: Pixels) -> Pixels:
    """As `np.pad` with "edge", which takes ten times as long on a small array."""
    cells = np.concatenate([cells[:1], cells, cells[-1:]])
    return np.concatenate([cells[:, :1], cells, cells[:, -1:]], 1)
