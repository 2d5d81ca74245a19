"""`--method learned`: stabilise the noise, run the network, and give back point targets and local power."""

import numpy as np

from gambid_cli.arrays import Pixels
from gambid_cli.errors import InputError
from gambid_cli.methods import radiometry
from gambid_cli.methods.base import Band, TileFilter
from gambid_cli.methods.holes import mirror_into_holes
from gambid_cli.methods.learned.inputs import STRIDE, network_inputs
from gambid_cli.methods.learned.runtime import shipped_network
from gambid_cli.methods.planes import Box, copy_scaled, frame_of, planes
from gambid_cli.noise.laws import Variance
from gambid_cli.noise.stabilise import Stabiliser

FEWEST_LOOKS = 0.5
MOST_CORRELATION = 0.92

_MARGIN = 80
"""How far the network sees, from as far out as `radiometry.restore` reads. A whole number of its cells."""
_HOLE_REACH = 12
_HALO = _MARGIN + 2 * _HOLE_REACH + radiometry.TARGET_REACH + 1
_BYTES_PER_PIXEL = 180


def learned(band: Band) -> TileFilter:
    _refuse_untrained(band.noise)
    # In units of the band's level, as the last step wants, and so that no scale can overflow.
    given, level = band.noise, band.level
    noise = Variance(given.speckle, given.gain / level, given.constant / level**2, given.correlation)
    network, stabiliser, law = shipped_network(), Stabiliser(noise, 1.0), radiometry.law_of(given, level)
    stand_in = _stand_in_for_zeros(band)

    def estimate_from(ground: Pixels) -> Pixels:
        filled = np.pad(ground, [(0, -side % STRIDE) for side in ground.shape], "symmetric")
        if stand_in:
            filled[filled <= 0] = stand_in
        return stabiliser.level_at(network(network_inputs(filled, noise, stabiliser)))

    def run(tile: Pixels, origin: tuple[int, int]) -> Pixels:
        interior, scene = frame_of(tile, _HALO, origin, band.shape)
        seen = interior.padded(_MARGIN)
        wider = seen.padded(2 * _HOLE_REACH)
        noisy, ground, estimate = (planes(name, *tile.shape) for name in ("noisy", "ground", "spare"))
        has_holes = copy_scaled(tile, 1 / level, noisy)
        radiometry.take_out_targets(noisy, law, wider, estimate, ground)
        if has_holes:
            mirror_into_holes(_part(ground, wider), _HOLE_REACH, 1.0)
        known = _part(estimate, seen)
        known[...] = estimate_from(_part(ground, seen))[: known.shape[0], : known.shape[1]]
        radiometry.put_back_targets(noisy, ground, interior.padded(radiometry.REACH), estimate)
        return radiometry.restore(noisy, estimate, law, interior, scene, level)

    return TileFilter(_HALO, run, _BYTES_PER_PIXEL)


def _part(plane: Pixels, box: Box) -> Pixels:
    return plane[box.top : box.bottom, box.left : box.right]


def _refuse_untrained(noise: Variance) -> None:
    if noise.looks < FEWEST_LOOKS:
        problem = f"{FEWEST_LOOKS:g} looks or more, not {noise.looks:.2g}"
    elif not 0 <= min(noise.correlation) <= max(noise.correlation) <= MOST_CORRELATION:
        problem = "correlations from 0 to {:g}, not {:.3g},{:.3g}".format(MOST_CORRELATION, *noise.correlation)
    else:
        return
    raise InputError(f"--method learned was trained on {problem}; use --method gambid")


def _stand_in_for_zeros(band: Band) -> float:
    """Under pure speckle a zero is a dark value rounded or clipped, but its logarithm would be a deep pit.

    The stand-in, in units of the band's level, is a twentieth of what as many of the darkest other pixels reach.
    """
    if band.noise.gain or band.noise.constant:
        return 0.0
    values = band.sample[np.isfinite(band.sample)]
    positive = values[values > 0]
    if not positive.size:
        return 0.0
    share = min(1 - positive.size / values.size + 0.001, 0.2)
    return float(np.quantile(positive, share)) / band.level / 20
