"""`gambid evaluate` for arrays."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gambid_cli.arrays import Pixels
from gambid_cli.batch.array_noise import as_pixels
from gambid_cli.batch.region_file import parse_regions
from gambid_cli.batch.resources import Resources
from gambid_cli.batch.scoring import BYTES_PER_PIXEL, HALO, Baseline, Image, Scale, Survey, score
from gambid_cli.batch.tiles import Tile
from gambid_cli.errors import InputError, UsageError
from gambid_cli.noise.estimation import estimate
from gambid_cli.noise.sampling import sample_windows
from gambid_cli.rasters.options import UNITS


def evaluate(
    result: ArrayLike,
    reference: ArrayLike | None = None,
    *,
    noisy: ArrayLike | None = None,
    peak: float | None = None,
    unit: str = "intensity",
    domain: str | None = None,
    regions: Mapping[str, Any] | None = None,
    threads: int | None = None,
) -> dict[str, Any]:
    """Score a 2-D result against the clean `reference`, the `noisy` input, or both.

    NaN or a mask marks nodata. `unit` is that of all the real arrays; a complex one gives intensity. PSNR and SSIM
    are taken in `domain`, by default the reference's unit, with a `peak` that is by default 255 for a uint8 reference
    and its range for any other. `regions` has the keys of a regions file; those left out are chosen on `noisy`.

    Returns the scores and settings under the names of `gambid evaluate --format json`. One that these arguments do
    not allow is None; one that these pixels do not allow, such as MS-SSIM below 176 a side, is NaN or infinite.
    """
    if reference is None and noisy is None and not regions:
        raise UsageError("nothing to compare the result with; give `reference`, `noisy` or both")
    if reference is None and (peak is not None or domain):
        raise UsageError("`peak` and `domain` are for PSNR and SSIM, which need `reference`")
    if peak is not None and not 0 < peak < math.inf:
        raise UsageError(f"peak must be finite and above 0, not {peak}")
    for name, value in (("unit", unit), ("domain", domain or unit)):
        if value not in UNITS:
            raise UsageError(f"{name} must be one of {', '.join(UNITS)}, not {value!r}")

    given = parse_regions(regions or {}, "regions")
    image = _image("result", result, unit)
    clean = None if reference is None else _image("reference", reference, unit, image)
    before = None if noisy is None else _image("noisy", noisy, unit, image)
    tiling = Resources(threads).tiling(image.shape, HALO, BYTES_PER_PIXEL)
    scale = Scale.of(clean, tiling, domain, peak and float(peak)) if clean else None
    survey = Survey.without_noisy(image, given) if regions and not before else None
    if before:
        sample = np.stack([before.reader()(window) for window in sample_windows(before.shape)])
        survey = Survey.of(before, given, estimate(sample).is_speckle)
    return score(image, Baseline(clean, scale, before, survey), tiling)


def _image(name: str, values: ArrayLike, unit: str, like: Image | None = None) -> Image:
    array = np.asanyarray(values)
    if array.ndim != 2 or not array.size or array.dtype.kind not in "biufc":
        raise InputError(f"{name} must be a 2-D array of numbers, not {array.dtype} of shape {array.shape}")
    if like and array.shape != like.shape:
        raise InputError(f"{like.name} has shape {like.shape} and {name} has {array.shape}; they must be equal")

    def read(tile: Tile) -> Pixels:
        pixels = as_pixels(array[tile.rows, tile.cols])
        return np.ascontiguousarray(np.where(np.isinf(pixels), np.float32("nan"), pixels))

    return Image(name, array.shape, "intensity" if array.dtype.kind == "c" else unit, read, array.dtype == np.uint8)
