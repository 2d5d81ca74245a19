"""An evaluation as one HTML file that needs nothing else."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from importlib import resources

from gambid_cli.metrics.names import SCORES
from gambid_cli.report import scores
from gambid_cli.report.pictures import Picture, Stretch, View, png_bytes, residual_picture
from gambid_cli.report.tables import Row, cell_text, printable
from gambid_cli.version import __version__

MAX_PICTURED = 48
"""Each takes up to 3 MB. Later results are only in the tables."""


@dataclass(frozen=True)
class Panel:
    """One view of a result, as PNG files."""

    rows: range
    columns: range
    before: bytes
    after: bytes
    residual: bytes
    is_ratio: bool

    @classmethod
    def of(cls, before: View, after: View, speckle: bool) -> "Panel":
        stretch = Stretch.of(before.pixels, speckle)  # The same for all results of a scene.
        residual = residual_picture(before.pixels, after.pixels, speckle)
        pictures = stretch.grey(before.pixels), stretch.grey(after.pixels), residual
        before_png, after_png, residual_png = map(_png, pictures)
        return cls(before.rows, before.columns, before_png, after_png, residual_png, speckle)


def _png(picture: Picture) -> bytes:
    return png_bytes(picture[..., 0] if picture[..., 1].all() else picture)


def html_page(rows: Sequence[Row], panels: Sequence[Sequence[Panel]]) -> str:
    """`panels` holds the views of the first rows."""
    panels_of = {id(row): views for row, views in zip(rows, panels, strict=False)}
    # Rivals share their noisy picture, so the style sheet holds it once.
    backdrops = dict.fromkeys(panel.before for views in panels for panel in views)
    classes = {picture: f"scene-{index}" for index, picture in enumerate(backdrops)}
    scenes = scores.grouped(rows, scores.scene_of)

    body = []
    if len(scenes) > 1 and 1 < len(summary := scores.summarised(rows)) < len(rows):
        body += ["<h2>Ranking over all scenes</h2>", _table(_best_first(summary))]
    for scene in map(_best_first, scenes):
        body += [f"<h2>Ranking: {_text(_scene_name(scene[0], rows))}</h2>", _table(scene)]
        body += [f'<p class="note">{_text(note)}</p>' for note in scores.notes(scene)]
        for row in scene:
            body += _card(row, panels_of[id(row)], classes) if id(row) in panels_of else []
    if len(panels) < len(rows):
        body.append(f'<p class="note">Only the first {len(panels)} of {len(rows)} results have pictures.</p>')
    body += ["<h2>Columns</h2><dl>", *_glossary(rows), "</dl>"]

    styles = "\n".join(f".{name} {{ background-image: url({_uri(picture)}); }}" for picture, name in classes.items())
    template = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    filled = template.replace("/* scenes */", styles).replace("<!-- version -->", __version__)
    return filled.replace("<!-- body -->", "\n".join(body))


def _text(text: str) -> str:
    return escape(printable(text))


def _uri(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def _best_first(rows: Sequence[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (row["rank"] is None, row["rank"] or 0))


def _band_suffix(row: Row, rows: Sequence[Row]) -> str:
    return f", band {row['band']}" if any(other["band"] != row["band"] for other in rows) else ""


def _scene_name(row: Row, rows: Sequence[Row]) -> str:
    return (row["noisy"] or row["reference"] or "results") + _band_suffix(row, rows)


def _table(rows: Sequence[Row]) -> str:
    columns = scores.brief_columns(rows)
    head = "".join(f'<th scope="col">{name.replace("_", "_<wbr>")}</th>' for name in columns)
    lines = (
        "".join(f"<td>{escape(cell_text(row[name], scores.DECIMALS.get(name)))}</td>" for name in columns)
        for row in rows
    )
    cells = "\n".join(f"<tr>{line}</tr>" for line in lines)
    return f'<div class="scroll"><table><thead><tr>{head}</tr></thead><tbody>\n{cells}\n</tbody></table></div>'


def _card(row: Row, panels: Sequence[Panel], classes: dict[bytes, str]) -> Iterator[str]:
    before = "noisy" if row["noisy"] else "reference"
    title = (f"{row['rank']}. " if row["rank"] else "") + row["result"]
    method = f" <small>{_text(row['method'])}</small>" if row["method"] else ""
    yield f'<section class="result"><h3>{_text(title)}{method}</h3>'
    for index, panel in enumerate(panels):
        extent = _extent(panel, index)
        residual = "/ result, 0.5 to 1.5 in amplitude" if panel.is_ratio else "- result; mid-grey is 0"
        size = f'width="{len(panel.columns)}" height="{len(panel.rows)}"'
        yield f"""<div class="view">
<figure><div class="compare"><img src="{_uri(panel.after)}" {size} alt="The result">
<div class="before {classes[panel.before]}"></div>{_marks(row, panel)}
<input type="range" min="0" max="100" step="0.5" value="50" autocomplete="off" aria-label="Share that shows {before}">
</div><figcaption>Left: {before}. Right: result. Drag to compare.{extent}</figcaption></figure>
<figure><img src="{_uri(panel.residual)}" {size} alt="{before} {residual}">
<figcaption>{"Ratio" if panel.is_ratio else "Difference"} image: {before} {residual}.</figcaption></figure></div>"""
    yield "</section>"


def _extent(panel: Panel, index: int) -> str:
    if index:
        return f" Detail from row {panel.rows.start}, column {panel.columns.start}."
    return f" One pixel in {panel.rows.step} along each axis." if panel.rows.step > 1 else ""


def _marks(row: Row, panel: Panel) -> str:
    if not (regions := row["regions"]):
        return ""
    rows, columns = panel.rows, panel.columns
    width, height = len(columns) * columns.step, len(rows) * rows.step
    boxes = [("contrast", box) for box in regions["contrast"]] + [("flat", box) for box in [regions["flat"]] if box]
    shapes = [f'<rect class="{kind}" y="{y}" x="{x}" height="{h}" width="{w}"/>' for kind, (y, x, h, w) in boxes]
    shapes += [
        f'<circle class="{kind}" cy="{y + 0.5}" cx="{x + 0.5}" r="{max(width, height) / 80:g}"/>'
        for kind in ("edges", "targets")
        for y, x in regions[kind]
    ]
    return f'<svg viewBox="{columns.start} {rows.start} {width} {height}" aria-hidden="true">{"".join(shapes)}</svg>'


def _glossary(rows: Sequence[Row]) -> Iterator[str]:
    for name in scores.brief_columns(rows):
        if name in SCORES:
            yield f"<dt>{name}</dt><dd>{escape(SCORES[name].meaning)}.</dd>"
