"""Polarimetric covariance and coherency matrices, weighted by the Wishart distance.

Every element gets the same weights, and only positive factors follow, so the result is Hermitian and positive
semidefinite wherever the input is. A refinement would break that, and there is none.
"""

import math
from collections.abc import Sequence

import numpy as np

from gambid_cli.core.arrays import Pixels, singles
from gambid_cli.methods.base import Band, TileFilter
from gambid_cli.methods.gambid import parameters
from gambid_cli.methods.gambid.monte_carlo import ESTIMATE_SAMPLES
from gambid_cli.methods.gambid.pointwise import make_guide
from gambid_cli.methods.gambid.sampling import draw_offsets
from gambid_cli.methods.gambid.weighting import Weighting, patch_taps, reach_of, weighted_mean
from gambid_cli.methods.planes import copy_scaled, frame_of, mirror_around, planes, scratch
from gambid_cli.methods.radiometry import TARGET_REACH
from gambid_cli.methods.shell import LAST_MARGIN, Channel
from gambid_cli.noise.gamma_moments import log_bias
from gambid_cli.noise.stabilise import LINE, Curve

DIAGONALS = {2: [0, 3], 3: [0, 5, 8]}
_GUIDE_LOOKS = 8  # A matrix of fewer looks than its size has no logdet, so the guide is blurred up to about this.
_LOADING = 2e-3  # Of the span, added to the guide's diagonal: it keeps a pure target's determinant above rounding.
_ALLOWANCE, _STEEPNESS = 0.9, 2.5
_UNCHANGED = Curve(LINE, 1.0, 0.0, -np.inf, 0.0, 1.0)


def gambid_matrices(
    bands: Sequence[Band], refine: str, samples: int | None, patch: int, window: int, strength: float, seed: int
) -> TileFilter:
    """For tiles of a matrix's real elements in PolSARpro's order. The first band's noise stands for all."""
    band, size = bands[0], math.isqrt(len(bands))
    span_channel, diagonal, taps = Channel(band), DIAGONALS[size], patch_taps(patch)
    looks = min(band.noise.looks, 1e4)
    tap = float(np.clip((1 - (looks / _GUIDE_LOOKS) ** 0.5) / 2, 0, 1 / 3))
    rule = _wishart_weighting(
        band,
        size,
        looks,
        tap,
        draw_offsets(samples or ESTIMATE_SAMPLES, window, seed, parameters.SAMPLE_DEVIATION * window),
    )
    first_reach = reach_of(taps, window) + 1
    reach = LAST_MARGIN + first_reach + 1
    halo = span_channel.halo_for(reach)

    @scratch()
    def run(tile: Pixels, origin: tuple[int, int]) -> Pixels:
        frame = frame_of(tile, halo, origin, band.shape)
        box, loaded = frame.around(LAST_MARGIN), frame.around(halo - TARGET_REACH - 2).slices
        values, guides, mean = (planes(*tile.shape) for _ in range(3))
        span, background, spread, precision = planes(4, *frame.shape)
        # Each element has a hole wherever any has one.
        pixels = np.where(np.isnan(tile).any(axis=0), np.nan, tile[diagonal].sum(axis=0))
        has_holes = span_channel.load(pixels, frame, reach, span, background)
        with np.errstate(all="ignore"):
            without_target = np.where(span == 0, 1, background / span)
            for number, (element, plane) in enumerate(zip(tile, values, strict=True)):
                copy_scaled(element, 1 / span_channel.level, plane)
                plane[loaded] *= without_target[loaded]
                span_channel.fill(plane, frame, reach, has_holes, float(number in diagonal) / size)
                make_guide(plane, (tap, tap), _UNCHANGED, box.grown(first_reach), guides[number])
            guides[diagonal] += guides[diagonal].sum(axis=0) * _LOADING + 1e-8
            precision.fill(1 / strength)
            weighted_mean(guides[None], values[None], 0, precision, rule, taps, box, mean, spread, wishart=True)

            # The span gets its targets and local power back, and each matrix is scaled to it.
            inside = (..., *frame.interior.slices)
            target = np.maximum(1 - without_target[inside], 0) * tile[inside]
            matrices = mean[inside] * np.float32(span_channel.level) + target
            estimate = mean[diagonal].sum(axis=0)
        mirror_around(estimate, box, TARGET_REACH)
        restored, unrestored = span_channel.finish(frame, span, background, estimate), matrices[diagonal].sum(axis=0)
        return matrices * np.divide(restored, unrestored, out=np.ones_like(restored), where=unrestored > 0).clip(0)

    return TileFilter(halo, run, 36 * size**2 + 40)


def _wishart_weighting(band: Band, size: int, looks: float, tap: float, offsets: np.ndarray) -> Weighting:
    variance, correlation = parameters.blurred_noise((tap, tap), band.noise.correlation)
    looks = max(looks / variance, size)
    expected = 2 * sum(
        log_bias(2 * looks - i) - log_bias(looks - i) + np.log((looks - i / 2) / (looks - i)) for i in range(size)
    )
    # The kernel takes a mean over elements.
    steepness = _STEEPNESS * size**2 / (expected * (1 - parameters.correlation_at(offsets, correlation)))
    in_image = np.column_stack([np.zeros(len(offsets), np.intp), offsets])
    priors = np.ones(len(offsets), np.float32)
    return Weighting(in_image, priors, steepness.astype(np.float32), *singles(_STEEPNESS * _ALLOWANCE, 1, 0.05))
