"""A file as a user might have it: a scene through an instrument, and then through steps of damage."""

from collections.abc import Iterable

import numpy as np
from numpy.random import Generator

from gambid_cli.core.arrays import Pixels
from gambid_cli.errors import UsageError
from gambid_cli.simulate import damage, imaging
from gambid_cli.simulate.shot import Shot

_LAST_STEPS = {"mri": ("amplitude",), "b-mode": ("picture",)}
"""What these instruments do before anyone sees their image."""
_KINDS_TAKEN = {"thermal": ("intensity",), "decibels": ("intensity",), "amplitude": ("intensity", "squared magnitude")}


def simulated(rng: Generator, scene: Pixels, instrument: str, steps: Iterable[str] = (), draws: int = 1) -> Shot:
    """From a scene with a mean of about 1, by the names in `simulate.INSTRUMENTS` and `simulate.DAMAGE`."""
    shot = getattr(imaging, instrument.replace("-", "_"))(rng, scene, draws)
    return damaged(rng, shot, (*_LAST_STEPS.get(instrument, ()), *steps))


def damaged(rng: Generator, shot: Shot, steps: Iterable[str]) -> Shot:
    for step in steps:
        if shot.kind not in _KINDS_TAKEN.get(step, (shot.kind,)):
            raise UsageError(f"--damage {step} needs radar intensity; put it first, or use --imaging radar")
        shot = getattr(damage, step)(rng, shot)
    return shot


def simulated_pair(rng: Generator, clean: Pixels, instrument: str, steps: Iterable[str]) -> tuple[Pixels, Pixels]:
    """The file and its noise-free twin, from clean values of 0 or more. NaN stays NaN."""
    holes = np.isnan(clean)
    scene = np.where(holes, 1, clean / (np.mean(clean, where=~holes) or 1)) + np.float32(1e-6)
    shot = simulated(rng, scene, instrument, steps)
    noisy, mean = (np.where(holes, np.nan, each).astype(np.float32) for each in (shot.draws[0], shot.mean))
    return noisy, mean
