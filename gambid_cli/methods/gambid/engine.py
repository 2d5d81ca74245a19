"""The default method: a Monte Carlo estimate and its Wiener refinement, as stages in the shell."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gambid_cli.methods.base import Band, TileFilter
from gambid_cli.methods.gambid.gaps import alone_where_others_lack
from gambid_cli.methods.gambid.monte_carlo import MonteCarlo
from gambid_cli.methods.gambid.refinement import Refinement
from gambid_cli.methods.shell import Shell, Stage

BYTES_PER_PIXEL, JOINT_BYTES = 64, 84


def engine(
    bands: Sequence[Band], refine: str, samples: int, patch: int, window: int, strength: float, seed: int
) -> Shell:
    """`strength` multiplies the noise's variance: above 1 it smooths more, and below 1 it leaves some noise."""
    stages: list[Stage] = [MonteCarlo(bands, samples, patch, window, seed)]
    if refine == "wiener":
        stages.append(Refinement(bands, strength))
    return Shell(bands, stages, strength)


def gambid(band: Band, **tuning: Any) -> TileFilter:
    return engine([band], **tuning).of_one_band(BYTES_PER_PIXEL)


def gambid_joint(bands: Sequence[Band], **tuning: Any) -> TileFilter:
    """For tiles of (channel, row, column). The channels share their weights, and each has its own noise."""

    def prepare(bands: Sequence[Band]) -> TileFilter:
        shell = engine(bands, **tuning)
        return TileFilter(shell.halo, lambda tile, at: np.stack(shell.run(tile, at)), JOINT_BYTES * len(bands))

    return alone_where_others_lack(prepare(bands), lambda channel: prepare([bands[channel]]))
