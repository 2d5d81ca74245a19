"""Everything that decides what a denoised output holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from gambid_cli.errors import UsageError
from gambid_cli.methods.table import DEFAULT_METHOD, METHODS
from gambid_cli.noise.options import NoiseOptions
from gambid_cli.rasters.options import ReadOptions, WriteOptions

REFINEMENTS = ("none", "wiener")
WHOLE_NUMBERS = {
    "samples": (1, 10_000),
    "patch": (1, 101),
    "window": (1, 1001),
    "seed": (0, 2**63 - 1),
    "atoms": (1, 100_000),
}
"""The outer bounds. A method may have narrower ones."""


@dataclass(frozen=True)
class Settings:
    method: str = DEFAULT_METHOD
    tuning: Mapping[str, Any] = field(default_factory=dict)
    """Only what the user gave."""
    noise: NoiseOptions = field(default_factory=NoiseOptions)
    read: ReadOptions = field(default_factory=ReadOptions)
    write: WriteOptions = field(default_factory=WriteOptions)
    joint: bool | None = None
    """None leaves it to the file: a colour PNG or JPEG is joint."""
    stack: bool = False
    volume: bool = False

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise UsageError(f"unknown method {self.method!r}; choose from {', '.join(METHODS)}")
        if self.tuning.get("refine", "none") not in REFINEMENTS:
            raise UsageError(f"refine must be {' or '.join(REFINEMENTS)}, not {self.tuning['refine']!r}")
        for name, (least, most) in WHOLE_NUMBERS.items():
            value = self.tuning.get(name, least)
            if not (least <= value <= most and isinstance(value, Integral)):
                raise UsageError(f"--{name} must be a whole number from {least} to {most}, not {value}")
        METHODS[self.method].check(self.method, self.tuning)
        self._check_axes()

    def _check_axes(self) -> None:
        if self.stack and self.volume:
            raise UsageError("--stack and --volume each give the third axis; keep one")
        axes = {
            "--joint": self.joint and "joint",
            "--stack": self.stack and "dates",
            "--volume": self.volume and "dates",
        }
        for flag, kind in axes.items():
            if kind and kind not in METHODS[self.method].together:
                able = " or ".join(name for name, method in METHODS.items() if kind in method.together)
                raise UsageError(f"{flag} would do nothing for {self.method}; drop it, or use --method {able}")
        if METHODS[self.method].function is None and not (self.stack or self.volume):
            raise UsageError(f"--method {self.method} filters dates together; add --stack, or --volume for pages")

    def as_flags(self) -> dict[str, Any]:
        """The flags that give this result, with the method's defaults spelled out. Crop and bands are the extent."""
        noise, read, write = self.noise, self.read, self.write
        flags = {
            "method": self.method,
            **METHODS[self.method].tuning,
            **self.tuning,
            "joint": self.joint,
            "stack": self.stack or None,
            "volume": self.volume or None,
            "noise": noise.law,
            **{name: getattr(noise, name) for name in ("looks", "sigma", "gain", "correlation")},
            "unit": read.unit or "auto",
            "nodata": None if read.nodata is None else repr(read.nodata),  # JSON has no NaN.
            "calibrate": read.calibrate,
            "out-unit": write.unit,
            "dtype": write.dtype,
            "cog": write.cog or None,
            "co": dict(write.creation) or None,
        }
        return {name: value for name, value in flags.items() if value is not None}
