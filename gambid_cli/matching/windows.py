"""The straight-line fit of a template at every position in a block of an image, from sums over its windows.

No sum is a running sum, and float32 is used only where it is safe, so dark ground keeps its digits beside a
scatterer 60 dB up.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import fft

from gambid_cli.core.jit import inlined, kernel

LEAST_VALID = 0.9
"""A window is scored if it has data under this share of the template's pixels."""
_SINGLE_RANGE = 1000


class Lines(NamedTuple):
    """Maps over the positions of the template's top-left pixel, or single numbers where all are the same."""

    product: np.ndarray
    """Of the window and the template, both less their means. It is 0 where the window is flat."""
    energy: np.ndarray
    """The window's sum of squares about its mean."""
    shape_energy: np.ndarray
    pixels: np.ndarray
    """How many were compared, or NaN if too few."""


class Pattern:
    """A template's shape with a mean of 0, and its spectra at the size of the blocks."""

    def __init__(self, shape: np.ndarray, size: tuple[int, int]) -> None:
        self.valid = ~np.isnan(shape)
        self.centred = np.where(self.valid, shape - np.nanmean(shape), 0.0)
        self.energy = float((self.centred**2).sum())
        self.pixels = int(self.valid.sum())
        self._size = size
        self._spectra: dict[int, np.ndarray] = {}

    def spectrum(self, power: int) -> np.ndarray:
        """Of the centred shape to a power, over its valid pixels. The square is seldom needed, and is not kept."""
        if power not in self._spectra:
            spectrum = np.conj(fft.rfft2(self.valid * self.centred**power, self._size))
            return spectrum if power == 2 else self._spectra.setdefault(power, spectrum)
        return self._spectra[power]

    @cached_property
    def single_spectrum(self) -> np.ndarray:
        """Of the shape at a length of 1, so that its scale cannot overflow."""
        return np.conj(fft.rfft2(np.float32(self.centred / self.energy**0.5), self._size))


class Block:
    """Values to search, with NaN for nodata. It keeps the transforms that several templates share."""

    def __init__(self, values: np.ndarray, size: tuple[int, int]) -> None:
        self._shape, self._size = values.shape, size
        self._centred = np.zeros(size)
        self._missing, self._power = _centre(values, self._centred)
        self._values = values

    def lines(self, pattern: Pattern) -> Lines:
        height, width = pattern.valid.shape
        rows, columns = self._shape[0] - height + 1, self._shape[1] - width + 1

        def correlate(spectrum: np.ndarray, other: np.ndarray) -> np.ndarray:
            return fft.irfft2(spectrum * other, self._size, overwrite_x=True)[:rows, :columns]

        pixels, shape_energy = np.array(float(pattern.pixels)), np.array(pattern.energy)
        if not self._missing and pattern.valid.all():
            energy, least = _window_energies(self._centred, rows, columns, height, width)
            # A transform spreads its rounding over the block, so float32 will do only if no window is far quieter.
            if self._power / self._values.size < _SINGLE_RANGE**2 * least / pattern.pixels and self._power < 1e50:
                product = correlate(self._single_spectrum, pattern.single_spectrum) * np.float64(pattern.energy**0.5)
                return Lines(product, energy, shape_energy, pixels)
            return Lines(correlate(self._spectrum, pattern.spectrum(1)), energy, shape_energy, pixels)

        product = correlate(self._spectrum, pattern.spectrum(1))
        support = pattern.spectrum(0)
        sums, squares = correlate(self._spectrum, support), correlate(self._squares_spectrum, support)
        if self._missing:
            pixels = np.rint(correlate(self._valid_spectrum, support))
            pixels[pixels < LEAST_VALID * pattern.pixels] = np.nan
            shape_sums = correlate(self._valid_spectrum, pattern.spectrum(1))
            shape_energy = correlate(self._valid_spectrum, pattern.spectrum(2)) - shape_sums**2 / pixels
            pixels[shape_energy < pattern.energy / 2] = np.nan  # Nodata hides the object itself.
            product -= sums * shape_sums / pixels
        energy = squares - sums**2 / pixels
        energy[energy < 1e-14 * self._power + 1e-12 * squares] = 0  # The transforms' rounding, not contrast.
        return Lines(product, energy, shape_energy, pixels)

    @cached_property
    def _spectrum(self) -> np.ndarray:
        return fft.rfft2(self._centred)

    @cached_property
    def _single_spectrum(self) -> np.ndarray:
        return fft.rfft2(self._centred.astype(np.float32))

    @cached_property
    def _squares_spectrum(self) -> np.ndarray:
        return fft.rfft2(self._centred**2)

    @cached_property
    def _valid_spectrum(self) -> np.ndarray:
        return fft.rfft2(np.isfinite(self._values).astype(float), self._size)


@kernel
def _centre(values: np.ndarray, centred: np.ndarray) -> tuple[bool, float]:
    """Copy the values less their mean, with 0 for nodata. Returns whether there was any, and the sum of squares."""
    rows, columns = values.shape
    summed, count, power = 0.0, 0, 0.0
    for row in range(rows):
        for col in range(columns):
            valid = np.isfinite(values[row, col])
            summed += values[row, col] if valid else 0.0
            count += valid
    mean = summed / max(count, 1)
    for row in range(rows):
        for col in range(columns):
            gap = values[row, col] - mean if np.isfinite(values[row, col]) else 0.0
            centred[row, col] = gap
            power += gap * gap
    return count < values.size, power


@kernel
def _window_energies(values: np.ndarray, rows: int, columns: int, height: int, width: int) -> tuple[np.ndarray, float]:
    """Each window's sum of squares about its mean, and the least of those above 0.

    Down the columns, a window is the tail of one run of `height` rows and the head of the next (van Herk). A line
    holds the sums and then the sums of squares, so that one pass along it serves both.
    """
    span = columns + width - 1
    energies, least = np.empty((rows, columns)), np.full(columns, np.inf)
    tails, head = np.zeros((height + 1, 2 * span)), np.empty(2 * span)
    line, scratch, sums = np.empty(2 * span), np.empty(2 * span), np.empty(span + columns)
    for row in range(rows):
        at = row % height
        if at == 0:
            head[:] = 0.0
            for back in range(height - 1, -1, -1):
                _add(tails[back + 1], head, tails[back])
                _add_powers(tails[back], values[row + back])
        else:
            _add_powers(head, values[row + height - 1])
        _add(tails[at], head, line)
        _sum_along(line, width, scratch, sums)
        squares, out = sums[span:], energies[row]
        for col in range(columns):
            energy = squares[col] - sums[col] ** 2 / (height * width)
            is_flat = energy <= 1e-13 * squares[col]
            out[col] = 0.0 if is_flat else energy
            least[col] = least[col] if is_flat | (energy > least[col]) else energy
    return energies, least.min()


@inlined
def _add_powers(line: np.ndarray, values: np.ndarray) -> None:
    squares = line[len(line) // 2 :]
    for at in range(len(squares)):
        line[at] += values[at]
    for at in range(len(squares)):
        squares[at] += values[at] * values[at]


@inlined
def _add(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    for at in range(len(out)):
        out[at] = first[at] + second[at]


@inlined
def _sum_along(line: np.ndarray, width: int, scratch: np.ndarray, out: np.ndarray) -> None:
    """Sums of `width` neighbours, built from sums of 1, 2, 4 and so on. It overwrites `line`."""
    for at in range(len(out)):
        out[at] = 0.0
    run, done, size = 1, 0, len(line)
    while True:
        if width & run:
            part = line[done:]
            for at in range(len(out)):
                out[at] += part[at]
            done += run
        if done == width:
            return
        size -= run
        _add(line, line[run:], scratch[:size])
        line, scratch, run = scratch, line, 2 * run
