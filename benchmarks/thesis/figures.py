"""Figures 3.2 (sampled posteriors) and 3.3 (sample weights), from the thesis's estimator.

python -m benchmarks.thesis.figures 3.2|3.3 OUT.png
"""

import sys

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from gambid_cli.formats.staging import staged
from gambid_cli.methods.gambid.thesis import samples_at
from gambid_cli.noise.laws import Variance
from gambid_cli.simulate.simulation import speckle

SIDE, SAMPLES = 64, 100
QUADRANTS = {
    "gamma": (stats.gamma(8, scale=15), (22, 22)),
    "Gaussian": (stats.norm(200, 20), (22, 41)),
    "exponential": (stats.expon(scale=30), (41, 41)),
    "uniform": (stats.uniform(40, 60), (41, 22)),
}
"""Clockwise from the top left: the law, and the pixel to estimate. Each window reaches into the other quadrants."""
WINDOW = 41


def show_samples(axes: Axes, image: np.ndarray, places: np.ndarray) -> None:
    """The first place is the pixel being estimated."""
    axes.imshow(image, cmap="gray", vmin=0, vmax=255)
    axes.plot(places[1:, 1], places[1:, 0], "s", color="gold", markersize=2.5)
    axes.plot(places[0, 1], places[0, 0], "s", color="red", markersize=6)
    axes.set_axis_off()


def posteriors() -> Figure:
    random = np.random.default_rng(0)
    parts = [law.rvs((SIDE // 2, SIDE // 2), random_state=random) for law, _ in QUADRANTS.values()]
    image = np.block([parts[:2], parts[:1:-1]])
    figure = Figure(figsize=(14, 7), layout="constrained")
    panels = figure.subplot_mosaic(
        [["gamma", "gamma samples", "Gaussian samples", "Gaussian"],
         ["uniform", "uniform samples", "exponential samples", "exponential"]],
        width_ratios=(3, 2, 2, 3),
    )  # fmt: skip
    levels, bins = np.linspace(0, 280, 561), np.linspace(0, 280, 21)
    for name, (law, pixel) in QUADRANTS.items():
        offsets, values, weights = samples_at(image, Variance(constant=law.var()), *pixel, SAMPLES, window=WINDOW)
        show_samples(panels[f"{name} samples"], image, offsets + pixel)
        axes = panels[name]
        axes.hist(values, bins, weights=weights, density=True, rwidth=0.8, label="sampled posterior")
        axes.plot(levels, law.pdf(levels), ":", color="red", label="ideal density")
        axes.set(title=f"{name}: estimate {np.average(values, weights=weights):.1f}, true mean {law.mean():.0f}")
        axes.set(xlabel="grey level", ylabel="density")
    panels["gamma"].legend()
    figure.suptitle(f"Figure 3.2: posteriors from {SAMPLES} samples (yellow) for the red pixel, which weighs most")
    return figure


def sample_weights() -> Figure:
    looks = 16
    clean = np.where(np.arange(SIDE) < SIDE // 2, 60, 180) * np.ones((SIDE, 1))
    image = clean * speckle(clean.shape, looks)
    figure = Figure(figsize=(11, 9), layout="constrained")
    for column, (name, pixel) in enumerate({"in a flat area": (32, 21), "on an edge": (32, 32)}.items()):
        offsets, _, weights = samples_at(image, Variance(speckle=1 / looks), *pixel, 2 * SAMPLES, window=WINDOW)
        places = offsets + pixel
        above = figure.add_subplot(2, 2, 1 + column, title=f"A pixel {name}")
        show_samples(above, image, places)
        below = figure.add_subplot(2, 2, 3 + column, projection="3d", xlabel="column", ylabel="row", title="Weights")
        below.bar3d(places[1:, 1] - 0.5, places[1:, 0] - 0.5, 0, 1, 1, weights[1:])
        below.scatter(pixel[1], pixel[0], 0, color="red", marker="s")
        below.set(xlim=(0, SIDE), ylim=(SIDE, 0))
        below.view_init(25, -80)
    figure.suptitle("Figure 3.3: the weights of the samples (yellow). The red pixel's own weight is 1")
    return figure


def main(number: str, target: str) -> None:
    figure = {"3.2": posteriors, "3.3": sample_weights}[number]()
    with staged(target) as draft:
        figure.savefig(draft, dpi=100)


if __name__ == "__main__":
    main(*sys.argv[1:])
