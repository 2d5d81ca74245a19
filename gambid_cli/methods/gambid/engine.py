"""The default method: a Monte Carlo estimate and its refinement, as stages in the shell."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gambid_cli.methods.base import Band, TileFilter
from gambid_cli.methods.gambid.monte_carlo import ESTIMATE_SAMPLES, GUIDE_SAMPLES, MonteCarlo, Smoothing
from gambid_cli.methods.gambid.refinement import Refinement
from gambid_cli.methods.network.stage import Network
from gambid_cli.methods.network.unet import MAP_BYTES
from gambid_cli.methods.shell import Shell, Stage

BYTES_PER_PIXEL, JOINT_BYTES = 60, 84
_SMOOTHING = 0.5
"""With this, a strength removes about as much as it does under the Wiener filters."""


def engine(
    bands: Sequence[Band],
    refine: str,
    samples: int | None,
    patch: int,
    window: int,
    strength: float,
    seed: int,
    turns: int = 1,
) -> Shell:
    """`strength` multiplies the noise's variance: above 1 it smooths more, and below 1 it leaves some noise."""
    if refine != "network":
        stages: list[Stage] = [MonteCarlo(bands, samples or ESTIMATE_SAMPLES, patch, window, seed)]
        return Shell(bands, [*stages, Refinement(bands, strength)] if refine == "wiener" else stages, strength)
    extra = [Smoothing(bands, _SMOOTHING * (strength - 1), patch, window, seed)] if strength > 1 else []
    guide = MonteCarlo(bands, samples or GUIDE_SAMPLES, patch, window, seed)
    network = Network(bands, strength, turns, guide.reach, sum(stage.reach for stage in extra))
    return Shell(bands, [guide, network, *extra], guide_strength(bands, strength))


def guide_strength(bands: Sequence[Band], strength: float) -> float:
    """Too weak a noise would leave the guide as noisy as the image, so an uncertain one is taken at its upper end."""
    return max(strength, 1) * float(np.exp(2 * max(band.noise.uncertainty for band in bands)))


def fixed_bytes(refine: str) -> int:
    return MAP_BYTES if refine == "network" else 0


def gambid(band: Band, **tuning: Any) -> TileFilter:
    return replace(engine([band], **tuning).of_one_band(BYTES_PER_PIXEL), fixed_bytes=fixed_bytes(tuning["refine"]))
