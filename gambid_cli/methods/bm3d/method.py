"""BM3D as a method: on the logarithm under speckle, on the image itself under Gaussian noise."""

from gambid_cli.core.arrays import Pixels
from gambid_cli.methods.base import Band, TileFilter
from gambid_cli.methods.bm3d.stages import BYTES_PER_PIXEL, Denoiser
from gambid_cli.methods.homomorphic import Homomorphic


def bm3d(band: Band, *, window: int, strength: float) -> TileFilter:
    """`window` is the width of the search, and `strength` multiplies the noise's deviation."""
    stabilised = Homomorphic(band)
    denoiser = Denoiser(stabilised.autocovariance(), band.shape, window, threshold=2.7, wiener_factor=1.0)

    def denoise(noisy: Pixels, origin: tuple[int, int]) -> Pixels:
        return denoiser.run(noisy, origin, strength)

    return stabilised.tile_filter(denoiser.halo, denoise, BYTES_PER_PIXEL)
