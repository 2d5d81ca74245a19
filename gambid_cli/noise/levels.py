"""How the noise's variance follows the level: V(m) = speckle m^2 + gain m + constant, fitted to blocks.

Texture can only add to a block's variance. So the fit follows the lower edge of the blocks: one that lies below a law
counts against it, while one above it is forgiven by as much as its low frequencies show it to be textured.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gambid_cli.core.jit import kernel
from gambid_cli.noise.blocks import Blocks
from gambid_cli.noise.bounded import solve_bounded
from gambid_cli.noise.spectrum import FLOOR, Spectrum, fit_spectrum, off_axes, texture_shape

MODEL_ERROR = 0.1
"""Real noise follows no law more closely than this, in the logarithm of its variance."""
TEXTURE_LEAK = 0.5
"""How much a block's noise estimate may rise for each unit of excess at its low frequencies."""
TAIL = 4.0
"""Degrees of freedom of the errors: few, so that scatterers and lettering are passed over."""


class Terms(NamedTuple):
    """NaN marks a term that is still to be fitted."""

    speckle: float = 0.0
    gain: float = 0.0
    constant: float = 0.0


@dataclass(frozen=True)
class Levels:
    """Each block's noise, measured without any law."""

    blocks: Blocks
    spectrum: Spectrum
    noise: np.ndarray
    errors: np.ndarray
    """(2, blocks): how far the logarithm of `noise` may lie below the truth, and above it."""
    flatness: np.ndarray
    """From 0 to 1."""

    @classmethod
    def of(cls, blocks: Blocks, textured: bool = True) -> "Levels":
        spectra, side = blocks.spectra(), blocks.side
        texture, inner = texture_shape(side), off_axes(side)
        energy = spectra @ (inner / (1 + texture)).astype(np.float32) + np.float32(1e-6)
        spectrum = fit_spectrum(spectra / energy[:, None], blocks.overlap, textured=textured)
        shape = spectrum.noise + FLOOR
        high = inner * spectrum.noise / (shape + spectrum.texture + texture) ** 2
        low = texture / (shape + 0.1 * texture) ** 2
        probes = np.stack([high / (high @ spectrum.noise), low / (low @ spectrum.noise)], 1)
        noise, coarse = np.maximum(spectra @ probes.astype(np.float32), 1e-9).T.astype(np.float64)
        chance = 2 * np.square(probes[:, 0] * spectrum.noise).sum()
        below = chance * np.maximum(blocks["kurtosis"] / 3, 1) + MODEL_ERROR**2
        above = below + (TEXTURE_LEAK * np.maximum(coarse / noise - 1, 0)) ** 2
        # White noise is probed at the highest frequencies, where real texture is weaker than its model.
        leak = probes[:, 0] @ spectrum.texture * min(0.25 + sum(spectrum.correlation), 1)
        noise *= blocks["variance"] / (1 + leak)
        return cls(blocks, spectrum, noise, np.sqrt([below, above]), (below / above) ** 2)

    @classmethod
    def by_halves(cls, blocks: Blocks) -> "Levels":
        """With a spectrum each for the dark and the bright blocks. The one that is kept is that of the bright."""
        is_bright = blocks["mean"].argsort().argsort() >= len(blocks) // 2
        dark, bright = cls.of(blocks.where(~is_bright)), cls.of(blocks.where(is_bright))

        def merged(darker: np.ndarray, brighter: np.ndarray) -> np.ndarray:
            values = np.empty((*darker.shape[:-1], len(blocks)))
            values[..., ~is_bright], values[..., is_bright] = darker, brighter
            return values

        spectrum = replace(bright.spectrum, weights=merged(dark.spectrum.weights, bright.spectrum.weights))
        measures = (merged(getattr(dark, name), getattr(bright, name)) for name in ("noise", "errors", "flatness"))
        return cls(blocks, spectrum, *measures)

    def expected(self, terms: Terms) -> np.ndarray:
        """Each block's mean variance under a law. From the mean square, it holds however the level varies inside."""
        total = terms.speckle * self.blocks.mean_square + terms.gain * self.blocks["mean"] + terms.constant
        return np.maximum(total / (1 + terms.speckle), 1e-6 * self.noise)

    def fit(self, terms: Terms, offset: float = 0.0) -> tuple[Terms, float]:
        """Fill in the NaN terms, and give the misfit as a chi-square. The constant is at least -gain * offset."""
        mean = self.blocks["mean"]
        columns = np.stack([self.blocks.mean_square, np.maximum(mean - offset, 0), np.ones_like(mean)]) / self.noise
        values = np.array(terms, np.float64)
        misfit = _fit_terms(columns, self.errors, values) / self.blocks.overlap
        speckle, gain, constant = values.tolist()
        return Terms(speckle, gain, constant - gain * offset), misfit


@kernel
def _fit_terms(columns: np.ndarray, errors: np.ndarray, terms: np.ndarray) -> float:
    """Reweighted least squares on the logarithm. `columns` holds mean square, mean and 1, over each block's noise."""
    blocks = columns.shape[1]
    free, lowest = np.zeros(3, np.bool_), np.zeros(3)
    shrink = 1.0 if np.isnan(terms[0]) else 1 / (1 + terms[0])
    for i in range(3):
        free[i] = np.isnan(terms[i])
        lowest[i] = 0.0 if free[i] else terms[i] * shrink
    values, misfit = lowest.copy(), 0.0
    for i in range(3):
        # Start each term at what it would be alone.
        if free[i]:
            first, second = 0.0, 1e-300
            for block in range(blocks):
                first += columns[i, block] / errors[1, block] ** 2
                second += (columns[i, block] / errors[1, block]) ** 2
            values[i] = first / second
    for _ in range(10):
        before = misfit
        normal, target, misfit = np.zeros((3, 3)), np.zeros(3), 0.0
        for block in range(blocks):
            law = max(
                values[0] * columns[0, block] + values[1] * columns[1, block] + values[2] * columns[2, block], 1e-9
            )
            gap = -np.log(law)
            error = errors[int(gap > 0), block]
            weight = 1 / ((error * error + gap * gap / TAIL) * law * law)
            misfit += (TAIL + 1) * np.log(1 + (gap / error) ** 2 / TAIL)
            for i in range(3):
                target[i] += weight * columns[i, block] * law * max(1 + gap, 0.1)
                for j in range(3):
                    normal[i, j] += weight * columns[i, block] * columns[j, block] * free[i]
        if abs(before - misfit) < 0.5 + 0.005 * misfit:
            break
        values = solve_bounded(normal, target, lowest)
    if free[0]:
        shrink = 1 - min(values[0], 0.95)
    for i in range(3):
        terms[i] = values[i] / shrink if free[i] else terms[i]
    return misfit
