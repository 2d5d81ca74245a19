"""The plots of tables 4.4 to 4.7 (figures 4.2, 4.4, 4.6 and 4.8), ours above the thesis's.

python -m benchmarks.thesis.plots SCORES.json... OUT.png
"""

import sys

from matplotlib.figure import Figure

from benchmarks.thesis.scores import METHODS, measured, published, tables
from gambid_cli.formats.staging import staged

_STYLES = {method: {"color": f"C{index}", "marker": "osD^vP*"[index]} for index, method in enumerate(METHODS)}
_STYLES["gambid"] |= {"color": "black"}


def main(*paths: str) -> None:
    *sources, target = paths
    ours, theirs = measured(sources), published()
    columns = tables(ours)
    lines = {
        "PSNR (dB), ours": (ours, "psnr"),
        "PSNR (dB), thesis": (theirs, "psnr"),
        "MS-SSIM, ours": (ours, "ms_ssim"),
        "SSIM, thesis": (theirs, "ms_ssim"),
    }
    figure = Figure(figsize=(max(4 * len(columns), 8), 12), layout="constrained")
    grid = figure.subplots(len(lines), len(columns), squeeze=False)
    for row, (label, (scores, name)) in zip(grid, lines.items(), strict=True):
        for axes, cases in zip(row, columns.values(), strict=True):
            for method in (method for method in METHODS if method in scores[next(iter(cases.values()))]):
                values = [scores[case][method][name] for case in cases.values()]
                axes.plot(list(cases), values, label=METHODS[method], **_STYLES[method])
            axes.grid(alpha=0.3)
        row[0].set_ylabel(label)
    for axes, title in zip(grid[0], columns, strict=True):
        axes.set_title(title)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    with staged(target) as draft:
        figure.savefig(draft, dpi=100)


if __name__ == "__main__":
    main(*sys.argv[1:])
