"""Template matching against scikit-image and OpenCV, and the exact search against our own correlation.

Ours is the whole of `gambid.match`: it also estimates the noise, picks the hits and calibrates their false alarms,
where the peers only make a score map.
"""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import cv2
from skimage.feature import match_template

import gambid_cli
from benchmarks.timing import Comparison

SIDE, TEMPLATE = 4096, 32


def comparisons(scratch: Path) -> Iterable[Comparison]:
    scene = gambid_cli.synthesize("sar", size=SIDE, looks=1)
    template = gambid_cli.synthesize("dead-leaves", size=128, looks=1e6)[:TEMPLATE, :TEMPLATE].copy()
    search = partial(gambid_cli.match, scene, template, unit="intensity")
    correlate, megapixels = partial(search, criterion="correlation"), scene.size / 1e6
    name = f"match {TEMPLATE}x{TEMPLATE} in {SIDE}x{SIDE}"
    yield Comparison(
        f"{name}, correlation on one thread",
        partial(correlate, threads=1),
        "scikit-image match_template",
        partial(match_template, scene, template),
        megapixels,
        target=2,
    )
    opencv = partial(cv2.matchTemplate, scene, template, cv2.TM_CCOEFF_NORMED)
    yield Comparison(f"{name}, correlation", correlate, "OpenCV matchTemplate", opencv, megapixels, target=0)
    yield Comparison(f"{name}, exact gamma", search, "our correlation", correlate, megapixels, target=1 / 3)
