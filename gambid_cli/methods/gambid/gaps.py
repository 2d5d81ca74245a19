"""Joint filtering of channels whose footprints differ."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.methods.base import TileFilter

_WIDTH = 15


def alone_where_others_lack(
    joint: TileFilter, prepare_alone: Callable[[int], TileFilter], dates: list[int] | None = None
) -> TileFilter:
    """A missing channel looks alike everywhere, and would blur the others. There, each takes its result alone.

    Channels are the tile's third axis from the end. `dates` are those of a stack's tile that the results are for.
    """
    alone, halo = cache(prepare_alone), joint.halo

    def run(tile: Pixels, origin: tuple[int, int]) -> Pixels:
        results = joint.run(tile, origin)
        if not np.isnan(tile.min()):
            return results
        holes = np.isnan(tile if dates is None else tile[dates])
        lonely = holes.any(axis=-3, keepdims=True) & ~holes
        for channel in range(tile.shape[-3]):
            one = np.s_[..., channel : channel + 1, :, :]
            if lonely[one].any() and (share := _share(lonely[one], halo)).any():
                results[one] += share * (alone(channel).run(np.ascontiguousarray(tile[one]), origin) - results[one])
        return results

    return replace(joint, run=run)


def _share(lonely: np.ndarray, halo: int) -> Pixels:
    """For the interior: 0 among scattered holes, rising to 1 at the rim of a solid one."""
    from scipy.ndimage import uniform_filter

    around = uniform_filter(np.float32(lonely), _WIDTH, axes=(-2, -1))[..., halo:-halo, halo:-halo]
    return np.clip(4 * around - 0.5, 0, 1)
