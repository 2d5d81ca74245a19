"""The table of docs/methods.md: python -m benchmarks.quality_methods [METHOD...]"""

import sys

import numpy as np

import gambid_cli
from gambid_cli.methods.table import METHODS
from gambid_cli.report.tables import format_rows
from gambid_cli.simulate.scenes import scene
from gambid_cli.simulate.simulation import speckle

SIZE = 512


def measure(method: str) -> dict[str, str]:
    def before_and_after(clean: np.ndarray, looks: int, correlation: float) -> tuple[np.ndarray, np.ndarray]:
        noisy = clean * speckle(clean.shape, looks, correlation)
        noise = {"noise": "gamma", "looks": looks, "correlation": correlation}
        return noisy, gambid_cli.denoise(noisy, method=method, unit="intensity", **noise)

    row = {"Method": method}
    amplitude = scene("dead-leaves", SIZE)
    for title, looks, correlation in [("PSNR, 1 look", 1, 0.0), ("PSNR, 4 looks, correlated", 4, 0.55)]:
        _, result = before_and_after(amplitude**2, looks, correlation)
        row[title] = f"{10 * np.log10(255**2 / np.mean((np.sqrt(np.maximum(result, 0)) - amplitude) ** 2)):.1f}"
    for title, clean in [("Bias, flat", np.ones_like(amplitude)), ("Bias, with targets", scene("sar", SIZE))]:
        noisy, result = before_and_after(clean, 1, 0.35)
        row[title] = f"{10 * np.log10(result.mean() / noisy.mean()):+z.2f}"
    return row


if __name__ == "__main__":
    names = sys.argv[1:] or [name for name, method in METHODS.items() if method.function]
    print(format_rows(list(map(measure, names)), "markdown"), end="")
