"""Dictionary denoising at 10 looks with the stabilised and the exact criterion, through the command line.

python -m benchmarks.poster.denoising CONFIG FOLDER [CLEAN...]
"""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.timing import GAMBID, command
from gambid_cli import evaluate
from gambid_cli.batch.inputs import find_inputs
from gambid_cli.formats.sink import write_raster
from gambid_cli.formats.staging import staged
from gambid_cli.formats.table import open_image
from gambid_cli.matching.dictionary import epitome
from gambid_cli.report.tables import format_rows

CRITERIA = {"stabilised": "stabilised-glr", "exact": "glr"}
POSTER = {"noisy": 21.14, "stabilised": 27.42, "exact": 27.53}


def photographs() -> dict[str, np.ndarray]:
    """At half their size, near the 256x256 of the usual test images."""
    from skimage import color, data, transform

    found = {name: getattr(data, name)() for name in ("camera", "astronaut", "coffee", "chelsea")}
    grey = {name: color.rgb2gray(image) * 255 if image.ndim == 3 else image for name, image in found.items()}
    return {
        name: transform.downscale_local_mean(image[:, : image.shape[1] // 2 * 2], 2) for name, image in grey.items()
    }


def _read(path: str | Path) -> np.ndarray:
    with open_image(path) as source:
        return source.read(source.layers[0])


def denoise(clean: np.ndarray, config: str, seed: int) -> dict[str, np.ndarray]:
    """The noisy image, and its result under each criterion."""
    with tempfile.TemporaryDirectory() as scratch:
        paths = {name: Path(scratch, f"{name}.tif") for name in ("clean", *POSTER)}
        write_raster(paths["clean"], np.float32(clean))
        command(*GAMBID, "synth", "-c", config, paths["clean"], "--seed", seed, "-o", paths["noisy"], "-q")()
        for name, criterion in CRITERIA.items():
            command(
                *GAMBID, "denoise", "-c", config, paths["noisy"], "--criterion", criterion, "-o", paths[name], "-q"
            )()
        return {name: _read(paths[name]) for name in POSTER}


def table(scores: dict[str, dict[str, float]]) -> str:
    mean = {name: float(np.mean([psnr[name] for psnr in scores.values()])) for name in POSTER}
    rows = [
        {"image": image, **psnr, **{f"gain, {name}": psnr[name] - psnr["noisy"] for name in CRITERIA}}
        for image, psnr in [*scores.items(), ("mean", mean), ("the poster's image", POSTER)]
    ]
    return format_rows(rows, "markdown", decimals=dict.fromkeys(list(rows[0])[1:], 2))


def figure(images: dict[str, np.ndarray], psnr: dict[str, float]) -> Figure:
    drawn = Figure((12, 3.3), layout="constrained")
    *panels, last = drawn.subplots(1, len(images) + 1)
    for panel, (name, image) in zip(panels, images.items(), strict=True):
        panel.imshow(image, "gray", vmin=0, vmax=255)
        panel.set(title=f"{name}, {psnr[name]:.2f} dB", xticks=[], yticks=[])
    last.imshow(epitome(), "gray")
    last.set(title="the dictionary's epitome", xticks=[], yticks=[])
    return drawn


def main(config: str, folder: str, names: Sequence[str]) -> None:
    cleans = (
        {str(item.name.with_suffix("")): _read(item.path) for item in find_inputs(names)} if names else photographs()
    )
    if not cleans:
        sys.exit(f"no image in {' '.join(names)}")
    scores = {}
    for seed, (name, clean) in enumerate(cleans.items()):
        images = denoise(clean, config, seed)
        scores[name] = {kind: evaluate(image, reference=clean, peak=255)["psnr"] for kind, image in images.items()}
        if not seed:
            with staged(Path(folder, "denoising.png")) as draft:
                figure(images, scores[name]).savefig(draft, dpi=90)
    with staged(Path(folder, "denoising.md")) as draft:
        draft.write_text(f"PSNR in dB, of amplitudes with a peak of 255:\n\n{table(scores)}\n", "utf-8")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3:])
