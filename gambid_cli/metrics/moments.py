"""Sums that add up over tiles, so that a scene of any size is scored a piece at a time."""

import math
from dataclasses import astuple, dataclass

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import kernel


@dataclass(frozen=True)
class Moments:
    """Of paired values a and b, over the pairs in which both are finite."""

    count: float
    a: float
    b: float
    aa: float
    bb: float
    ab: float

    @classmethod
    def of(cls, a: Pixels, b: Pixels) -> Moments:
        return cls(*_sum_pairs(np.ravel(a), np.ravel(b)))

    def __add__(self, other: Moments) -> Moments:
        return Moments(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))

    @property
    def mean(self) -> float:
        return quotient(self.a, self.count)

    @property
    def variance(self) -> float:
        return float(np.maximum(quotient(self.aa, self.count) - self.mean**2, 0))

    @property
    def correlation(self) -> float:
        spreads = (self.count * self.aa - self.a**2) * (self.count * self.bb - self.b**2)
        return (self.count * self.ab - self.a * self.b) / math.sqrt(spreads) if spreads > 0 else math.nan


@kernel
def _sum_pairs(first: Pixels, second: Pixels) -> tuple[float, float, float, float, float, float]:
    count = sum_a = sum_b = sum_aa = sum_bb = sum_ab = 0.0
    for index in range(first.size):
        valid = np.isfinite(first[index]) & np.isfinite(second[index])
        a = np.float64(first[index]) if valid else 0.0
        b = np.float64(second[index]) if valid else 0.0
        count += 1.0 if valid else 0.0
        sum_a += a
        sum_b += b
        sum_aa += a * a
        sum_bb += b * b
        sum_ab += a * b
    return count, sum_a, sum_b, sum_aa, sum_bb, sum_ab


def quotient(top: float, bottom: float) -> float:
    """Infinite or NaN, not an error, where the bottom is 0."""
    with np.errstate(all="ignore"):
        return float(np.float64(top) / bottom)


def decibels(top: float, bottom: float) -> float:
    """NaN where the two differ in sign."""
    with np.errstate(all="ignore"):
        return float(10 * np.log10(quotient(top, bottom)))
