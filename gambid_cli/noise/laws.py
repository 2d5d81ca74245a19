"""The one law of noise that methods see: a variance that is quadratic in the signal."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gambid_cli.core.jit import inlined
from gambid_cli.core.simd import Vector, maximum


@dataclass(frozen=True)
class Variance:
    """The noise as methods see it: zero mean, with variance V(m) = speckle m^2 + gain m + constant at level m."""

    speckle: float = 0.0
    """1 / looks."""
    gain: float = 0.0
    constant: float = 0.0
    """The additive variance. A detector's offset can make it negative when there is a gain."""
    correlation: tuple[float, float] = (0.0, 0.0)
    """Of the noise in adjacent rows, and in adjacent columns. At lag d it is taken as correlation^(d^2)."""
    uncertainty: float = 0.0
    """How far the logarithm of the true deviation strays from this law's, over the image. It is 0 if flags gave it."""

    def at[Level: (float, np.ndarray)](self, level: Level) -> Level:
        return (self.speckle * level + self.gain) * level + self.constant

    def in_units_of(self, unit: float) -> Variance:
        """The same noise, for the values divided by `unit`."""
        return replace(self, gain=self.gain / unit, constant=self.constant / unit**2)

    def times(self, factor: float) -> Variance:
        return replace(self, speckle=self.speckle * factor, gain=self.gain * factor, constant=self.constant * factor)

    def terms(self, least: float = 0.0) -> VarianceTerms:
        return VarianceTerms(float(self.speckle), float(self.gain), float(self.constant), float(least))

    @property
    def looks(self) -> float:
        return 1 / self.speckle if self.speckle else math.inf

    def white_share[Level: (float, np.ndarray)](self, level: Level) -> Level:
        """How much of the variance a detector adds beside speckle. That part has none of the speckle's correlation.

        With a gain too, the constant comes from thermal noise that was subtracted, and that is speckle itself.
        """
        if not self.speckle or self.gain or self.constant <= 0:
            return 0.0 * level
        return self.constant / self.at((level + abs(level)) / 2)


class VarianceTerms(NamedTuple):
    """A `Variance` as kernels take it, with a floor."""

    speckle: float
    gain: float
    constant: float
    least: float


@inlined
def unfloored_variance_at(level: Vector, terms: VarianceTerms) -> Vector:
    return (level * terms.speckle + terms.gain) * level + terms.constant


@inlined
def variance_at(level: Vector, terms: VarianceTerms) -> Vector:
    """The floor where the level is NaN."""
    return maximum(unfloored_variance_at(level, terms), terms.least)
