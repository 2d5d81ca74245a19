"""SSIM (Wang, Bovik, Sheikh and Simoncelli 2004) and MS-SSIM (Wang, Simoncelli and Bovik 2003).

Both follow from the local means m and variances v of the sum s and the difference d of the two images:

    luminance = (ms^2 - md^2 + 2 C1) / (ms^2 + md^2 + 2 C1)      structure = (vs - vd + 2 C2) / (vs + vd + 2 C2)

That takes four filtered images where the usual form takes five.
"""

import numpy as np
from numpy.typing import NDArray

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.halo import interior
from gambid_cli.core.jit import inlined, kernel
from gambid_cli.core.simd import LANES, Vector, is_nan, load, padded_rows, splat, store, total, where
from gambid_cli.metrics.moments import quotient

VARIANT = "Gaussian 11x11, sigma 1.5"
_RADIUS = 5
_BELL = np.exp(-0.5 * (np.arange(-_RADIUS, _RADIUS + 1) / 1.5) ** 2)
_WEIGHTS = (_BELL / _BELL.sum()).astype(np.float32)
_LUMINANCE_FLOOR, _STRUCTURE_FLOOR = 2 * 0.01**2, 2 * 0.03**2
_SCALE_EXPONENTS = np.array([0.0448, 0.2856, 0.3001, 0.2363, 0.1333])

COARSEST = 2 ** (len(_SCALE_EXPONENTS) - 1)
HALO = _RADIUS * COARSEST

ScaleSums = NDArray[np.float64]
"""For each scale: the number of windows without nodata, and their summed SSIM and structure terms."""


def ssim(result: Pixels, reference: Pixels, peak: float) -> float:
    """The mean over the windows that lie inside the image and hold no NaN."""
    windows, similarity, _ = _window_sums(result + reference, result - reference, peak)
    return quotient(similarity, windows)


def scale_sums(result: Pixels, reference: Pixels, peak: float) -> ScaleSums:
    """Of the windows centred inside tiles that have `HALO` pixels around them, NaN beyond the scene.

    Tiles must start on multiples of `COARSEST`, so that they all halve the scene alike.
    """
    pair = [result + reference, result - reference]
    sums = np.zeros((len(_SCALE_EXPONENTS), 3))
    for scale in range(len(sums)):
        if scale:
            pair = [_halved(image) for image in pair]
        sum_image, difference = (interior(image, (HALO >> scale) - _RADIUS) for image in pair)
        sums[scale] = _window_sums(sum_image, difference, peak)
    return sums


def similarity_scores(sums: ScaleSums) -> dict[str, float]:
    """MS-SSIM is NaN below 176 pixels a side, where the coarsest scale has no window."""
    with np.errstate(invalid="ignore"):
        similarity, structure = sums[:, 1:].T / sums[:, 0]
    factors = np.maximum([*structure[:-1], similarity[-1]], 0)
    return {"ssim": float(similarity[0]), "ms_ssim": float(np.prod(factors**_SCALE_EXPONENTS))}


def _window_sums(sum_image: Pixels, difference: Pixels, peak: float) -> tuple[float, float, float]:
    rows, columns = sum_image.shape
    scaled = padded_rows(rows, columns), padded_rows(rows, columns)
    for image, target in zip((sum_image, difference), scaled, strict=True):
        np.divide(image, peak, out=target[:, :columns])
        target[:, columns:] = np.nan  # So windows that overhang drop out as nodata does.
    lines = padded_rows(4, columns)
    lines[:] = np.nan
    return _sum_windows(*scaled, lines, columns)


@kernel
def _halved(image: Pixels) -> Pixels:
    """Means of 2x2 cells. A cell may lack one pixel, so that scattered nodata does not blank the coarse scales."""
    half = np.empty((image.shape[0] // 2, image.shape[1] // 2), np.float32)
    for row in range(half.shape[0]):
        upper, lower = image[2 * row], image[2 * row + 1]
        for col in range(half.shape[1]):
            cell, count = 0.0, 0
            for value in (upper[2 * col], upper[2 * col + 1], lower[2 * col], lower[2 * col + 1]):
                cell += 0.0 if np.isnan(value) else value
                count += not np.isnan(value)
            half[row, col] = cell / count if count > 2 else np.nan
    return half


@inlined
def _moments(image: Pixels, row: int, col: int, down: int, across: int) -> tuple[Vector, Vector]:
    """Weighted mean and variance along a line, taken about its centre so that float32 does not cancel."""
    centre = load(image, row + _RADIUS * down, col + _RADIUS * across)
    mean, square = splat(0.0), splat(0.0)
    for tap in range(2 * _RADIUS + 1):
        gap = load(image, row + tap * down, col + tap * across) - centre
        weighted = gap * _WEIGHTS[tap]
        mean += weighted
        square += weighted * gap
    return centre + mean, square - mean * mean


@inlined
def _window_moments(lines: Pixels, line: int, col: int) -> tuple[Vector, Vector]:
    """A window's variance is that of its columns' means, plus the mean of their variances."""
    mean, variance = _moments(lines, line, col, 0, 1)
    for tap in range(2 * _RADIUS + 1):
        variance += load(lines, line + 1, col + tap) * _WEIGHTS[tap]
    return mean, variance


@inlined
def _likeness(of_sum: Vector, of_difference: Vector, floor: float) -> Vector:
    return (of_sum - of_difference + floor) / (of_sum + of_difference + floor)


@kernel
def _sum_windows(sum_image: Pixels, difference: Pixels, lines: Pixels, columns: int) -> tuple[float, float, float]:
    windows = similarity = structure = 0.0
    for row in range(sum_image.shape[0] - 2 * _RADIUS):
        for line, image in ((0, sum_image), (2, difference)):
            for col in range(0, columns, LANES):
                mean, variance = _moments(image, row, col, 1, 0)
                store(lines, line, col, mean)
                store(lines, line + 1, col, variance)
        row_windows, row_similarity, row_structure = splat(0.0), splat(0.0), splat(0.0)
        for col in range(0, columns - 2 * _RADIUS, LANES):
            sum_mean, sum_variance = _window_moments(lines, 0, col)
            gap_mean, gap_variance = _window_moments(lines, 2, col)
            alike = _likeness(sum_variance, gap_variance, _STRUCTURE_FLOOR)
            both = alike * _likeness(sum_mean * sum_mean, gap_mean * gap_mean, _LUMINANCE_FLOOR)
            missing = is_nan(both)
            row_windows += where(missing, 0.0, 1.0)
            row_similarity += where(missing, 0.0, both)
            row_structure += where(missing, 0.0, alike)
        windows += total(row_windows)
        similarity += total(row_similarity)
        structure += total(row_structure)
    return windows, similarity, structure
