"""What is known about a band's noise."""

import math
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

Level = TypeVar("Level", float, np.ndarray)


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

    def at(self, level: Level) -> Level:
        return (self.speckle * level + self.gain) * level + self.constant

    @property
    def looks(self) -> float:
        return 1 / self.speckle if self.speckle else math.inf

    def white_share(self, level: float) -> float:
        """How much of the variance a detector adds beside speckle. That part has none of the speckle's correlation."""
        if not self.speckle or self.constant <= 0:
            return 0.0
        return self.constant / float(self.at(max(level, 0.0)))
