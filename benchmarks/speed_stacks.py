"""Stacks beside the same dates filtered one by one, and joint channels beside separate ones."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np

import gambid_cli
from benchmarks.inputs import dates
from benchmarks.timing import Comparison, denoise
from gambid_cli.simulate.scenes import scene


def comparisons(scratch: Path) -> Iterable[Comparison]:
    denoise(dates(scratch, 64, 3), scratch, "--stack")()  # Long runs are timed once, so compile first.
    for side, count, flags in ((4096, 30, ("--memory", "2G")), (512, 200, ())):
        folder, name = dates(scratch, side, count), f"--stack, {count} dates of {side}x{side}"
        ours, apart = denoise(folder, scratch, "--stack", *flags), denoise(folder, scratch, *flags)
        yield Comparison(name, ours, "one by one", apart, count * side**2 / 1e6, 1 / 2)
    images = gambid_cli.synthesize(np.array([scene("sar", 2048)] * 8), looks=1)
    for mode, name, count, target in (
        ("stack", "8 one-look dates", 8, 1 / 2),
        ("volume", "8 slices", 8, 1 / 3),
        ("joint", "2 channels", 2, 0),
    ):
        apart = partial(gambid_cli.denoise, images[:count])
        together, megapixels = partial(apart, **{mode: True}), images[:count].size / 1e6
        yield Comparison(f"{mode}, {name} in an array", together, "one by one", apart, megapixels, target)
