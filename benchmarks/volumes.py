"""The figures of docs/medical.md: `python -m benchmarks.volumes SCRATCH [quality] [speed] [memory]`.

The anatomy is the brain scan that nibabel ships for its tests. gambid reads it as NIfTI and is told nothing. The rivals
are told the true noise. Times are of the processor, summed over threads, and leave out start-up.
"""

import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import nibabel
import numpy as np
from nibabel.testing import data_path
from scipy import stats

from benchmarks.timing import denoise as denoise_command
from gambid_cli.commands.main import cli
from gambid_cli.report.tables import format_rows

Rows = Iterator[dict[str, object]]
PEAK, SIGMA, TISSUE = 100.0, 8.0, 10.0
TARGETS = {"bm4d": 10, "bm4d, bias removed": 10, "DIPY nlmeans": 2}
"""How many times as fast gambid should be."""
LARGE_SIDE, LARGE_SLICES, LIMIT_MIB = 1024, 512, 1024


def anatomy() -> np.ndarray:
    """As (x, y, z), in voxels of 2 x 2 x 2.2 mm."""
    volume = np.asarray(nibabel.load(data_path / "example4d.nii.gz").dataobj[24:104, :, 4:20, 0], float)
    return volume * PEAK / np.quantile(volume, 0.995)


def rician(clean: np.ndarray, sigma: np.ndarray | float) -> np.ndarray:
    real, imaginary = sigma * np.random.default_rng(0).normal(size=(2, *clean.shape))
    return np.hypot(clean + real, imaginary).astype(np.float32)


def _timed(run: Callable[[], np.ndarray]) -> tuple[np.ndarray, float]:
    start = time.process_time()
    return run(), time.process_time() - start


def _gambid(noisy: np.ndarray, scratch: Path, *flags: str) -> tuple[np.ndarray, float]:
    source, output = scratch / "noisy.nii", scratch / "clean.nii"
    nibabel.Nifti1Image(noisy, np.diag([2, 2, 2.2, 1])).to_filename(source)

    def run() -> np.ndarray:
        words = ["denoise", str(source), "-o", str(output), "--overwrite", "--quiet", "--threads", "1", *flags]
        if cli.main(words, standalone_mode=False):
            raise RuntimeError("gambid failed")
        return nibabel.load(output, mmap=False).get_fdata()

    run()  # It loads the kernels.
    return _timed(run)


def _nlmeans(noisy: np.ndarray, sigma: np.ndarray | float) -> tuple[np.ndarray, float]:
    from dipy.denoise.nlmeans import nlmeans

    return _timed(lambda: nlmeans(noisy, sigma, rician=True, num_threads=1))


def _without_bias(means: np.ndarray, sigma: np.ndarray | float) -> np.ndarray:
    """The signal whose Rician magnitude has this mean."""
    ratios = np.append(np.linspace(0, 20, 201), 1e4)
    return sigma * np.interp(means / sigma, np.append(stats.rice.mean(ratios[:-1]), 1e4), ratios)


def _speed(name: str, seconds: float, ours: float) -> dict[str, object]:
    target = TARGETS.get(name)
    verdict = target and f"{target}{', missed' * (seconds / ours < target)}"
    return {"CPU s": seconds, "gambid, times as fast": target and seconds / ours, "Target": verdict}


def quality(scratch: Path) -> Rows:
    import bm4d

    clean = anatomy()
    x, y, _ = np.meshgrid(*(np.linspace(-1, 1, side) for side in clean.shape), indexing="ij")
    for noise, sigma in {"even": SIGMA, "uneven": 5 + 8 * np.exp(-2 * (x**2 + y**2))}.items():
        noisy = rician(clean, sigma)
        results = {"gambid": _gambid(noisy, scratch), "gambid --no-volume": _gambid(noisy, scratch, "--no-volume")}
        # bm4d takes one deviation, so it gets the volume divided by the true map.
        means, seconds = _timed(lambda: sigma * bm4d.bm4d(noisy / sigma, 1.0))  # noqa: B023 (called at once)
        results |= {"bm4d": (means, seconds), "bm4d, bias removed": (_without_bias(means, sigma), seconds)}
        results["DIPY nlmeans"] = _nlmeans(noisy, sigma)
        for name, (result, seconds) in results.items():
            errors = np.square(result - clean)
            parts = {"PSNR, whole": errors, "PSNR, tissue": errors[clean > TISSUE]}
            scores = {title: float(10 * np.log10(PEAK**2 / part.mean())) for title, part in parts.items()}
            yield {"Noise": noise, "Method": name, **scores, **_speed(name, seconds, results["gambid"][1])}


def speed(scratch: Path) -> Rows:
    """Slices of a usual size, made by repeating the anatomy."""
    noisy = rician(np.tile(anatomy(), (4, 3, 2))[:256, :256], SIGMA)
    times = {"gambid": _gambid(noisy, scratch)[1], "DIPY nlmeans": _nlmeans(noisy, SIGMA)[1]}
    for name, seconds in times.items():
        yield {"Volume": "256x256x32", "Method": name, **_speed(name, seconds, times["gambid"])}


def memory(scratch: Path) -> Rows:
    """A 2 GB volume, with no flag but `--memory`."""
    plane = rician(np.tile(anatomy()[..., 8], (13, 11))[:LARGE_SIDE, :LARGE_SIDE], SIGMA)
    source, header = scratch / "large.nii", nibabel.Nifti1Header()
    header.set_data_shape((*plane.shape, LARGE_SLICES))
    with open(source, "wb") as file:
        header.write_to(file)
        file.writelines(np.roll(plane, 7 * at, 0).tobytes() for at in range(LARGE_SLICES))
    peak = denoise_command(source, scratch, "--memory", f"{LIMIT_MIB}M")()
    size, verdict = source.stat().st_size / 1e9, f"{LIMIT_MIB}{', missed' * (peak > LIMIT_MIB)}"
    for path in source, scratch / "results" / source.name:
        path.unlink()
    yield {"Slices": LARGE_SLICES, "GB": size, "Peak MiB": round(peak), "Target": verdict}


if __name__ == "__main__":
    folder, parts = Path(sys.argv[1]), {each.__name__: each for each in (quality, speed, memory)}
    folder.mkdir(parents=True, exist_ok=True)
    for part in sys.argv[2:] or parts:
        rows = list(parts[part](folder))
        print(format_rows(rows, "markdown", decimals=dict.fromkeys(rows[0], 2)), flush=True)
