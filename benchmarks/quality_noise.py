"""How closely the noise is found with no flags: `python -m benchmarks.quality_noise` prints docs/noise.md's table."""

import numpy as np
from skimage import color, data

from gambid_cli import estimate_noise, synthesize

PHOTOGRAPHS = ("astronaut", "brick", "camera", "chelsea", "coffee", "coins", "grass", "gravel", "moon", "rocket")
CASES = [
    ("gamma", {"looks": 1}),
    ("gamma", {"looks": 4}),
    ("gamma", {"looks": 1, "correlation": 0.35}),
    ("gamma", {"looks": 4.4, "correlation": 0.7}),
    ("gamma-gaussian", {"looks": 4, "sigma": 25}),
    ("poisson", {"gain": 8}),
    ("gaussian", {"sigma": 25}),
    ("gaussian", {"sigma": 5}),
]


def grey_crop(name: str) -> np.ndarray:
    image = getattr(data, name)()
    grey = image if image.ndim == 2 else 255 * color.rgb2gray(image)
    top, left = ((side - 256) // 2 for side in grey.shape)
    return np.maximum(grey[top : top + 256, left : left + 256], 1.0)


def main() -> None:
    print("| Noise | Right law | Error in deviation: median, worst | Error in correlation: median |\n|---|---|---|---|")
    for law, given in CASES:
        right, errors, gaps = 0, [], []
        for seed, name in enumerate(PHOTOGRAPHS):
            clean = grey_crop(name) ** (2 if law == "gamma" else 1)
            found = estimate_noise(synthesize(clean, seed=seed, **given))
            true = clean**2 / given.get("looks", np.inf) + given.get("gain", 0) * clean + given.get("sigma", 0) ** 2
            right += found.law == law
            errors.append(abs(np.sqrt(np.median(found.variance.at(clean) / true)) - 1))
            gaps.append(abs(np.mean(found.correlation) - given.get("correlation", 0)))
        label = ", ".join([law, *(f"{name} {value}" for name, value in given.items())])
        print(f"| {label} | {right} | {np.median(errors):.1%}, {max(errors):.0%} | {np.median(gaps):.2f} |")


if __name__ == "__main__":
    main()
