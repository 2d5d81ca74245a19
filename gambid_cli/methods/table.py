"""Every method, named without importing it. A new method is one module and one row here."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gambid_cli.methods.base import Band, TileFilter


@dataclass(frozen=True)
class Method:
    function: str
    """`module:name`, below this package, of a function (band, **tuning) -> TileFilter."""
    paper: str
    tuning: Mapping[str, Any]
    """The tuning flags that it takes, with their defaults. Any other is an error."""

    def prepare(self, band: "Band", tuning: Mapping[str, Any]) -> "TileFilter":
        module, name = self.function.split(":")
        return getattr(import_module(f"{__package__}.{module}"), name)(band, **{**self.tuning, **tuning})


DEFAULT_METHOD = "gambid"

METHODS = {
    "gambid": Method(
        "gambid.engine:gambid",
        "Zhang 2010, with importance sampling and a Wiener stage",
        {"refine": "wiener", "samples": 100, "patch": 7, "window": 21, "strength": 1.0, "seed": 0},
    ),
    "gambid-2010": Method(
        "gambid.thesis:gambid_2010",
        "Zhang 2010, unchanged",
        {"samples": 200, "patch": 9, "window": 21, "strength": 1.0, "seed": 0},
    ),
    "glr": Method(
        "glr:glr",
        "Deledalle, Denis and Tupin 2013, posterior mean over a dictionary",
        {"criterion": "glr", "dictionary": None, "patch": 8, "strength": 1.0, "seed": 0},
    ),
    "learned": Method("learned:learned", "a small network trained on simulated noise", {"strength": 1.0}),
}
