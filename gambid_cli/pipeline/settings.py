"""What the user asks of denoising. Light enough for `--help`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from gambid_cli.errors import UsageError
from gambid_cli.methods.table import DEFAULT_METHOD, METHODS
from gambid_cli.noise.options import NoiseOptions

STACK_NEIGHBOURS = 24
"""The most dates that a date borrows from."""


@dataclass(frozen=True)
class Settings:
    method: str = DEFAULT_METHOD
    tuning: Mapping[str, Any] = field(default_factory=dict)
    """Only what the user gave."""
    noise: NoiseOptions = field(default_factory=NoiseOptions)
    out_unit: str | None = None
    """None keeps the input's."""
    joint: bool | None = None
    """None leaves it to the image: a colour picture is joint."""
    stack: bool = False
    volume: bool | None = None
    """None leaves it to the image: slices that lie close together in space are a volume."""
    hot_pixels: bool = False
    saved: frozenset[str] = frozenset()
    """The tuning flags that came from a config. A saved one spells out even those that its input has no use for."""
    past: int | None = None
    """A date of a stack borrows only from this many before it. None lets it borrow from both sides."""
    images_are_dates: bool = False
    """Whether even a lone image is one date of a stack. Otherwise it holds the dates, as bands or along an axis."""

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise UsageError(f"unknown method {self.method!r}; choose from {', '.join(METHODS)}")
        METHODS[self.method].check(self.method, self.tuning)
        if self.stack and self.volume:
            raise UsageError("--stack and --volume each give the third axis; keep one")
        if self.past is not None and not self.stack:
            raise UsageError("--past says which dates of a stack lend to a date; add --stack, or drop it")
        if self.past is not None and not (isinstance(self.past, Integral) and 1 <= self.past <= STACK_NEIGHBOURS):
            raise UsageError(f"--past must be a whole number from 1 to {STACK_NEIGHBOURS}, not {self.past!r}")
        for flag, kind in ("joint", "joint"), ("stack", "dates"), ("volume", "slices"):
            if getattr(self, flag) and kind not in METHODS[self.method].together:
                able = " or ".join(name for name, method in METHODS.items() if kind in method.together)
                raise UsageError(f"--{flag} would do nothing for {self.method}; drop it, or use --method {able}")
        if METHODS[self.method].function is None and not (self.stack or self.volume):
            raise UsageError(f"--method {self.method} filters dates together; add --stack, or --volume for pages")
