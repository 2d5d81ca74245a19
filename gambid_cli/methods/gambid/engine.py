"""The default method: a Monte Carlo estimate and its refinement, as stages in the shell."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gambid_cli.methods.base import Band, TileFilter
from gambid_cli.methods.gambid.gaps import alone_where_others_lack
from gambid_cli.methods.gambid.monte_carlo import ESTIMATE_SAMPLES, GUIDE_SAMPLES, MonteCarlo
from gambid_cli.methods.gambid.others import OtherBands
from gambid_cli.methods.gambid.refinement import Refinement
from gambid_cli.methods.network.stage import Network
from gambid_cli.methods.shell import Shell, Stage

BYTES_PER_PIXEL, JOINT_BYTES = 64, 84


def engine(
    bands: Sequence[Band],
    refine: str,
    samples: int | None,
    patch: int,
    window: int,
    strength: float,
    seed: int,
    turns: int = 1,
    is_stacked: bool = False,
) -> Shell:
    """`strength` multiplies the noise's variance: above 1 it smooths more, and below 1 it leaves some noise."""
    if refine != "network":
        stages: list[Stage] = [MonteCarlo(bands, samples or ESTIMATE_SAMPLES, patch, window, seed)]
        return Shell(bands, [*stages, Refinement(bands, strength)] if refine == "wiener" else stages, strength)
    stages = [OtherBands(bands)] if len(bands) > 1 and not is_stacked else []
    stages += [MonteCarlo(bands, samples or GUIDE_SAMPLES, patch, window, seed), Network(bands, strength, turns)]
    return Shell(bands, stages, guide_strength(bands, strength))


def guide_strength(bands: Sequence[Band], strength: float) -> float:
    """Too weak a noise would leave the guide as noisy as the image, so an uncertain one is taken at its upper end."""
    return max(strength, 1) * float(np.exp(2 * max(band.noise.uncertainty for band in bands)))


def gambid(band: Band, **tuning: Any) -> TileFilter:
    return engine([band], **tuning).of_one_band(BYTES_PER_PIXEL)


def gambid_joint(bands: Sequence[Band], **tuning: Any) -> TileFilter:
    """For tiles of (channel, row, column). The channels share their weights, and each has its own noise."""

    def prepare(bands: Sequence[Band]) -> TileFilter:
        shell = engine(bands, **tuning)
        return TileFilter(shell.halo, lambda tile, at: np.stack(shell.run(tile, at)), JOINT_BYTES * len(bands))

    return alone_where_others_lack(prepare(bands), lambda channel: prepare([bands[channel]]))
