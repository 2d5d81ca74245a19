"""An evaluation as one HTML file that needs nothing else."""

from collections.abc import Iterable, Iterator, Sequence
from importlib import resources
from string import Template
from urllib.parse import quote

from gambid_cli.metrics.faults import FAULTS
from gambid_cli.metrics.names import SCORES
from gambid_cli.report import scores, verdict
from gambid_cli.report.gallery import Pictures
from gambid_cli.report.tables import Row, cell_text, html_text, is_missing
from gambid_cli.report.viewer import viewer
from gambid_cli.version import __version__

_CLOSE = 0.02
"""In `ratio_error`. It is a bound on the error, and so cannot part results that are closer."""


def html_page(rows: Sequence[Row], pictures: Sequence[Pictures], summary: bool = False) -> str:
    """`pictures` belong to the first rows."""
    pictures_of = {id(row): each for row, each in zip(rows, pictures, strict=False)}
    scenes, means = scores.grouped(rows, scores.scene_of), scores.summarised(rows)

    body = []
    compares_folders = any(line["rank"] == 2 and line["count"] > 1 for line in means)
    if summary or (compares_folders and len(scenes) > 1):
        body.append("<h2>Means over all scenes</h2>")
        for band in map(_best_first, scores.grouped(means, lambda line: line["band"])):
            body += [f"<h3>Band {html_text(band[0]['band'])}</h3>"] * _has_bands(rows)
            body += [_ranking(band), _all_scores(band)]
    for number, scene in enumerate(map(_best_first, scenes)):
        body += [f"<h2>{html_text(_scene_name(scene[0], rows))}</h2>", *_headline(scene), _ranking(scene)]
        body += [f'<p class="note">{html_text(note)}</p>' for note in scores.warnings(scene)]
        if shown := [(row, pictures_of[id(row)]) for row in scene if id(row) in pictures_of]:
            body.append(viewer(f"scene{number}", shown))
        body.append(_all_scores(scene, _method(scene)))
    if 0 < len(pictures) < len(rows):
        body.append(f'<p class="note">Only the first {len(pictures)} of {len(rows)} results have pictures.</p>')

    page, style, script = (
        resources.files(__package__).joinpath(f"page.{kind}").read_text(encoding="utf-8")
        for kind in ("html", "css", "js")
    )
    return Template(page).substitute(style=style, script=script, version=__version__, body="\n".join(body))


def _best_first(rows: Sequence[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (row["rank"] is None, row["rank"] or 0))


def _has_bands(rows: Sequence[Row]) -> bool:
    return any(row["band"] != rows[0]["band"] for row in rows)


def _scene_name(row: Row, rows: Sequence[Row]) -> str:
    return (row["noisy"] or row["reference"] or "Results") + (f", band {row['band']}" if _has_bands(rows) else "")


def _name(row: Row) -> str:
    return html_text(scores.name_of(row))


def _headline(scene: Sequence[Row]) -> Iterator[str]:
    best, *others = scene
    subject, parts = f"<b>{_name(best)}</b>", []
    if others and best["rank"]:
        by_psnr = scores.ranking_score(scene) == "psnr"
        claim = "is nearest to the clean image" if by_psnr else "has the least error left"
        is_close = not by_psnr and others[0]["ratio_error"] - best["ratio_error"] < _CLOSE
        doubt = f", but <b>{_name(others[0])}</b> is too close to call" if is_close else ""
        parts.append(f"{subject} {claim}{doubt}.")
        subject = "The first" if is_close else "It"
    if verdict.findings(best):
        parts.append(f"{subject} {verdict.sentence(best)}")
    elif not best["noisy"]:
        parts.append("For a verdict on noise, structure and level, give <code>--noisy</code> too.")
    if parts:
        yield f'<p class="verdict">{" ".join(parts)}</p>'


def _table(head: Iterable[str], lines: Iterable[Iterable[str]], kind: str) -> str:
    titles = "".join(f'<th scope="col">{title}</th>' for title in head)
    body = "\n".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in line)}</tr>" for line in lines)
    return (
        f'<div class="scroll"><table class="{kind}"><thead><tr>{titles}</tr></thead><tbody>{body}</tbody></table></div>'
    )


def _value(row: Row, name: str) -> str:
    text = f"{row[name]:.1%}" if name.endswith("_area") and not is_missing(row[name]) else None
    text = text or cell_text(row[name], scores.DECIMALS.get(name))
    spread = row.get(f"{name}_std")
    return text if spread is None else f"{text} <small>&plusmn;{_value({name: spread}, name)}</small>"


def _ranking(rows: Sequence[Row]) -> str:
    names = [name for name in ("psnr", "ssim", "ratio_error") if scores.has(rows, name)]
    topics = verdict.TOPICS if any(map(verdict.findings, rows)) else ()

    def cells(row: Row) -> Iterator[str]:
        remark = f"{row['count']} results" if "count" in row else row["method"] or ""
        yield f"{str(row['rank']) + '. ' if row['rank'] and len(rows) > 1 else ''}{_name(row)}" + _small(remark)
        found = [
            f'<span class="{each.grade}">{each.word}</span>{_small(each.detail)}' for each in verdict.findings(row)
        ]
        yield from found or ["-"] * len(topics)
        yield from (_value(row, name) for name in names)

    titles = (SCORES[name].title + _small(f"ideal: {SCORES[name].ideal}") for name in names)
    return _table(["Result", *topics, *titles], map(cells, rows), "ranking")


def _small(text: str) -> str:
    return f" <small>{html_text(text)}</small>" if text else ""


def _all_scores(rows: Sequence[Row], footer: str = "") -> str:
    has_noisy = scores.has(rows, "enl_noisy")

    def cells(name: str) -> Iterator[str]:
        yield SCORES[name].title + _small(SCORES[name].meaning)
        yield SCORES[name].ideal
        if has_noisy:
            yield _value(rows[0], f"{name}_noisy") if f"{name}_noisy" in SCORES else ""
        yield from (_value(row, name) for row in rows)

    names = sorted(SCORES, key=lambda name: not name.startswith(("ratio_error", *FAULTS)))
    lines = [list(cells(name)) for name in names if scores.has(rows, name) and not name.endswith("_noisy")]
    if "pixels" in scores.brief_columns(rows):
        lines.append(["Pixels scored", "the same", *[""] * has_noisy, *(str(row["pixels"]) for row in rows)])
    table = _table(["Score", "Ideal", *["Noisy image"] * has_noisy, *map(_name, rows)], lines, "scores")
    return f"<details><summary>All scores</summary>{table}{footer}</details>"


def _method(scene: Sequence[Row]) -> str:
    lines = [html_text(note) for note in scores.settings(scene)]
    if scene[0]["regions"]:
        link = f"data:text/yaml,{quote(scores.regions_text(scene[0]))}%0A"
        lines.append(f'<a download="regions.yaml" href="{link}">Save the regions</a> to edit them for --regions.')
    return "".join(f'<p class="note">{line}</p>' for line in lines)
