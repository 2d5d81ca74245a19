"""Made-up images: random fields, clean scenes, and noise of every law."""

SCENES = ("structure", "texture", "dead-leaves", "sar")
LEVELS = tuple(f"N{number}" for number in range(1, 9))
