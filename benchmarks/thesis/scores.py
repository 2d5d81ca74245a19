"""Our scores and the thesis's, by image and method."""

import csv
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Scores = dict[str, dict[str, dict[str, Any]]]
"""By case, such as texture-N4, then by method."""

RIVALS = {
    "lee": "Lee",
    "gamma-map": "Gamma-MAP",
    "srad": "SRAD",
    "bm3d": "BM3D",
    "genlik": "GenLik",
    "gambid-2010": "GAMBID 2010",
}
METHODS = RIVALS | {"gambid": "gambid"}
_TYPES = {"I": ("N1", "N2", "N3", "N4"), "II": ("N5", "N6", "N7", "N8")}
_TABLES = {"4.4": ("texture", "I"), "4.5": ("structure", "I"), "4.6": ("texture", "II"), "4.7": ("structure", "II")}


def measured(paths: Iterable[str]) -> Scores:
    """From reports of `gambid evaluate`, in which a result's folder names its method, or is `noisy`."""
    return {
        Path(path).stem: {Path(row["group"]).name: row for row in json.loads(Path(path).read_bytes())} for path in paths
    }


def published() -> Scores:
    """Tables 4.4 to 4.7. Their SSIM cites the multiscale paper, so it is set beside our MS-SSIM."""
    scores: Scores = {}
    with Path(__file__).with_name("published.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            case = scores.setdefault(f"{row['scene']}-{row['level']}", {})
            case[row["method"]] = {"psnr": float(row["psnr"]), "ms_ssim": float(row["ssim"])}
    return scores


def tables(scores: Scores) -> dict[str, dict[str, str]]:
    """The title of each table that was run, with its cases by level."""
    cases = {
        f"Table {number}: {scene}, Type {kind} noise": {
            level: f"{scene}-{level}" for level in _TYPES[kind] if f"{scene}-{level}" in scores
        }
        for number, (scene, kind) in _TABLES.items()
    }
    return {title: levels for title, levels in cases.items() if levels}
