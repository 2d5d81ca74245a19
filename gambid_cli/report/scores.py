"""The rows of an evaluation: their columns, their ranks and their means."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from statistics import fmean, stdev
from typing import Any

from gambid_cli.metrics.faults import FAULTS
from gambid_cli.metrics.names import MEASURES, SCORES
from gambid_cli.metrics.similarity import VARIANT
from gambid_cli.report import verdict
from gambid_cli.report.tables import Row, format_rows, markdown_text, printable, to_json

_UNLIKELY_BIAS_DB = 5
_BRIEF_SPREADS = ("psnr", "ssim", "ms_ssim", "enl", "ratio_error")
_LATER = ("noise", *FAULTS)


def _later_last(columns: Iterable[str]) -> list[str]:
    """Columns keep the places that they had in the first release, for programs that count them."""
    return sorted(columns, key=lambda name: name.startswith(_LATER))


COLUMNS = _later_last(["result", "band", "method", "rank", *MEASURES, "reference", "noisy", "group"])
DECIMALS = {
    name + suffix: score.decimals
    for name, score in SCORES.items()
    for suffix in ("", "_std")
    if score.decimals is not None
}


def as_text(rows: Sequence[Row], style: str, summary: bool = False) -> str:
    """CSV and JSON always have the same columns. Tables for people have fewer, and notes below them."""
    shown = summarised(rows) if summary else rows
    if style in ("json", "csv"):
        return format_rows(shown, style)
    lines = map(printable, [*_verdicts(shown), *notes(rows)])
    footer = "".join(f"- {markdown_text(line)}\n" if style == "markdown" else f"{line}\n" for line in lines)
    return f"{format_rows(shown, style, brief_columns(shown), DECIMALS)}\n{footer}"


def grouped(rows: Iterable[Row], key: Callable[[Row], Hashable]) -> list[list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return list(groups.values())


def name_of(row: Row) -> str:
    """Of a result, or of a line of the summary."""
    return row.get("result") or row["group"]


def scene_of(row: Row) -> Hashable:
    """Results are rivals when they share this."""
    return row["reference"], row["noisy"], row["band"]


def ranking_score(rows: Sequence[Row]) -> str:
    """Never ENL or CNR, which a blur would win."""
    return "psnr" if has(rows, "psnr") else "ratio_error"


def ranks(rows: Sequence[Row]) -> list[int | None]:
    """From 1. Equal scores share a rank."""
    name = ranking_score(rows)
    costs = [(-row[name] if name == "psnr" else row[name]) if _is_known(row[name]) else math.nan for row in rows]
    first_place: dict[float, int] = {}
    for place, cost in enumerate(sorted(filter(_is_known, costs)), 1):
        first_place.setdefault(cost, place)
    return [first_place.get(cost) for cost in costs]


def summarised(rows: Sequence[Row]) -> list[Row]:
    """A row for each group and band, with each score's mean and sample deviation over the group's results."""
    summary = []
    for group in grouped(rows, lambda row: (row["group"], row["band"])):
        line: dict[str, Any] = {"group": group[0]["group"], "band": group[0]["band"], "count": len(group), "rank": None}
        for name in SCORES:
            values = [row[name] for row in group if _is_known(row[name])]
            line[name] = fmean(values) if values and set(values) != {math.inf, -math.inf} else None
            line[f"{name}_std"] = stdev(values) if len(values) > 1 and all(map(math.isfinite, values)) else None
        for name in ("unit", "domain", "peak", "ssim_window"):
            line[name] = group[0][name] if all(row[name] == group[0][name] for row in group) else "varies"
        summary.append({name: line[name] for name in _later_last(line)})
    if len({line["count"] for line in summary}) == 1:  # Means over different scenes cannot be ranked.
        rank_within(summary, lambda row: row["band"])
    return list(summary)


def rank_within(rows: Sequence[dict[str, Any]], key: Callable[[Row], Hashable]) -> None:
    rivals: list[Any] = grouped(rows, key)
    for group in rivals:
        for row, rank in zip(group, ranks(group), strict=True):
            row["rank"] = rank


def brief_columns(rows: Sequence[Row]) -> list[str]:
    """The columns that say something about these rows."""
    wanted = ["result" if "result" in rows[0] else "group", "band", "count", "rank"]
    for name, score in SCORES.items():
        wanted += [name] * score.in_brief + [f"{name}_std"] * (name in _BRIEF_SPREADS)
    if len({row["band"] for row in rows}) == 1:
        wanted.remove("band")
    if all(row["rank"] in (1, None) for row in rows):
        wanted.remove("rank")
    wanted += [name for name in ("domain", "peak") if len({row[name] for row in rows}) > 1]
    if "pixels" in rows[0] and any(len({row["pixels"] for row in rivals}) > 1 for rivals in grouped(rows, scene_of)):
        wanted.append("pixels")  # One result has more nodata than another, so they were scored on different ground.
    return [name for name in wanted if has(rows, name)]


def notes(rows: Sequence[Row]) -> list[str]:
    """What stands below a table of text."""
    regions = []
    for first, *_ in grouped(rows, scene_of):
        scene = f" of {first['noisy']}, band {first['band']}" if first["noisy"] else ""
        regions += [f"Regions{scene}: {regions_text(first)}"] if first["regions"] else []
    ranked = [f"Ranked by {ranking_score(rows)}."] * any((row["rank"] or 0) > 1 for row in rows)
    return list(dict.fromkeys([*settings(rows), *regions, *ranked, *warnings(rows)]))


def settings(rows: Sequence[Row]) -> list[str]:
    """How the scores were taken."""
    lines = []
    if has(rows, "peak"):
        domains = ", ".join(dict.fromkeys(row["domain"] for row in rows))
        peaks = {row["peak"] for row in rows}
        peak = f"peak {peaks.pop():.6g}" if len(peaks) == 1 else "a peak for each reference"
        lines.append(f"PSNR and SSIM: on {_unit_phrase(domains)}, {peak}; SSIM window {VARIANT}.")
    if has(rows, "regions"):
        units = ", ".join(dict.fromkeys(row["unit"] for row in rows))
        scale = _unit_phrase(units) if units == "unknown" else f"intensity (the results hold {units})"
        lines.append(f"ENL, CNR, bias and ratio: on {scale}. CNR is edge deviation over flat deviation.")
    if has(rows, "noise") and len({row["noise"] for row in rows}) == 1:
        lines.append(f"Noise found in the noisy image: {rows[0]['noise']}.")
    return lines


def warnings(rows: Sequence[Row]) -> list[str]:
    lines = []
    if any(_is_known(row["bias_db"]) and abs(row["bias_db"]) > _UNLIKELY_BIAS_DB for row in rows):
        lines.append(f"A bias above {_UNLIKELY_BIAS_DB} dB suggests that a result is in another unit than its input.")
    if any(len(rivals) > 1 and not has(rivals, "rank") for rivals in grouped(rows, scene_of)):
        lines.append("Not ranked: that takes --reference, or --noisy with noise that can be measured.")
    return lines


def regions_text(row: Row) -> str:
    """As a regions file."""
    return "{" + ", ".join(f"{name}: {to_json(value)}" for name, value in row["regions"].items()) + "}"


def _verdicts(rows: Sequence[Row]) -> list[str]:
    has_bands = len({row["band"] for row in rows}) > 1
    return [
        name_of(row) + f", band {row['band']}," * has_bands + f" {verdict.sentence(row)}"
        for row in rows
        if verdict.findings(row)
    ]


def _unit_phrase(unit: str) -> str:
    return "the values as stored (unit unknown)" if unit == "unknown" else unit


def _is_known(value: Any) -> bool:
    return value is not None and value == value


def has(rows: Sequence[Row], name: str) -> bool:
    return any(_is_known(row.get(name)) for row in rows)
