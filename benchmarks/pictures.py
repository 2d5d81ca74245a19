"""The manual's pictures of images, from the sample scene and simulated ones: `python -m benchmarks.pictures docs`."""

import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image, ImageDraw

from gambid_cli import denoise, synthesize
from gambid_cli.simulate.scenes import scene

GAP, CAPTION = 6, 24
WIDE, CLOSE = np.s_[96:416, 96:416], np.s_[150:360, 150:360]
GREYS = 64
"""Speckle does not compress, and the eye needs no more."""
Panels = Mapping[str, np.ndarray]
"""Captions, and square pictures from 0 for black to 1 for white."""


def in_decibels(powers: Panels, model: np.ndarray, part: tuple[slice, slice]) -> Panels:
    """All on the scale that suits `model`."""
    low, high = np.percentile(np.log(model), (2, 99.5))
    return {name: np.clip((np.log(power[part]) - low) / (high - low), 0, 1) ** 1.5 for name, power in powers.items()}


def before_after(noisy: np.ndarray) -> Panels:
    result = denoise(noisy)
    return in_decibels({"Input": noisy, "Lee 7x7": denoise(noisy, method="lee"), "gambid": result}, result, WIDE)


def engine_steps(noisy: np.ndarray) -> Panels:
    result = denoise(noisy)
    steps = {"Input": noisy, "Monte Carlo estimate": denoise(noisy, refine="none", samples=20), "Result": result}
    return {**in_decibels(steps, result, CLOSE), "Ratio: input / result": (noisy / result)[CLOSE] / 2}


def methods(noisy: np.ndarray) -> Panels:
    results = {name: denoise(noisy, method=name) for name in ("boxcar", "refined-lee", "bm3d", "gambid")}
    return in_decibels(results, results["gambid"], CLOSE)


def noise_laws() -> Panels:
    clean = scene("structure", 210)
    return {
        "Gaussian": synthesize(clean, noise="gaussian", sigma=25) / 255,
        "Poisson": synthesize(clean, noise="poisson", gain=5) / 255,
        "Speckle, 4 looks": synthesize(clean, looks=4) / 255,
        "The same, correlation 0.7": synthesize(clean, looks=4, correlation=0.7) / 255,
    }


def stack() -> Panels:
    """One date of ten has a flood."""
    clean = np.array([scene("sar", 512)[CLOSE]] * 10)
    clean[4, 130:180, 20:90] /= 10
    noisy = synthesize(clean, looks=1, correlation=0.35)
    powers = {"One date, 1 look": noisy[4], "Filtered alone": denoise(noisy[4])}
    powers |= {"With nine other dates": denoise(noisy, stack=True)[4], "Without speckle": clean[4]}
    return in_decibels(powers, clean[4], np.s_[:, :])


def save(panels: Panels, target: Path) -> None:
    side = len(next(iter(panels.values())))
    picture = Image.new("L", (len(panels) * (side + GAP) - GAP, side + CAPTION), 255)
    for number, (name, pixels) in enumerate(panels.items()):
        greys = np.round(pixels.clip(0, 1) * (GREYS - 1)) * 255 / (GREYS - 1)
        picture.paste(Image.fromarray(np.uint8(greys)), (number * (side + GAP), CAPTION))
        ImageDraw.Draw(picture).text((number * (side + GAP) + 2, 3), name, 0, font_size=15)
    picture.save(target, optimize=True)


def main(folder: str) -> None:
    with rasterio.open("sample_data/sar_scene.tif") as sample:
        noisy = sample.read(1)
    save(before_after(noisy), Path(folder, "before-after.png"))
    save(engine_steps(noisy), Path(folder, "engine-steps.png"))
    save(methods(noisy), Path(folder, "methods.png"))
    save(noise_laws(), Path(folder, "noise-laws.png"))
    save(stack(), Path(folder, "stack.png"))


if __name__ == "__main__":
    main(sys.argv[1])
