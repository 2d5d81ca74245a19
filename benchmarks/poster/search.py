"""How often a window of other dates is lost when it is sought in one radar date: the figures of docs/match.md.

python -m benchmarks.poster.search [FOLDER...]

Each folder holds three or more registered dates of single-look amplitudes. Without any, the dates are simulated.
"""

import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage, spatial

from gambid_cli import denoise, estimate_noise, synthesize
from gambid_cli.batch.inputs import find_inputs
from gambid_cli.batch.templates import read_dictionary
from gambid_cli.core.window import Window
from gambid_cli.matching import CRITERIA
from gambid_cli.matching.domain import Domain
from gambid_cli.matching.search import Search
from gambid_cli.report.tables import format_rows

SIDE, WINDOWS = 24, 40
_PLOTS = 60


def town(dates: int = 5, side: int = 256, seed: int = 0) -> np.ndarray:
    """Single-look intensities of plots that change in level, with partly coherent speckle and steady scatterers."""
    rng, shape = np.random.default_rng(seed), (side, side)

    def echo() -> np.ndarray:
        return (rng.normal(size=shape) + 1j * rng.normal(size=shape)) / 2**0.5

    plot = spatial.KDTree(rng.uniform(0, side, (_PLOTS, 2))).query(np.indices(shape).T)[1]
    levels, is_built = rng.normal(0, 0.5, _PLOTS), rng.random(_PLOTS) < 0.4
    texture = ndimage.gaussian_filter(rng.normal(0, 1.4, shape), 2)
    scatterers = echo() * rng.lognormal(0.8, 0.8, shape) * (rng.random(shape) < 0.04 * is_built[plot])
    lasting, fields = echo(), []
    for _ in range(dates):
        ground = np.exp((rng.normal(levels, 0.3)[plot] + texture) / 2) * (0.4 * lasting + 0.84**0.5 * echo())
        fields.append(ground + scatterers * rng.lognormal(0, 0.3, shape) * (rng.random(shape) < 0.8))
    return np.float32(np.abs(ndimage.gaussian_filter(np.array(fields), (0, 0.65, 0.65))) ** 2)


def photograph(dates: int = 5) -> np.ndarray:
    """Single-look intensities of a scene that never changes, with speckle that is new on each date."""
    from skimage import data, transform

    clean = (transform.downscale_local_mean(data.astronaut()[..., 1], 2) + 10) ** 2
    return synthesize(np.array([clean] * dates), looks=1, correlation=0.35, unit="intensity")


def lost(image: np.ndarray, source: np.ndarray, corners: np.ndarray, criterion: str) -> float:
    """The share of the windows of `source` whose best hit in `image` is over two pixels from their place."""
    domain = Domain(criterion, estimate_noise(image, unit="intensity").variance, float(np.median(image)))
    misses = []
    for row, col in corners:  # Not through `match`, which would spend most of the time on false alarms.
        search = Search([("window", source[row : row + SIDE, col : col + SIDE])], domain, image.shape, inverted=False)
        found = search.tile(image, Window.whole(image.shape)).candidates
        best = found[found["score"].argmax()]
        misses.append(abs(best["row"] - row) + abs(best["col"] - col) > 2)
    return float(np.mean(misses))


def losses(stack: np.ndarray) -> dict[tuple[str, str], float]:
    """For each (template, criterion), with every date searched in turn."""
    rng, shares = np.random.default_rng(0), defaultdict(list)
    for date, image in enumerate(stack):
        corners = rng.integers(0, np.subtract(image.shape, SIDE), (WINDOWS, 2))
        mean, other = np.delete(stack, date, 0).mean(0), stack[date - 1 if date else 1]
        trials = [("the other dates' mean", mean, criterion) for criterion in CRITERIA]
        trials += [("one date", other, "glr"), ("one date, denoised", denoise(other, unit="intensity"), "glr")]
        for name, source, criterion in trials:
            shares[name, criterion].append(lost(image, source, corners, criterion))
    return {trial: float(np.mean(each)) for trial, each in shares.items()}


def _intensities(folder: str) -> np.ndarray:
    return np.array([read_dictionary(item.path) for item in find_inputs([folder])]) ** 2


def main(folders: Sequence[str]) -> None:
    stacks = {Path(folder).name: _intensities(folder) for folder in folders}
    scenes = stacks or {"town": town(), "photograph": photograph()}
    results = {name: losses(stack) for name, stack in scenes.items()}
    rows = [
        {"template": trial[0], "criterion": trial[1]} | {name: each[trial] for name, each in results.items()}
        for trial in next(iter(results.values()))
    ]
    print(format_rows(rows, "markdown", decimals=dict.fromkeys(results, 2)))


if __name__ == "__main__":
    main(sys.argv[1:])
