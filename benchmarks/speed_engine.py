"""Our own methods, with their noise estimated, beside Orfeo ToolBox's Lee filter and OpenCV's non-local means."""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

import gambid_cli
from benchmarks.timing import Comparison, beside_orfeo, denoise, speckled_scene
from gambid_cli.methods.table import METHODS

ARRAY_SIDE = 2048


def comparisons(scratch: Path) -> Iterable[Comparison]:
    for flags in ((), ("--method", "learned")):  # Long runs are timed once, so compile first.
        denoise(speckled_scene(scratch, 512), scratch, *flags)()
    yield beside_orfeo("gambid", scratch, 3)
    yield beside_orfeo("gambid --refine none", scratch, 2, "--refine", "none")
    yield beside_orfeo("learned", scratch, 0.5, "--method", "learned")

    noisy, tuning = gambid_cli.synthesize("dead-leaves", size=ARRAY_SIDE, looks=16), METHODS["gambid-2010"].tuning
    greys = np.uint8(noisy.clip(0, 255))
    yield Comparison(
        "gambid-2010, on an array",
        lambda: gambid_cli.denoise(noisy, method="gambid-2010"),
        "OpenCV non-local means, 8-bit",
        lambda: cv2.fastNlMeansDenoising(greys, None, 30, tuning["patch"], tuning["window"]),
        megapixels=noisy.size / 1e6,
        target=4,
    )
