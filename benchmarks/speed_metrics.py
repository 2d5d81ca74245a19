"""SSIM beside scikit-image's, at the same settings, on one thread each."""

from collections.abc import Iterable
from pathlib import Path

from skimage.metrics import structural_similarity

from benchmarks.timing import Comparison
from gambid_cli.metrics.similarity import ssim
from gambid_cli.simulate.scenes import scene
from gambid_cli.simulate.simulation import speckle

SIZE = 2048


def comparisons(scratch: Path) -> Iterable[Comparison]:
    clean = scene("structure", SIZE)
    noisy = clean * speckle(clean.shape, 4)
    settings = {"data_range": 255, "gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    yield Comparison(
        "SSIM",
        lambda: ssim(noisy, clean, 255),
        "scikit-image",
        lambda: structural_similarity(noisy, clean, **settings),
        megapixels=SIZE**2 / 1e6,
        target=3,
    )
