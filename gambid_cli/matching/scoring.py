"""How a fit becomes a score, and how the best positions in a block are found.

The poster's misfit cannot rank positions, since flat ground fits any template at zero contrast. The gain over flat
ground cannot either, since any strong edge has a large one. Their ratio, as in an F-test, can. Kernels work with its
signed root t, which is near a standard normal variable on pure noise.
"""

import math
from typing import NamedTuple

import numpy as np

from gambid_cli.arrays import Pixels
from gambid_cli.jit import inlined, kernel
from gambid_cli.matching.power_fit import PowerLaw, fit_power
from gambid_cli.simd import LANES, load, store

_SEEDS = (0.0, 1.0, 1.0, 2.0, 2.5, 2.5, 2.5, 2.5)
"""The t that a cell's first, second and later closed-form peaks need in order to get the exact fit."""
_WORTH_A_CLIMB = 2.7
_NEARLY = 0.88
_MOST_SOLVED = 96
ROOT, ROW, COL, CONTRAST, GAIN, MISFIT = range(6)
"""The columns of a table of candidates."""

# The mean Poisson misfit of a pixel, at rates from 2^-8 to 2^8 photons.
_RATES = 2.0 ** np.linspace(-8, 8, 65)
_COUNTS = np.arange(1.0, 400.0)[:, None]
_CHANCES = np.exp(_COUNTS * np.log(_RATES) - _RATES - np.cumsum(np.log(_COUNTS), 0))
_PHOTON_MISFITS = (_CHANCES * _COUNTS * np.log(_COUNTS / _RATES)).sum(0)


class Scale(NamedTuple):
    """What pure noise gives a template."""

    inflation: float
    """Twice the mean gain: 1 for white noise."""
    spent: float
    """The degrees of freedom that the fit takes from the misfit: 2 for white noise."""
    pixel_misfit: float
    least_share: float
    """A misfit below this share of the noise's own counts as that much, so smooth ground earns nothing by it."""
    most_share: float
    clutter: float
    """A misfit beyond `most_share` is structure, which imitates a template this many times better than noise does."""
    inverted: bool


@inlined
def _root(contrast: float, gain: float, misfit: float, pixels: float, pixel_misfit: float, scale: Scale) -> float:
    expected = pixel_misfit * max(pixels - scale.spent, 0.5)
    share = max(misfit / expected, scale.least_share, 1e-12 * gain / expected, 1e-300)
    share += (scale.clutter - 1) * max(share - scale.most_share, 0.0)
    root = math.sqrt(2 * gain / (scale.inflation * share))
    return root if contrast > 0 or scale.inverted else -root


@kernel
def line_roots(
    product: Pixels, energy: Pixels, shape_energy: Pixels, pixels: Pixels, scale: Scale, out: Pixels
) -> None:
    """t for the closed form; NaN where `pixels` is. The last two maps may be single rows, the same for all."""
    for row in range(out.shape[0]):
        products, energies, roots = product[row], energy[row], out[row]
        shapes, counts = shape_energy[row % len(shape_energy)], pixels[row % len(pixels)]
        for col in range(len(roots)):
            explained = min(products[col] ** 2 / shapes[col], energies[col])
            root = _root(products[col], explained / 2, (energies[col] - explained) / 2, counts[col], 0.5, scale)
            roots[col] = root + 0 * counts[col]


@kernel
def cell_peaks(roots: Pixels, area: tuple[int, int, int, int], cell: tuple[int, int], exact: bool) -> np.ndarray:
    """The highest local maxima in each cell of an area (top, left, bottom, right), as (cells, peaks, t row col)."""
    top, left, bottom, right = area
    across = -(-(right - left) // cell[1])
    peaks = np.zeros((-(-(bottom - top) // cell[0]) * across, len(_SEEDS) if exact else 1, 3), np.float32)
    last = peaks.shape[1] - 1
    for row in range(top, bottom):
        above, below = max(row - 1, 0), min(row + 1, roots.shape[0] - 1)
        for step in range(across):
            at = (row - top) // cell[0] * across + step
            for col in range(left + step * cell[1], min(left + (step + 1) * cell[1], right)):
                root = roots[row, col]
                if not root > peaks[at, last, 0]:
                    continue
                beaten = False
                for near in (max(col - 1, 0), col, min(col + 1, roots.shape[1] - 1)):
                    beaten |= (roots[above, near] > root) | (roots[row, near] > root) | (roots[below, near] > root)
                if beaten:
                    continue
                rank = last
                while rank and root > peaks[at, rank - 1, 0]:
                    for field in range(3):
                        peaks[at, rank, field] = peaks[at, rank - 1, field]
                    rank -= 1
                peaks[at, rank, 0], peaks[at, rank, 1], peaks[at, rank, 2] = root, row, col
    return peaks


class Exact(NamedTuple):
    """What the exact fit of a template needs in a block."""

    values: Pixels
    """With a spare vector past each row."""
    shape: Pixels
    """The template's logarithm, from `as_rows`."""
    height: int
    width: int
    law: PowerLaw
    scale: Scale


@kernel
def _solve(exact: Exact, row: int, col: int, patch: Pixels, work: Pixels) -> tuple[float, float, float, float]:
    """(t, contrast, gain, misfit) at one position."""
    for line in range(exact.height):
        for at in range(0, exact.width, LANES):  # What spills past a line is overwritten by the next.
            store(patch, 0, line * exact.width + at, load(exact.values, row + line, col + at))
    contrast, _, misfit, gain, pixels = fit_power(patch, 0, exact.shape, 0, exact.law, work)
    pixel_misfit = exact.scale.pixel_misfit
    if not exact.law.looks:
        photons = 0.0
        for at in range(exact.height * exact.width):
            photons += patch[0, at] if patch[0, at] + 0 * exact.shape[0, at] > 0 else 0.0
        step = min(max(4 * (math.log2(max(photons, 1e-9) / pixels) + 8), 0.0), len(_RATES) - 1.001)
        pixel_misfit = _PHOTON_MISFITS[int(step)] * (1 - step % 1) + _PHOTON_MISFITS[int(step) + 1] * (step % 1)
    return _root(contrast, gain, misfit, pixels, pixel_misfit, exact.scale), contrast, gain, misfit


@inlined
def _buffers(exact: Exact) -> tuple[Pixels, Pixels]:
    return np.zeros((1, exact.shape.shape[1] + LANES), np.float32), np.empty((3, exact.shape.shape[1]), np.float32)


@kernel
def solve_peaks(exact: Exact, peaks: np.ndarray, screen: Pixels) -> np.ndarray:
    """A candidate for each cell: the best exact fit among its peaks and, if they are promising, near them.

    The exact score has bumps of its own, so the search spreads from every position that is nearly the best.
    """
    patch, work = _buffers(exact)
    found = np.zeros((len(peaks), 6))
    queued = np.full(screen.shape, -1, np.int32)
    places, roots = np.empty((_MOST_SOLVED, 2), np.int64), np.empty(_MOST_SOLVED)
    for cell in range(len(peaks)):
        best, waiting, solved = found[cell], 0, 0
        for rank in range(peaks.shape[1]):
            if peaks[cell, rank, 0] > _SEEDS[rank]:
                row, col = int(peaks[cell, rank, 1]), int(peaks[cell, rank, 2])
                places[waiting, 0], places[waiting, 1], queued[row, col] = row, col, cell
                waiting += 1
        while solved < waiting:
            for at in range(solved, waiting):
                fit = _solve(exact, places[at, 0], places[at, 1], patch, work)
                roots[at] = fit[0]
                if fit[0] > best[ROOT]:
                    best[ROOT], best[CONTRAST], best[GAIN], best[MISFIT] = fit
                    best[ROW], best[COL] = places[at, 0], places[at, 1]
            solved = waiting
            while solved == waiting and waiting + 8 <= _MOST_SOLVED:
                at = int(roots[:solved].argmax())
                if roots[at] < max(_WORTH_A_CLIMB, _NEARLY * best[ROOT]):
                    break
                roots[at] = 0.0
                for row in range(max(places[at, 0] - 1, 0), min(places[at, 0] + 2, screen.shape[0])):
                    for col in range(max(places[at, 1] - 1, 0), min(places[at, 1] + 2, screen.shape[1])):
                        if queued[row, col] != cell and screen[row, col] > 0:
                            places[waiting, 0], places[waiting, 1], queued[row, col] = row, col, cell
                            waiting += 1
    return found


@kernel
def solve_everywhere(exact: Exact, area: tuple[int, int, int, int], roots: Pixels) -> None:
    """Replace the closed form's t by the exact one over an area. Flat and unscored windows stay as they are."""
    patch, work = _buffers(exact)
    for row in range(area[0], area[2]):
        for col in range(area[1], area[3]):
            if abs(roots[row, col]) > 0:
                roots[row, col] = _solve(exact, row, col, patch, work)[0]
