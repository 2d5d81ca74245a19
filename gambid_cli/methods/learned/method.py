"""`--method learned`: stabilise the noise, run the network, and give back point targets and local power."""

import numpy as np

from gambid_cli.errors import InputError
from gambid_cli.methods.base import Band, TileFilter
from gambid_cli.methods.learned.inputs import STRIDE, network_inputs
from gambid_cli.methods.learned.runtime import shipped_network
from gambid_cli.methods.planes import planes
from gambid_cli.methods.shell import Shell, Work
from gambid_cli.noise.laws import Variance
from gambid_cli.noise.stabilise import Stabiliser

FEWEST_LOOKS = 0.5
MOST_CORRELATION = 0.92

_HOLE_REACH = 12
_BYTES_PER_PIXEL = 180


def learned(band: Band) -> TileFilter:
    _refuse_untrained(band.noise)
    return Shell([band], [Network(band)], hole_reach=_HOLE_REACH, past_edges=True).of_one_band(_BYTES_PER_PIXEL)


class Network:
    """A `Stage` for one channel."""

    reach = 60
    """With the shell's last margin, this is a whole number of the network's cells."""

    def __init__(self, band: Band) -> None:
        self._noise = band.noise.in_units_of(band.level)
        self._network, self._stabiliser = shipped_network(), Stabiliser(self._noise, 1.0)
        self._stand_in = _stand_in_for_zeros(band)

    def run(self, work: Work, margin: int) -> None:
        seen = work.frame.around(margin + self.reach)
        values = np.pad(work.values[0][seen.slices], [(0, -side % STRIDE) for side in seen.shape], "symmetric")
        if self._stand_in:
            values[values <= 0] = self._stand_in
        estimate = self._stabiliser.level_at(self._network(network_inputs(values, self._noise, self._stabiliser)))
        work.estimate = planes(1, *work.frame.shape)
        work.estimate[0][seen.slices] = estimate[: seen.height, : seen.width]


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
