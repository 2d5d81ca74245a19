"""The thesis's tables in Markdown: `python -m benchmarks.thesis.tables simulated|real SCORES.json... OUT.md`."""

import sys
from collections.abc import Iterator

from benchmarks.thesis.scores import METHODS, RIVALS, Scores, measured, published, tables
from gambid_cli.formats.staging import staged
from gambid_cli.metrics.names import SCORES
from gambid_cli.report.scores import DECIMALS
from gambid_cli.report.tables import cell_text, format_rows

_SCORES = {"psnr": "PSNR", "ssim": "SSIM", "ms_ssim": "MS-SSIM"}


def leads(scores: Scores, name: str) -> dict[str, tuple[float, str]]:
    """For each case, how far the default is ahead of the best of the thesis's six, and which that is."""
    best = {case: max(RIVALS, key=lambda rival: rows[rival][name]) for case, rows in scores.items()}
    return {case: (rows["gambid"][name] - rows[best[case]][name], best[case]) for case, rows in scores.items()}


def verdict(scores: Scores) -> str:
    rows = []
    for name, title in _SCORES.items():
        ahead = leads(scores, name)
        gaps = [gap for gap, _ in ahead.values()]
        losses = [f"{case} ({RIVALS[rival]})" for case, (gap, rival) in ahead.items() if gap <= 0]
        rows.append(
            {
                "Score": title,
                "Cases in which gambid beats all six": f"{sum(gap > 0 for gap in gaps)} of {len(gaps)}",
                "Mean lead": f"{sum(gaps) / len(gaps):+.{DECIMALS[name]}f}",
                "Least lead": f"{min(gaps):+.{DECIMALS[name]}f}",
                "Where it loses": ", ".join(losses) or "nowhere",
            }
        )
    return format_rows(rows, "markdown")


def simulated(scores: Scores) -> Iterator[str]:
    yield verdict(scores)
    yield "Our cells are PSNR in dB / MS-SSIM / SSIM. The thesis's are PSNR / its SSIM.\n"
    theirs = published()
    for title, cases in tables(scores).items():
        rows = []
        for level, case in cases.items():
            for source, form, cells in (
                ("ours", "{psnr:.2f} / {ms_ssim:.3f} / {ssim:.3f}", scores[case]),
                ("thesis", "{psnr:.2f} / {ms_ssim:.2f}", theirs[case]),
            ):
                filled = {name: form.format_map(cells[method]) for method, name in METHODS.items() if method in cells}
                rows.append({"Level": level, "From": source, **filled})
        yield f"### {title}\n"
        yield format_rows(rows, "markdown")


def real(scores: Scores) -> Iterator[str]:
    for name in ("cnr", "enl", "bias_db", "ratio_mean", "ratio_variance", "ratio_error"):
        columns = {"noisy": "Input", **METHODS} if name in ("cnr", "enl") else METHODS
        rows = [
            {"Image": case.removeprefix("real-")}
            | {title: cell_text(cells[method][name], DECIMALS[name]) for method, title in columns.items()}
            for case, cells in scores.items()
        ]
        yield f"\n### Real images: {name}\n\n{SCORES[name].meaning}.\n"
        yield format_rows(rows, "markdown").rstrip()
    yield ""


def main(kind: str, *paths: str) -> None:
    *sources, target = paths
    text = "\n".join({"simulated": simulated, "real": real}[kind](measured(sources)))
    with staged(target) as draft:
        draft.write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
