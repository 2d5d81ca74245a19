"""Moments of the logarithm of unit-mean gamma speckle, without the 0.2 s that importing SciPy costs."""

import math

_SERIES_START = 10  # From here on the asymptotic series are good to 1e-10.


def log_bias(looks: float) -> float:
    """E[log speckle] = digamma(L) - log L, which is below 0."""
    steps = max(0, math.ceil(_SERIES_START - looks))
    x = looks + steps
    series = -1 / (2 * x) - 1 / (12 * x**2) + 1 / (120 * x**4) - 1 / (252 * x**6)
    return series + math.log(x / looks) - sum(1 / (looks + k) for k in range(steps))


def log_variance(looks: float) -> float:
    """var(log speckle) = trigamma(L)."""
    steps = max(0, math.ceil(_SERIES_START - looks))
    x = looks + steps
    series = 1 / x + 1 / (2 * x**2) + 1 / (6 * x**3) - 1 / (30 * x**5) + 1 / (42 * x**7)
    return series + sum(1 / (looks + k) ** 2 for k in range(steps))


def log_correlation(looks: float, correlation: float) -> float:
    """The correlation of two pixels' logarithms, given that of their intensities."""
    term, covariance = 1 / looks, 0.0  # term is Beta(k, L).
    for k in range(1, 200):
        covariance += correlation**k * term / k
        term *= k / (k + looks)
    return covariance / log_variance(looks)
