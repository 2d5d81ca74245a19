"""The README's picture, from the sample scene: `python -m benchmarks.before_after OUT.png`."""

import sys

import numpy as np
import rasterio
from PIL import Image, ImageDraw

import gambid_cli

SIDE, GAP, CAPTION = 320, 6, 24


def main(target: str) -> None:
    with rasterio.open("sample_data/sar_scene.tif") as sample:
        noisy = sample.read(1)
    panels = {"Input": noisy, "Lee 7x7": gambid_cli.denoise(noisy, method="lee"), "gambid": gambid_cli.denoise(noisy)}
    low, high = np.percentile(np.log(panels["gambid"]), (2, 99.5))
    picture = Image.new("L", (len(panels) * (SIDE + GAP) - GAP, SIDE + CAPTION), 255)
    for number, (name, pixels) in enumerate(panels.items()):
        greys = np.clip((np.log(pixels[96 : 96 + SIDE, 96 : 96 + SIDE]) - low) / (high - low), 0, 1) ** 1.5
        picture.paste(Image.fromarray(np.uint8(255 * greys)), (number * (SIDE + GAP), CAPTION))
        ImageDraw.Draw(picture).text((number * (SIDE + GAP) + 2, 3), name, 0, font_size=15)
    picture.save(target, optimize=True)


if __name__ == "__main__":
    main(sys.argv[1])
