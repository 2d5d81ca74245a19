"""What the differences between the dates of a stack show of their noise. The ground's texture cancels in them."""

from collections.abc import Sequence

from gambid_cli.core.arrays import Pixels
from gambid_cli.noise.estimate.law import fitted_noise
from gambid_cli.noise.estimate.network import examine
from gambid_cli.noise.model import Noise
from gambid_cli.noise.options import NoiseOptions
from gambid_cli.noise.stabilise import Stabiliser

_DOUBT_THAT_YIELDS = 1 / 3
"""An estimate with this much doubt gives way wholly. Change and lasting speckle keep differences from being exact."""
_PLAIN_CONFLICT = 0.7
"""Speckle that lasts between dates cannot bring the ratio this low. Texture that was taken for noise can."""
_MOST_RAISED = 1.5


def deviation_ratio(samples: Sequence[Pixels], noises: Sequence[Noise], level: float) -> float | None:
    """For two dates' linear values at the same places: the noise in their difference, over what their laws expect."""
    stabiliser = Stabiliser(noises[0].working_variance, level)
    one, other = (stabiliser.forward(noises[0].to_working(sample)) for sample in samples)
    found = fitted_noise(examine(one - other), NoiseOptions("gaussian"))
    at = level + (noises[0].origin or 0)
    expected = 1 + noises[1].variance.at(at) / max(noises[0].variance.at(at), 1e-300)
    return found.sigma / expected**0.5 if found.sigma and expected > 1 else None


def corrected(noise: Noise, ratio: float) -> Noise:
    if noise.confidence is None:
        return noise
    weight = 1 if ratio < _PLAIN_CONFLICT else min((1 - noise.confidence) / _DOUBT_THAT_YIELDS, 1)
    return noise.times(min(ratio, _MOST_RAISED) ** (2 * weight))
