"""What the user asks of denoising. Light enough for `--help`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gambid_cli.errors import UsageError
from gambid_cli.methods.table import DEFAULT_METHOD, METHODS
from gambid_cli.noise.options import NoiseOptions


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
    volume: bool = False
    hot_pixels: bool = False
    saved: frozenset[str] = frozenset()
    """The tuning flags that came from a config. A saved one spells out even those that its input has no use for."""

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise UsageError(f"unknown method {self.method!r}; choose from {', '.join(METHODS)}")
        METHODS[self.method].check(self.method, self.tuning)
        if self.stack and self.volume:
            raise UsageError("--stack and --volume each give the third axis; keep one")
        for flag, kind in ("joint", "joint"), ("stack", "dates"), ("volume", "dates"):
            if getattr(self, flag) and kind not in METHODS[self.method].together:
                able = " or ".join(name for name, method in METHODS.items() if kind in method.together)
                raise UsageError(f"--{flag} would do nothing for {self.method}; drop it, or use --method {able}")
        if METHODS[self.method].function is None and not (self.stack or self.volume):
            raise UsageError(f"--method {self.method} filters dates together; add --stack, or --volume for pages")
