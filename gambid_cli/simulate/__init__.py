"""Made-up images: random fields, clean scenes, and noise of every law."""

SCENES = ("structure", "texture", "dead-leaves", "sar")
LEVELS = tuple(f"N{number}" for number in range(1, 9))
INSTRUMENTS = ("radar", "radar-mosaic", "infrared", "camera", "additive", "mri", "b-mode", "noiseless")
"""The functions of `imaging`."""
DAMAGE = (
    *("thermal", "amplitude", "decibels", "floor", "ceiling", "rounding", "offset"),
    *("nearest", "interpolate", "blur", "picture", "mask", "text"),
)
"""The functions of `damage`."""
