"""How a fit becomes a score, and how the best positions in a block are found.

The poster's misfit cannot rank positions, since flat ground fits any template at zero contrast. The gain over flat
ground cannot either, since any strong edge has a large one. Their ratio, as in an F-test, can, and does better still
if misfit beyond the noise's own is taken as clutter. Under speckle, the gain comes from `texture`'s test. Kernels
work with the ratio's signed root t, which is near a standard normal variable on pure noise.
"""

import math
from typing import NamedTuple

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import inlined, kernel
from gambid_cli.core.simd import LANES, load, store
from gambid_cli.matching.power_fit import PowerLaw, fit_power
from gambid_cli.matching.texture import agreement

# How the exact search saves its effort. Levels are values of t.
_FIRST_SEEDS, _SEEDS = 3, 8  # How many of a cell's closed-form peaks are always solved, and at most.
_WORTH_A_SEED = 2.0
_WORTH_A_SPREAD = 2.7
_CERTAIN = 10.0  # Such a cell is refined even beside a better one.
_NEARLY = 0.9
_MOST_TRIED = 64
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
    """The highest local maxima in each cell of an area (top, left, bottom, right), as rows of (t, row, col)."""
    top, left, bottom, right = area
    across = -(-(right - left) // cell[1])
    down = -(-(bottom - top) // cell[0])
    peaks = np.zeros((down * across, _SEEDS if exact else 1, 3), np.float32)
    last = peaks.shape[1] - 1
    highest, tops = np.zeros(roots.shape[1] + 2, np.float32), np.empty(roots.shape[1], np.float32)
    for row in range(top, bottom):
        _local_maxima(roots[max(row - 1, 0)], roots[row], roots[min(row + 1, len(roots) - 1)], highest, tops)
        for step in range(across):
            at, start = (row - top) // cell[0] * across + step, left + step * cell[1]
            least = peaks[at, last, 0]
            for col in range(np.uint64(start), np.uint64(min(start + cell[1], right))):  # Unsigned: no wrap to test.
                if tops[col] > least:
                    rank = last
                    while rank and tops[col] > peaks[at, rank - 1, 0]:
                        for field in range(3):
                            peaks[at, rank, field] = peaks[at, rank - 1, field]
                        rank -= 1
                    peaks[at, rank, 0], peaks[at, rank, 1], peaks[at, rank, 2] = tops[col], row, col
                    least = peaks[at, last, 0]
    return peaks.reshape((down, across, -1, 3))


@inlined
def _local_maxima(above: Pixels, line: Pixels, below: Pixels, highest: Pixels, tops: Pixels) -> None:
    """The values of a line that none of their eight neighbours exceeds, and 0 elsewhere."""
    for col in range(len(line)):
        value = np.float32(0)
        value = above[col] if above[col] > value else value
        value = below[col] if below[col] > value else value
        highest[col + 1] = line[col] if line[col] > value else value
    for col in range(len(line)):
        is_top = (line[col] >= highest[col]) & (line[col] >= highest[col + 1]) & (line[col] >= highest[col + 2])
        tops[col] = line[col] if is_top else np.float32(0)


class Exact(NamedTuple):
    """What the exact fit of a template needs in a block."""

    values: Pixels
    """With a spare vector past each row."""
    shape: Pixels
    """The template's logarithm, from `as_rows`."""
    weights: Pixels
    """The same for its `detail_weights`, under speckle."""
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
    pixel_misfit, evidence = exact.scale.pixel_misfit, gain
    if exact.law.looks:
        # A straight line gains C^2 times the misfit of flat ground. Here C comes from the test that allows for texture.
        agreed = agreement(patch, exact.weights, exact.law)
        evidence = agreed**2 * (gain + misfit) / (2 * pixel_misfit) if agreed * contrast > 0 else 0.0
    else:
        photons = 0.0
        for at in range(exact.height * exact.width):
            photons += patch[0, at] if patch[0, at] + 0 * exact.shape[0, at] > 0 else 0.0
        step = min(max(4 * (math.log2(max(photons, 1e-9) / pixels) + 8), 0.0), len(_RATES) - 1.001)
        pixel_misfit = _PHOTON_MISFITS[int(step)] * (1 - step % 1) + _PHOTON_MISFITS[int(step) + 1] * (step % 1)
    return _root(contrast, evidence, misfit, pixels, pixel_misfit, exact.scale), contrast, gain, misfit


@inlined
def _buffers(exact: Exact) -> tuple[Pixels, Pixels]:
    return np.zeros((1, exact.shape.shape[1] + LANES), np.float32), np.empty((3, exact.shape.shape[1]), np.float32)


@kernel
def solve_peaks(exact: Exact, peaks: np.ndarray, screen: Pixels) -> np.ndarray:
    """A candidate for each cell: the best exact fit at its closed-form peaks and, if it may be a hit, near them."""
    patch, work = _buffers(exact)
    down, across = peaks.shape[:2]
    found = np.zeros((down, across, 6))
    known = np.full(screen.shape, np.nan, np.float32)
    for row, col in np.ndindex(down, across):
        for rank in range(_FIRST_SEEDS):
            root, seed_row, seed_col = peaks[row, col, rank]
            if root > (_WORTH_A_SEED if rank else 0.0):
                _try(exact, int(seed_row), int(seed_col), patch, work, known, found[row, col])
    first = found[:, :, ROOT].copy()
    for row, col in np.ndindex(down, across):
        rival = first[max(row - 1, 0) : row + 2, max(col - 1, 0) : col + 2].max()
        if first[row, col] > max(_WORTH_A_SPREAD, min(_NEARLY * rival, _CERTAIN)):
            _spread(exact, peaks[row, col], screen, patch, work, known, found[row, col])
    return found.reshape((-1, 6))


@inlined
def _try(exact: Exact, row: int, col: int, patch: Pixels, work: Pixels, known: Pixels, best: np.ndarray) -> float:
    """t at a position, which becomes the `best` candidate if it is."""
    if np.isnan(known[row, col]) or known[row, col] > best[ROOT] * (1 + 1e-6):
        fit = _solve(exact, row, col, patch, work)
        known[row, col] = fit[0]
        if fit[0] > best[ROOT]:
            best[ROOT], best[CONTRAST], best[GAIN], best[MISFIT] = fit
            best[ROW], best[COL] = row, col
    return known[row, col]


@kernel
def _spread(
    exact: Exact, seeds: np.ndarray, screen: Pixels, patch: Pixels, work: Pixels, known: Pixels, best: np.ndarray
) -> None:
    """The exact score has bumps of its own, so try the neighbours of every position that is nearly the best."""
    places, roots, count = np.empty((_MOST_TRIED, 2), np.int64), np.empty(_MOST_TRIED), 0
    for rank in range(len(seeds)):
        if seeds[rank, 0] > seeds[0, 0] / 2:
            row, col = int(seeds[rank, 1]), int(seeds[rank, 2])
            places[count, 0], places[count, 1] = row, col
            roots[count] = _try(exact, row, col, patch, work, known, best)
            count += 1
    while count + 8 <= _MOST_TRIED:
        at = roots[:count].argmax()
        if roots[at] < _NEARLY * best[ROOT]:
            return
        roots[at] = 0.0
        for row in range(max(places[at, 0] - 1, 0), min(places[at, 0] + 2, screen.shape[0])):
            for col in range(max(places[at, 1] - 1, 0), min(places[at, 1] + 2, screen.shape[1])):
                is_new = screen[row, col] > 0
                for other in range(count):
                    is_new &= (places[other, 0] != row) | (places[other, 1] != col)
                if is_new:
                    places[count, 0], places[count, 1] = row, col
                    roots[count] = _try(exact, row, col, patch, work, known, best)
                    count += 1


@kernel
def solve_everywhere(exact: Exact, area: tuple[int, int, int, int], roots: Pixels) -> None:
    """Replace the closed form's t by the exact one over an area. Flat and unscored windows stay as they are."""
    patch, work = _buffers(exact)
    for row in range(area[0], area[2]):
        for col in range(area[1], area[3]):
            if abs(roots[row, col]) > 0:
                roots[row, col] = _solve(exact, row, col, patch, work)[0]
