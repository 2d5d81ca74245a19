"""MuLoG (Deledalle et al. 2017): the exact likelihood of log speckle, in turn with BM3D as the prior."""

import math
from dataclasses import replace

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.halo import interior
from gambid_cli.core.jit import kernel
from gambid_cli.core.simd import LANES, exp, load, padded_rows, store
from gambid_cli.errors import InputError
from gambid_cli.methods.base import Band, TileFilter
from gambid_cli.methods.bm3d.stages import BYTES_PER_PIXEL, Denoiser
from gambid_cli.methods.homomorphic import Homomorphic
from gambid_cli.noise.gamma_moments import log_bias, log_variance
from gambid_cli.noise.laws import Variance

ROUNDS = 6
_NEWTON_STEPS = 10


def mulog(band: Band, *, window: int, strength: float) -> TileFilter:
    """`window` and `strength` are BM3D's."""
    noise = band.noise
    if not noise.speckle:
        raise InputError("mulog is for speckle, and this noise has none; use --method bm3d, or --noise gamma")
    # Raised by this much, the values have at least the noise's variance as pure speckle.
    shift = np.float32(max(noise.gain / (2 * noise.speckle), math.sqrt(max(noise.constant, 0) / noise.speckle)))
    speckle = Variance(noise.speckle, correlation=noise.correlation)
    logs = Homomorphic(replace(band, noise=speckle, level=band.level + float(shift)))
    denoiser = Denoiser(logs.autocovariance(), band.shape, window, threshold=3.0, wiener_factor=0.5)

    def denoise(noisy: Pixels, origin: tuple[int, int]) -> Pixels:
        return _alternate(noisy, origin, noise.looks, denoiser, strength)

    shifted = logs.tile_filter(ROUNDS * denoiser.halo, denoise, BYTES_PER_PIXEL + 32)
    return replace(shifted, run=lambda tile, origin: shifted.run(tile + shift, origin) - shift)


def _alternate(noisy: Pixels, origin: tuple[int, int], looks: float, denoiser: Denoiser, strength: float) -> Pixels:
    """ADMM on natural logarithms. What comes and goes is as `Homomorphic` has it: scaled, and low by the log's bias."""
    deviation, bias = math.sqrt(log_variance(looks)), log_bias(looks)
    penalty = (1 + 2 / looks) / deviation**2
    observed = noisy * deviation
    estimate, dual = observed - bias, np.zeros_like(observed)
    for done in range(ROUNDS):
        spare = (ROUNDS - 1 - done) * denoiser.halo
        left = penalty**-0.5 if done else deviation
        prior = denoiser.run(estimate - dual, (origin[0] - spare, origin[1] - spare), strength * left)
        observed, estimate, dual = (interior(image, denoiser.halo) for image in (observed, estimate, dual))
        dual = dual + prior - estimate
        estimate = most_likely(observed, prior + dual, estimate, penalty / looks)
    return np.divide(estimate + bias, deviation, dtype=np.float32)


def most_likely(observed: Pixels, anchor: Pixels, start: Pixels, stiffness: float) -> Pixels:
    """The x that minimises x + exp(observed - x) + stiffness (x - anchor)^2 / 2."""
    rows, columns = observed.shape
    images = padded_rows(3 * rows, columns).reshape(3, rows, -1)
    images[:, :, columns:] = 0
    for room, image in zip(images, (observed, anchor, start), strict=True):
        room[:, :columns] = image
    _newton(images, columns, np.float32(stiffness))
    return images[2, :, :columns].copy()


@kernel
def _newton(images: Pixels, columns: int, stiffness: np.float32) -> None:
    for row in range(images.shape[1]):
        for _ in range(_NEWTON_STEPS):
            for col in range(0, columns, LANES):
                x = load(images, 2, row, col)
                ratio = exp(load(images, 0, row, col) - x)
                slope = stiffness * (x - load(images, 1, row, col)) + 1.0 - ratio
                store(images, 2, row, col, x - slope / (stiffness + ratio))
