"""Small square blocks of a sample, with the statistics that the estimators work from."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gambid_cli.core.jit import kernel
from gambid_cli.noise import sampling

SIDE = 16
"""Wide enough to tell texture from noise that correlates by 0.8, and small enough to find flat ground."""
SMALLEST_SIDE = 4
SMALL = 112
ENOUGH = 16
FEWEST_UNLAPPED, MOST = 150, 1024

STATISTICS = ("valid", "mean", "variance", "skewness", "kurtosis", "at_bottom", "at_top", "not_positive", "solid")
_RECORD = np.dtype([(name, np.float64) for name in STATISTICS])


@dataclass(frozen=True)
class Blocks:
    pixels: np.ndarray
    """(blocks, side, side), with each block's mean in place of nodata."""
    statistics: np.ndarray
    """A record for each block. Counts are given as shares of its pixels."""
    overlap: float
    """How many blocks hold each pixel."""

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.statistics[name]

    def where(self, kept: np.ndarray) -> "Blocks":
        return self if kept.all() else Blocks(self.pixels[kept], self.statistics[kept], self.overlap)

    def preferring(self, kept: np.ndarray) -> "Blocks":
        """These blocks if there are enough of them, else all."""
        return self.where(kept) if kept.sum() >= min(ENOUGH * self.overlap, len(self) / 4) else self

    @property
    def side(self) -> int:
        return self.pixels.shape[-1]

    @property
    def mean_square(self) -> np.ndarray:
        return self["mean"] ** 2 + self["variance"]

    @property
    def _levels(self) -> np.ndarray:
        return self["mean"].astype(np.float32)[:, None, None]

    def logarithms(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The centred logarithms of the blocks whose weight counts, and those weights scaled to a sum of 1."""
        kept = weights > 0.02 * weights.max()
        pixels, mean = self.pixels[kept], self._levels[kept]
        logs = np.log(np.maximum(pixels / mean, 1e-4))
        # A zero's logarithm would outweigh all the others.
        logs = _refilled(logs, (pixels <= 0) | (pixels == mean))
        return logs - logs.mean((1, 2), keepdims=True), weights[kept] / weights[kept].sum()

    def value_step(self) -> float:
        """The step to which the values are rounded, or 0 if they are not."""
        values = self.pixels[:: 1 + len(self) // 8]
        gaps = np.diff(np.unique(values))
        step = np.median(gaps) if 0 < len(gaps) < 0.7 * values.size else 0
        return float(step) if step and (np.abs(gaps - step) < 0.01 * step).mean() > 0.5 else 0.0

    def spectra(self) -> np.ndarray:
        """Squared DCT coefficients as (blocks, side * side), in units of each block's variance."""
        centred = self.pixels - self._levels
        centred *= ((self["variance"] * self["valid"]) ** -0.5).astype(np.float32)[:, None, None]
        return _powers(centred)

    def root_spectra(self) -> np.ndarray:
        """The same for the fourth root of the pixels, in units of that root's mean square."""
        roots = np.sqrt(np.sqrt(np.maximum(self.pixels, 0)))
        powers = _powers(_refilled(roots, self.pixels == self._levels) if self["valid"].min() < 1 else roots)
        return powers / (powers.mean(1) * self["valid"].astype(np.float32))[:, None]


def noisy_blocks(sample: np.ndarray) -> Blocks:
    """The blocks that can show the noise: not constant, saturated, partly fill or mostly nodata. There may be none."""
    sample = np.asarray(sample, np.float32).reshape(-1, *sample.shape[-2:])
    if min(sample.shape[1:]) < SMALLEST_SIDE:
        sample = _folded(sample)
    side = min(SIDE, *sample.shape[1:])
    # Flat ground is narrow in a small picture, as is the valid ground of some large ones.
    is_small = sample.shape[1] * sample.shape[2] < SMALL**2 and sample.shape[1:] != (sampling.SIDE,) * 2
    blocks = _cut(sample, min(side, SIDE // 2) if is_small else side)
    return _cut(sample, SIDE // 2) if len(blocks) < ENOUGH and blocks.side == SIDE else blocks


@cache
def dct_basis(side: int) -> np.ndarray:
    """Orthonormal, a frequency to a row."""
    basis = np.cos(np.pi * np.arange(side)[:, None] * (np.arange(side) + 0.5) / side)
    return (basis / np.linalg.norm(basis, axis=1, keepdims=True)).astype(np.float32)


def cumulants(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The second and the third of each block."""
    squares = centred * centred
    return squares.mean((1, 2)) + 1e-15, (squares * centred).mean((1, 2))


def _refilled(values: np.ndarray, holes: np.ndarray) -> np.ndarray:
    """The mean of the pixels is not the mean of a function of them, so holes need filling again."""
    if not holes.any():
        return values
    counts = np.maximum((~holes).sum((1, 2), keepdims=True), 1).astype(np.float32)
    return np.where(holes, np.where(holes, 0, values).sum((1, 2), keepdims=True) / counts, values)


def _powers(pixels: np.ndarray) -> np.ndarray:
    basis = dct_basis(pixels.shape[-1])
    return np.square(basis @ pixels @ basis.T.copy()).reshape(len(pixels), -1)


def _folded(sample: np.ndarray) -> np.ndarray:
    """A thin image's pixels, laid out in squares."""
    line = (sample if sample.shape[2] >= sample.shape[1] else sample.swapaxes(1, 2)).ravel()
    side = max(1, min(SIDE, math.isqrt(line.size)))
    return line[: line.size // side**2 * side**2].reshape(-1, side, side)


def _cut(sample: np.ndarray, side: int) -> Blocks:
    if side < SMALLEST_SIDE or not sample.size:
        return Blocks(np.empty((0, side, side), np.float32), np.empty(0, _RECORD), 1)
    step = side if sample.size >= FEWEST_UNLAPPED * side**2 else side // 2
    sample = sample[:: math.ceil(sample.size / (2 * MOST * side**2))]
    pixels = sliding_window_view(sample, (side, side), (1, 2))[:, ::step, ::step].copy().reshape(-1, side, side)
    table = np.zeros((len(pixels), len(STATISTICS)))
    _describe(pixels.reshape(len(pixels), -1), side, table)
    blocks = Blocks(pixels, table.view(_RECORD)[:, 0], max(1, pixels.size / sample.size))
    varied = (blocks["solid"] == 0) & (blocks["at_top"] < 0.45)
    varied &= (blocks["variance"] > 1e-72) & (blocks.mean_square < 1e72)  # Float32 must hold the root and its inverse.
    blocks = blocks.where(varied & (blocks["valid"] >= 0.15))
    blocks = blocks.preferring(blocks["valid"] >= 0.5)
    blocks = blocks.preferring(blocks["valid"] == 1)
    return blocks.preferring(blocks["at_top"] <= max(0.02, 2 / side**2))


@kernel
def _describe(blocks: np.ndarray, side: int, table: np.ndarray) -> None:
    """Fill in a row of STATISTICS for each block, and replace its nodata by its mean."""
    size = blocks.shape[1]
    bottom, top = np.float32(np.inf), np.float32(-np.inf)
    for value in blocks.reshape(-1):
        if value < bottom and value > -np.inf:
            bottom = value
        if value > top and value < np.inf:
            top = value
    for index in range(len(blocks)):
        block, row = blocks[index], table[index]
        count, at_bottom, at_top, not_positive = 0, 0, 0, 0
        total = np.float64(0)
        for k in range(size):
            finite = abs(block[k]) < np.inf
            count += finite
            total += block[k] if finite else np.float32(0)
            at_bottom += block[k] == bottom
            at_top += block[k] == top
            not_positive += block[k] <= 0
        if count < 2:
            continue
        # Sparse counts tie as often far apart as side by side. Fill and noise-free shapes do not.
        near, far, reach = 0, 0, (side + 1) * (side // 2)
        for k in range(size - side):
            near += (block[k] == block[k + 1]) & (block[k] == block[k + side])
        for k in range(size - reach):
            far += (block[k] == block[k + reach]) & (block[k] == block[k + 1])
        ties = near / (size - side)
        solid = ties - far / (size - reach) > 0.12 or (ties > 0.4 and at_bottom < 0.4 * size)

        mean = total / count
        if count < size:
            for k in range(size):
                block[k] = block[k] if abs(block[k]) < np.inf else mean
        second, third, fourth = 0.0, 0.0, 0.0
        for k in range(size):
            gap = block[k] - mean
            second += gap * gap
            third += gap * gap * gap
            fourth += gap * gap * gap * gap
        variance = second / count if second > count * (1e-6 * mean) ** 2 else 0.0
        row[0], row[1], row[2] = count / size, mean, variance
        row[3], row[4] = third / count / (variance * np.sqrt(variance)), fourth / count / (variance * variance)
        row[5], row[6], row[7], row[8] = at_bottom / size, at_top / size, not_positive / size, solid
