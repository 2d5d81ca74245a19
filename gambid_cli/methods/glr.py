"""Dictionary denoising by the generalised likelihood ratio (Deledalle, Denis and Tupin, 2013).

Each patch becomes the mean of the fits of every atom, weighted by their likelihood ratios.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import median_filter

from gambid_cli.core.arrays import Pixels
from gambid_cli.matching.dictionary import epitome_patches, k_means, patches_of
from gambid_cli.matching.domain import Domain, inflation
from gambid_cli.matching.positive import LIFT_REACH, lifted, positive_template
from gambid_cli.matching.posterior import Atoms, Weighting, line_means, power_means
from gambid_cli.matching.power_fit import as_rows
from gambid_cli.methods.base import Band, TileFilter
from gambid_cli.methods.holes import fill_holes

# Tuned on scikit-image's photographs, at 1 to 30 looks.
_TEMPERATURE = 1.3  # Above 1, since each atom's contrast is fitted to the noise as well as to the signal.
_DISTRUST = 4  # A patch's weight falls as this power of its misfit.
_DRAWS = 32
_SCATTERER, _GROUND = 1000, 5  # A pixel this many times the median of a window this wide is set aside.
_RANGE = 1e12  # Pixels are kept within this factor of the band's level, so that their squares fit float32.


def glr(
    band: Band,
    criterion: str,
    dictionary: np.ndarray | None,
    atoms: int | None,
    patch: int | None,
    strength: float,
    seed: int,
) -> TileFilter:
    """`dictionary` is a clean image to take atoms from, in place of the dead leaves; `atoms` reduces it by k-means.

    Without `patch`, the size follows the noise: about 5 at 10 looks and 10 at one look.
    """
    size = patch or _patch_for(band)
    patches = epitome_patches(size, seed) if dictionary is None else patches_of(np.asarray(dictionary), size, seed)
    denoiser = _Denoiser(band, criterion, k_means(patches, atoms, seed) if atoms else patches, strength)
    return TileFilter(
        denoiser.halo, denoiser.run, bytes_per_pixel=64 + 32 * size**2 // denoiser.step**2, largest_tile=64
    )


def _patch_for(band: Band) -> int:
    """Larger where the noise is stronger against the scene's own contrast, or is correlated."""
    domain = Domain("stabilised-glr", band.noise, band.level)
    sample = np.clip(band.sample, None, _RANGE * band.level)
    values = domain.values(sample[sample > (0 if domain.takes_logs else -_RANGE * band.level)])
    contrast = max(float(values.var(dtype=np.float64)) - 1, 0.1) if values.size else 1.0
    return min(round(3.3 + 6.5 * (domain.covariance.sum() ** 0.5 / contrast) ** 0.5), 12)


class _Denoiser:
    def __init__(self, band: Band, criterion: str, atoms: np.ndarray, strength: float) -> None:
        self._band, self._domain, self._size = band, Domain(criterion, band.noise, band.level), atoms.shape[-1]
        self.step = 1 if self._size < 7 else 2
        self.halo = 3 * self._size - 1 + LIFT_REACH + _GROUND // 2
        self._atoms = Atoms.of(self._domain.shape(atoms))
        shapes = self._atoms.shapes[: len(atoms), : self._atoms.pixels].reshape(atoms.shape)
        # Correlated noise looks like signal: it counts for as much more as it inflates a typical atom's product.
        temperature = _TEMPERATURE * strength * (inflation(shapes, self._domain.covariance) if shapes.any() else 1.0)
        self._weighting = Weighting(1 / temperature, self._domain.is_glr)
        if self._domain.law:
            logs = np.log(positive_template(atoms))
            self._logs = as_rows(logs - logs.mean((1, 2), keepdims=True))

    def run(self, tile: Pixels, origin: tuple[int, int]) -> Pixels:
        level, reach = self._band.level, self._size - 1
        largest = min(_RANGE * level, 1e38)
        pixels = np.clip(tile, -largest, largest)
        if self._domain.takes_logs:  # Solid zeros become holes, and are put back at the end.
            pixels = np.maximum(lifted(pixels), np.float32(max(level / _RANGE, 1e-37)))
        edge, interior = self.halo - reach, (slice(self.halo, -self.halo),) * 2
        filled = fill_holes(pixels, self._size, level)
        if self._domain.takes_logs:  # A scatterer would brighten every patch that holds it.
            ground = median_filter(filled, _GROUND)
            filled = np.where(filled / _SCATTERER > ground, ground, filled)
        filled = filled[edge:-edge, edge:-edge]
        denoised = self._with_scatterers(self._denoised(filled, origin)[reach:-reach, reach:-reach], tile[interior])
        return np.where(np.isnan(pixels[interior]), np.float32(0), denoised)

    def _denoised(self, pixels: Pixels, origin: tuple[int, int]) -> Pixels:
        domain, size = self._domain, self._size
        top, left = (at % self.step for at in origin)  # Patches lie on a grid that is fixed on the scene.

        def patches(image: Pixels) -> np.ndarray:
            return sliding_window_view(image, (size, size))[top :: self.step, left :: self.step]

        values = domain.values(pixels)
        noisy = np.array(patches(values)).reshape(-1, size * size)
        if domain.law:
            exact = as_rows(patches(domain.exact_values(pixels, values)))
            fitted = power_means(noisy, self._atoms, self._weighting, exact, self._logs, domain.law, _DRAWS)
            estimates = domain.exact_pixels(fitted[:, : size * size])
            gaps = domain.values(np.maximum(estimates, np.float32(1e-37))) - noisy
            estimates = np.sqrt(estimates)  # A mean of amplitudes lets less of a bright side across an edge.
        else:
            estimates = line_means(noisy, self._atoms, self._weighting)
            gaps = estimates - noisy
        # Plain correlation knows nothing of the noise, so it cannot tell a poor fit from a good one.
        misfits = np.ones(len(gaps)) if domain.is_raw else np.maximum((gaps**2).mean(1, dtype=np.float64), 1)
        rows, columns = patches(values).shape[:2]
        weights, estimates = misfits.reshape(rows, columns) ** -_DISTRUST, estimates.reshape(rows, columns, size, size)
        sums, masses = np.zeros(pixels.shape), np.full(pixels.shape, np.finfo(float).tiny)
        for row, col in np.ndindex(size, size):
            for target, part in (sums, weights * estimates[:, :, row, col]), (masses, weights):
                target[top + row :: self.step, left + col :: self.step][:rows, :columns] += part
        return np.square(sums / masses).astype(np.float32) if domain.law else domain.pixels(sums / masses)

    def _with_scatterers(self, denoised: Pixels, noisy: Pixels) -> Pixels:
        """No atom is a single point, so pixels that the noise cannot explain keep their value."""
        noise, estimate = self._band.noise, denoised.astype(np.float64)
        deviation = np.sqrt(np.maximum(noise.at(estimate), 0))
        return np.where(noisy > estimate + (5 + 9 * noise.speckle**0.5) * deviation + 4 * noise.gain, noisy, denoised)
