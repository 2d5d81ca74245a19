"""What the network is shown. Training uses the same code, so the two cannot drift apart."""

from functools import reduce

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.noise.laws import Variance
from gambid_cli.noise.stabilise import LOGARITHM, Stabiliser

STRIDE = 8
"""The side of the network's coarsest cell. Images must be whole numbers of cells."""


def network_inputs(pixels: Pixels, noise: Variance, stabiliser: Stabiliser) -> dict[str, Pixels]:
    """The stabilised pixels and, for each cell, their local level and the law of the noise there."""
    stabilised = stabiliser.forward(pixels)
    level = _local_level(stabilised)
    law = np.empty((3, *level.shape), np.float32)
    law[0] = _curvature(level, noise, stabiliser)
    law[1], law[2] = noise.correlation
    return {"stabilised": stabilised[None], "level": level[None], "law": law}


def _local_level(image: Pixels) -> Pixels:
    """The mean over 3x3 cells, added up in an order that does not depend on the image's size."""
    rows = reduce(np.add, (image[offset::STRIDE] for offset in range(STRIDE)))
    cells: Pixels = np.pad(reduce(np.add, (rows[:, offset::STRIDE] for offset in range(STRIDE))), 1, "edge")
    cells = cells[:-2] + cells[1:-1] + cells[2:]
    cells = cells[:, :-2] + cells[:, 1:-1] + cells[:, 2:]
    cells /= 9 * STRIDE**2
    return cells


def _curvature(level: Pixels, noise: Variance, stabiliser: Stabiliser) -> np.ndarray:
    """How fast the noise grows along the stabilised axis: 0 if Gaussian, about looks^-1/2 for speckle.

    The noise's skewness goes with it, so this one number stands for the law.
    """
    curve = stabiliser.curve
    mean = stabiliser.level_at(level).astype(np.float64)
    variance = np.maximum(noise.at(mean) + 3 / 8 * noise.gain**2, (1e-12 * curve.level) ** 2)
    curvature = np.clip((noise.speckle * mean + noise.gain / 2) / np.sqrt(variance), 0, 1.5)
    return curvature / (curve.scale * noise.speckle**0.5) if curve.shape == LOGARITHM else curvature
