"""The figures of docs/multichannel.md: `python -m benchmarks.quality_stacks`. No run is told its noise."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from gambid_cli import denoise, synthesize
from gambid_cli.report.tables import format_rows
from gambid_cli.simulate.scenes import scene
from tests.polarimetry import entropy_and_alpha, scattering_classes

SIDE = 384
SPECKLES = {"1 look": (1, 0.0), "1 look, correlation 0.35": (1, 0.35), "4.4 looks, correlation 0.5": (4.4, 0.5)}


def _gain(result: np.ndarray, baseline: np.ndarray, clean: np.ndarray) -> float:
    ours, theirs = (np.mean((np.sqrt(np.maximum(each, 0)) - np.sqrt(clean)) ** 2) for each in (result, baseline))
    return float(10 * np.log10(theirs / ours))


def _shift(result: np.ndarray, truth: np.ndarray) -> float:
    return abs(float(10 * np.log10(result.mean() / truth.mean())))


def _figures(looks: float, correlation: float) -> Iterator[tuple[str, float]]:
    def speckled(cleans: np.ndarray) -> np.ndarray:
        return synthesize(cleans, looks=looks, correlation=correlation)

    ground = scene("dead-leaves", SIDE) ** 2
    channels = np.array([ground, ground**0.9 / 2])
    noisy = speckled(channels)
    yield "Two channels, joint: gain over each alone", _gain(denoise(noisy, joint=True), denoise(noisy), channels)

    noisy = speckled(np.array([ground] * 10))
    ours, quegan = (denoise(noisy, stack=True, method=method)[4] for method in ("gambid", "quegan"))
    yield "Ten dates: gain over one date", _gain(ours, denoise(noisy[4]), ground)
    wiener = denoise(noisy, stack=True, refine="wiener")[4]
    yield "The same with --refine wiener", _gain(wiener, denoise(noisy[4]), ground)
    yield "Ten dates: gain over Quegan", _gain(ours, quegan, ground)

    blobs = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(16, 192, 192)), 3)
    volume = (100 + 50 * np.tanh(3 * blobs / blobs.std())) ** 2
    noisy = speckled(volume)
    yield "Volume of blobs: gain over each slice alone", _gain(denoise(noisy, volume=True), denoise(noisy), volume)

    cleans, flooded = np.ones((8, SIDE, SIDE)), np.zeros((SIDE, SIDE), bool)
    for row, col in np.ndindex(3, 3):
        flooded[40 + 121 * row :, 41 + 121 * col :][:40, :40] = True
    cleans[2][flooded], inland = 0.1, ndimage.binary_erosion(flooded, iterations=3)
    noisy = speckled(cleans)
    results = denoise(noisy, stack=True)
    yield (
        "Floods 40 pixels wide, in one date of eight: error of their mean",
        _shift(results[2][flooded], cleans[2][flooded]),
    )
    yield "The same, three pixels in from the shore", _shift(results[2][inland], cleans[2][inland])
    yield (
        "The same ground in the other dates, at worst",
        max(_shift(r[flooded], cleans[0]) for r in np.delete(results, 2, 0)),
    )
    yield "Each date's whole mean, at worst", max(map(_shift, results, noisy, strict=True))


def _matrix_rows() -> Iterator[dict[str, object]]:
    for looks in (1, 4):
        noisy, truth, edges = scattering_classes(looks)
        for method in ("gambid", "boxcar"):
            entropy, alpha = abs(
                entropy_and_alpha(denoise(noisy, matrix=True, method=method)) - entropy_and_alpha(truth)
            )
            row: dict[str, object] = {"Looks": looks, "Method": method}
            for name, part in (("inside", ~edges), ("at edges", edges)):
                row |= {
                    f"Entropy, {name}": f"{entropy[part].mean():.3f}",
                    f"Alpha, {name}": f"{alpha[part].mean():.1f}°",
                }
            yield row


if __name__ == "__main__":
    rows: dict[str, dict[str, object]] = {}
    for title, speckle in SPECKLES.items():
        for name, value in _figures(*speckle):
            rows.setdefault(name, {"In dB": name})[title] = value
    print(format_rows(list(rows.values()), "markdown", decimals=dict.fromkeys(SPECKLES, 2)))
    print(format_rows(list(_matrix_rows()), "markdown"))
