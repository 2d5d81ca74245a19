"""The range of Lee's improved sigma filter, which holds 90% of the noise and has the same mean as all of it."""

import math
from statistics import NormalDist
from typing import NamedTuple

_HELD = 0.9


class SigmaRange(NamedTuple):
    below: float
    above: float
    """Both in standard deviations of the noise."""
    variance: float
    """Of the noise in the range, as a share of the whole noise's."""
    skewness: float
    """Of the whole noise."""


_EDGE = NormalDist().inv_cdf((1 + _HELD) / 2)
GAUSSIAN_RANGE = SigmaRange(_EDGE, _EDGE, 1 - 2 * _EDGE * NormalDist().pdf(_EDGE) / _HELD, 0.0)


def sigma_range(looks: float) -> SigmaRange:
    """For gamma noise of up to 100,000 looks."""
    from scipy.optimize import brentq  # Here, so that refined Lee starts without SciPy.
    from scipy.special import gammainc

    def ends(log_low: float) -> tuple[float, float]:
        """The mean stays 1 where x - log x is the same at both ends."""
        height = math.exp(log_low) - log_low
        return math.exp(log_low), brentq(lambda x: x - math.log(x) - height, 1, 2 * height + 1)

    def held(shape: float, log_low: float) -> float:
        low, high = ends(log_low)
        return float(gammainc(shape, looks * high) - gammainc(shape, looks * low))

    looks = max(looks, 0.01)  # Fewer would put the lower end below the smallest float.
    log_low = brentq(lambda guess: held(looks, guess) - _HELD, -700, -1e-4)
    low, high = ends(log_low)
    variance = (1 + 1 / looks) * held(looks + 2, log_low) / _HELD - 1
    return SigmaRange((1 - low) * looks**0.5, (high - 1) * looks**0.5, variance * looks, 2 / looks**0.5)
