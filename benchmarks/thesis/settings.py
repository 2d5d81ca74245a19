"""A method's settings for one image: its file in configs/thesis, plus the noise measured on the flat area.

python -m benchmarks.thesis.settings METHOD.yaml FLAT.json OUT.yaml
"""

import json
import math
import sys
from pathlib import Path
from typing import Any

import yaml

from gambid_cli.formats.staging import staged
from gambid_cli.formats.table import read_tags

LEAST_SPECKLE = 0.05
"""Of the flat area's variance. A small area can show less variance than its additive noise alone should give."""


def measured(law: str, mean: float, looks: float, additive_sigma: float) -> dict[str, float]:
    """Section 4.1.1. One area cannot tell two kinds of noise apart, so the additive one is given."""
    variance = mean**2 / looks
    if law == "gaussian":
        return {"sigma": math.sqrt(variance)}
    if law == "gamma":
        return {"looks": looks}
    return {"looks": mean**2 / max(variance - additive_sigma**2, LEAST_SPECKLE * variance), "sigma": additive_sigma}


def resolved(settings: dict[str, Any], flat: dict[str, Any]) -> dict[str, Any]:
    if "noise" not in settings:
        return settings
    simulation = json.loads(read_tags(flat["noisy"]).get("GAMBID_SYNTH", "{}"))
    noise = measured(settings["noise"], flat["flat_mean_noisy"], flat["enl_noisy"], simulation.get("sigma", 0))
    # The filter must see the values that the area was measured on.
    return settings | noise | {"unit": "intensity" if flat["unit"] == "unknown" else flat["unit"]}


def main(method: str, flat: str, target: str) -> None:
    settings = resolved(yaml.safe_load(Path(method).read_bytes()), json.loads(Path(flat).read_bytes())[0])
    with staged(target) as draft:
        draft.write_text(yaml.safe_dump(settings, sort_keys=False))


if __name__ == "__main__":
    main(*sys.argv[1:])
