"""The straight-line fit of a template at every position in a block of an image, from sums over its windows.

All sums are float64, and none is a running sum, so dark ground keeps its digits beside a scatterer 60 dB up.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import fft

from gambid_cli.jit import kernel

LEAST_VALID = 0.9
"""A window is scored if it has data under this share of the template's pixels."""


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

    def spectrum(self, power: int) -> np.ndarray:
        return self._first if power == 1 else np.conj(fft.rfft2(self.valid * self.centred**power, self._size))

    @cached_property
    def _first(self) -> np.ndarray:
        return np.conj(fft.rfft2(self.centred, self._size))


class Block:
    """Values to search, with NaN for nodata. It keeps the transforms that several templates share."""

    def __init__(self, values: np.ndarray, size: tuple[int, int]) -> None:
        self._shape, self._size = values.shape, size
        self._centred = np.zeros(size)
        self._missing, self._power = _centre(values, self._centred)
        self._values = values
        self._spectrum = fft.rfft2(self._centred)

    def lines(self, pattern: Pattern) -> Lines:
        height, width = pattern.valid.shape
        rows, columns = self._shape[0] - height + 1, self._shape[1] - width + 1

        def correlate(spectrum: np.ndarray, other: np.ndarray) -> np.ndarray:
            return fft.irfft2(spectrum * other, self._size, overwrite_x=True)[:rows, :columns]

        product = correlate(self._spectrum, pattern.spectrum(1))
        pixels, shape_energy = np.array(float(pattern.pixels)), np.array(pattern.energy)
        if not self._missing and pattern.valid.all():
            energy = _window_energies(self._centred, rows, columns, height, width)
            return Lines(product, energy, shape_energy, pixels)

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
def _window_energies(values: np.ndarray, rows: int, columns: int, height: int, width: int) -> np.ndarray:
    """Down the columns, a window is the tail of one run of `height` rows and the head of the next (van Herk)."""
    span = columns + width - 1
    energies = np.empty((rows, columns))
    tails, head = np.zeros((height + 1, 2, span)), np.empty((2, span))
    line, scratch, sums = np.empty(span), np.empty(span), np.empty((2, columns))
    for row in range(rows):
        at = row % height
        if at == 0:
            head[:] = 0.0
            for back in range(height - 1, -1, -1):
                _add_powers(tails[back + 1], values[row + back], tails[back])
        else:
            _add_powers(head, values[row + height - 1], head)
        for power in range(2):
            _add(tails[at, power], head[power], line)
            _sum_along(line, width, scratch, sums[power])
        for col in range(columns):
            energy = sums[1, col] - sums[0, col] ** 2 / (height * width)
            energies[row, col] = energy if energy > 1e-13 * sums[1, col] else 0.0
    return energies


@kernel
def _add_powers(before: np.ndarray, values: np.ndarray, after: np.ndarray) -> None:
    for at in range(before.shape[1]):
        after[0, at] = before[0, at] + values[at]
    for at in range(before.shape[1]):
        after[1, at] = before[1, at] + values[at] * values[at]


@kernel
def _add(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    for at in range(len(out)):
        out[at] = first[at] + second[at]


@kernel
def _sum_along(line: np.ndarray, width: int, scratch: np.ndarray, out: np.ndarray) -> None:
    """Sums of `width` neighbours, built from sums of 1, 2, 4 and so on. It overwrites `line`."""
    out[:] = 0.0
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
