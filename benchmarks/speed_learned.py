"""The learned method, with its noise estimated, beside Orfeo ToolBox's 7x7 Lee filter. Whole process, all cores."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from benchmarks.speed_rivals import LOOKS, SCENE_SIZE, _beside_orfeo
from benchmarks.timing import GAMBID, Comparison, command, speckled_scene


def comparisons(scratch: Path) -> Iterable[Comparison]:
    scene = speckled_scene(scratch, SCENE_SIZE, LOOKS)
    flags = ("--method", "learned", "--co", "COMPRESS=NONE", "--overwrite", "--quiet")
    ours = command(*GAMBID, "denoise", scene, "-o", scratch / "ours.tif", *flags)
    yield replace(_beside_orfeo("lee", scratch), name="learned", ours=ours, target=0.5)
