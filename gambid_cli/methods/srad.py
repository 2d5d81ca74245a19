"""Speckle-reducing anisotropic diffusion (Yu and Acton 2002)."""

import math

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import inlined, kernel
from gambid_cli.core.simd import LANES, Vector, load, minimum, store
from gambid_cli.methods.base import Band, TileFilter
from gambid_cli.methods.local.scaling import if_valid, vector_filter
from gambid_cli.noise.laws import VarianceTerms, variance_at

TIME_STEP = 0.5
_DECAY_TIME = 3.0  # The noise variance that stops the diffusion falls by 1/e in this time.
_SETTLED = 5  # Decay times.


def srad(band: Band, *, strength: float) -> TileFilter:
    """`strength` stretches time. What leaves a pixel enters its neighbour, so the mean is kept exactly."""
    decay_time = _DECAY_TIME * strength
    times = TIME_STEP * np.arange(math.ceil(_SETTLED * decay_time / TIME_STEP))
    noise_left = np.exp(-times / decay_time).astype(np.float32)
    halo = 2 * len(times)

    def fill(tile: Pixels, terms: VarianceTerms, out: Pixels, width: int) -> None:
        _diffuse(tile, width + 2 * halo, terms, noise_left, np.zeros_like(tile))
        out[:, :width] = tile[: len(out), :width]

    return vector_filter(band, halo, fill, bytes_per_pixel=20)


@kernel
def _diffuse(image: Pixels, columns: int, terms: VarianceTerms, noise_left: np.ndarray, conductance: Pixels) -> None:
    """Each step spoils two pixels on every side, and moves the rest to the corner."""
    rows = image.shape[0]
    for left in noise_left:
        speckle = np.float32(terms.speckle) * left
        for row in range(1, rows - 1):
            for col in range(1, columns - 1, LANES):
                north, south, west, east = _differences(image, row, col)
                laplacian = north + south + west + east
                squares = north * north + south * south + west * west + east * east
                edge = squares * (1 / 2) - laplacian * laplacian * (1 / 16)
                noise = left * variance_at(load(image, row, col) + laplacian * (1 / 4), terms)
                store(conductance, row, col, minimum((noise + noise * speckle) / (noise * speckle + edge), 1.0))
        for row in range(2, rows - 2):
            for col in range(2, columns - 2, LANES):
                north, south, west, east = _differences(image, row, col)
                flow = load(conductance, row, col) * (north + west)
                flow += load(conductance, row + 1, col) * south + load(conductance, row, col + 1) * east
                store(image, row - 2, col - 2, load(image, row, col) + flow * (TIME_STEP / 4))
        rows, columns = rows - 4, columns - 4


@inlined
def _differences(image: Pixels, row: int, col: int) -> tuple[Vector, Vector, Vector, Vector]:
    """To the four neighbours. Nothing flows to or from nodata."""
    centre = load(image, row, col)
    north, south = load(image, row - 1, col) - centre, load(image, row + 1, col) - centre
    west, east = load(image, row, col - 1) - centre, load(image, row, col + 1) - centre
    return if_valid(north, north), if_valid(south, south), if_valid(west, west), if_valid(east, east)
