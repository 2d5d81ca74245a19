"""How closely the noise is found with no flags: `python -m benchmarks.quality_noise` prints docs/noise.md's table."""

import numpy as np
from skimage import color, data

from gambid_cli.core.units import to_linear
from gambid_cli.noise.measure import measure
from gambid_cli.noise.options import NoiseOptions
from gambid_cli.simulate.files import simulated
from gambid_cli.simulate.scenes import scene

SIDE, FILES, DRAWS = 256, 40, 3
PHOTOGRAPHS = ("camera", "coins", "moon", "immunohistochemistry")
"""Neither network was trained on these."""
SPECKLE, PHOTONS = ("gamma",), ("poisson", "poisson-gaussian")
CASES = [
    ("radar", (), SPECKLE),
    ("radar", ("amplitude",), SPECKLE),
    ("radar", ("decibels",), SPECKLE),
    ("radar", ("thermal",), ("mixed",)),
    ("radar", ("decibels", "floor"), SPECKLE),
    ("radar", ("decibels", "nearest"), SPECKLE),
    ("radar", ("interpolate",), SPECKLE),
    ("radar", ("amplitude", "ceiling", "rounding"), SPECKLE),
    ("radar", ("decibels", "picture"), ("gaussian",)),
    ("radar", ("mask",), SPECKLE),
    ("radar-mosaic", (), SPECKLE),
    ("infrared", (), ("gamma-gaussian",)),
    ("camera", (), PHOTONS),
    ("camera", ("rounding", "offset"), PHOTONS),
    ("camera", ("interpolate",), PHOTONS),
    ("additive", (), ("gaussian",)),
    ("mri", (), ("rician",)),
    ("mri", ("rounding", "mask"), ("rician",)),
    ("b-mode", (), ("ultrasound",)),
    ("b-mode", ("text",), ("ultrasound",)),
]
UNIT_OF_KIND = {"intensity": "intensity", "amplitude": "amplitude", "logarithm": "db"}


def clean_scene(instrument: str, number: int) -> np.ndarray:
    """In turn a photograph and a generated scene: radar ground for radar, and otherwise a collage."""
    is_radar = instrument.startswith("radar")
    if number % 2:
        clean = scene("sar" if is_radar else "dead-leaves", SIDE, 1000 + number)
    else:
        image = getattr(data, PHOTOGRAPHS[number // 2 % len(PHOTOGRAPHS)])()
        grey = image if image.ndim == 2 else 255 * color.rgb2gray(image)
        top, left = np.random.default_rng(number).integers(np.subtract(grey.shape, SIDE))
        clean = np.maximum(grey[top : top + SIDE, left : left + SIDE], 1.0) ** (2 if is_radar else 1)
    if instrument == "mri":
        clean = clean * (np.hypot(*np.indices(clean.shape) - SIDE / 2) < 0.42 * SIDE)
    return np.float32(clean / clean.mean())


def judged(instrument: str, steps: tuple[str, ...], laws: tuple[str, ...], number: int) -> tuple:
    """The deviation's error beside that between draws, whether unit and law are right, and the confidence."""
    shot = simulated(np.random.default_rng([7, number]), clean_scene(instrument, number), instrument, steps, DRAWS)
    found = measure(shot.draws[:1], [], NoiseOptions())
    draws = found.noise.to_working(to_linear(shot.draws * np.float32(found.scale), found.unit, "intensity"))
    # The middle of the scene by its clean value, without the scatterers, masks and clipped ends that have no noise.
    low, high = np.quantile(shot.mean, [0.45, 0.85])
    where = (shot.mean >= low) & (shot.mean <= high)
    variance = found.noise.working_variance
    expected = variance.at(draws.mean(0)[where].astype(float)).mean() / (1 + variance.speckle / DRAWS)
    error = abs((expected / draws.var(0, ddof=1)[where].mean()) ** 0.5 - 1)
    unit = "unknown" if "picture" in steps else UNIT_OF_KIND.get(shot.kind, "unknown")
    return (
        error,
        found.unit == unit,
        found.unit not in (unit, "unknown"),
        found.noise.law in laws,
        found.noise.confidence or 0,
    )


def main() -> None:
    titles = "Imaging and damage", "Error in deviation: median, 90th centile", "Unit right, wrong", "Law right"
    print(f"| {' | '.join(titles)} | Mean confidence |")
    print("|---|---:|---:|---:|---:|")
    for instrument, steps, laws in CASES:
        errors, *shares = np.array([judged(instrument, steps, laws, number) for number in range(FILES)]).T
        right, wrong, law, confidence = (f"{each.mean():.0%}" for each in shares)
        spread = f"{np.median(errors):.1%}, {np.quantile(errors, 0.9):.0%}"
        print(f"| {', '.join([instrument, *steps])} | {spread} | {right}, {wrong} | {law} | {confidence} |", flush=True)


if __name__ == "__main__":
    main()
