"""The tuning flags. The command's options, the config's keys and the checks of values all come from this table."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

from gambid_cli.matching import CRITERIA


class Between(NamedTuple):
    least: float
    most: float


@dataclass(frozen=True)
class Flag:
    help: str
    values: range | Between | tuple[str, ...] | None
    """Whole numbers, any numbers, or words. None is for an image: a file to the command, an array to a method."""
    metavar: str | None = None


FLAGS = {
    "refine": Flag("The last stage: a small network, Wiener filters, or none.", ("network", "wiener", "none")),
    "samples": Flag("How many candidates are drawn for each pixel.", range(1, 10_001), "N"),
    "patch": Flag("Full width of the patches that are compared.", range(1, 32, 2), "PIXELS"),
    "window": Flag("Full width of the window: 7 is a radius of 3.", range(3, 102, 2), "PIXELS"),
    "strength": Flag("Above 1 smooths more, and below 1 less.", Between(0.001, 100)),
    "seed": Flag("Seed of the random draws.", range(2**63), "N"),
    "criterion": Flag(f"For glr: {', '.join(CRITERIA)}.", CRITERIA, "NAME"),
    "dictionary": Flag("For glr: a clean image to take patches from.", None),
    "atoms": Flag("For glr: learn this many atoms from the dictionary by k-means.", range(1, 16_385), "N"),
}


def unmet_demand(values: range | Between | tuple[str, ...] | None, value: Any) -> str | None:
    """What a flag's value must be, in words, if it is not that."""
    if isinstance(values, range):
        if not isinstance(value, Integral):
            return f"a whole number from {values[0]} to {values[-1]}"
        odd = "odd and " if values.step == 2 else ""
        return None if int(value) in values else f"{odd}from {values[0]} to {values[-1]}"
    if isinstance(values, Between):
        is_within = isinstance(value, Real) and values.least <= float(value) <= values.most
        return None if is_within else f"from {values.least:g} to {values.most:g}"
    return None if values is None or value in values else " or ".join(values)
