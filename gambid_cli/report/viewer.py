"""The part of the page in which a scene's pictures are compared. `page.js` makes it move."""

from base64 import b64encode
from collections.abc import Iterator, Sequence

from gambid_cli.metrics.names import SCORES
from gambid_cli.report.gallery import FAULT_COLOURS, Patch, Pictures
from gambid_cli.report.pictures import DecibelStretch, Stretch
from gambid_cli.report.tables import Row, cell_text, html_text

_INPUTS = {"noisy": "Noisy image", "reference": "Clean image"}
_WIDEST, _TALLEST = 2.5, 0.8
_REGIONS = {"flat": "flat", "contrast": "contrast", "edges": "edges", "targets": "point targets"}


def viewer(key: str, results: Sequence[tuple[Row, Pictures]]) -> str:
    """`key` tells this scene's ids from the others'. The first result is shown against its input."""
    row, first = results[0]
    height, width = first.shape
    inputs = {f"{key}-{name}": title for name, title in _INPUTS.items() if name in first.layers}
    rivals = {f"{key}-{number}": each["result"] for number, (each, _) in enumerate(results)}
    left, right = next(iter(inputs)), next(iter(rivals))
    details = [patch.window for patch in first.layers["result"][1:]]

    def stage(*parts: str) -> str:
        aspect = min(max(width / height, _TALLEST), _WIDEST)
        return f'<div class="stage" style="aspect-ratio: {aspect:.4g}">{"".join(parts)}</div>'

    def sheet(name: str, *uses: str) -> str:
        return f'<svg class="{name}" viewBox="0 0 {width} {height}">{"".join(uses)}</svg>'

    marks = _marks(row) if row["regions"] else ""
    outline = "".join(f'<rect class="detail" {_place(window)}/>' for window in details)
    slider = '<input type="range" min="0" max="100" step="0.1" value="50" autocomplete="off" aria-label="Slider">'
    second, captions = _second_panel(row, first)
    return f"""<div class="viewer" data-width="{width}" data-height="{height}">
<svg class="store"><defs>{"".join(_definitions(key, results))}</defs></svg>
<div class="tools"><span><button data-zoom="2" aria-label="Zoom in">+</button>
<button data-zoom="0.5" aria-label="Zoom out">&minus;</button> <button data-zoom="0">Whole scene</button>
{'<button class="to-detail">Full resolution</button>' * bool(details)}</span>
<small>Drag to move. Double-click, or scroll with Ctrl, to zoom.</small>{_regions_switch(row)}</div>
<div class="panels"><figure>
<div class="choices">{_select("left", "Left", inputs | rivals)}{_select("right", "Right", rivals)}</div>
{stage(sheet("right", _use("right", right)), sheet("left", _use("left", left)), sheet("over", outline, marks), slider)}
<figcaption>{_scale(first.stretch)}{_resolution(first)}</figcaption></figure>
<figure><div class="choices">{_select("layer", "For the right-hand result", second)}</div>
{stage(sheet("layer", _use("layer", right + next(iter(second)))))}
<figcaption>{captions}</figcaption></figure></div></div>"""


def _definitions(key: str, results: Sequence[tuple[Row, Pictures]]) -> Iterator[str]:
    """Each picture once, however many places show it."""
    for name in _INPUTS:
        if name in results[0][1].layers:
            yield _group(f"{key}-{name}", results[0][1].layers[name])
    for number, (_, pictures) in enumerate(results):
        name = f"{key}-{number}"
        yield _group(name, pictures.layers["result"])
        yield _group(f"{name}-residual", pictures.layers["residual"])
        yield _group(f"{name}-faults", pictures.layers.get("faults", ()), beneath=name)


def _group(name: str, patches: Sequence[Patch], beneath: str = "") -> str:
    """Each patch lies on the same patch of the group `beneath`, so that a detail hides the overview's colours."""
    images = "".join(
        f'<use href="#{beneath}.{number}"/>' * bool(beneath)
        + f'<image id="{name}.{number}" {_place(window)} href="data:image/png;base64,{b64encode(png).decode()}"/>'
        for number, (window, png) in enumerate(patches)
    )
    return f'<g id="{name}">{images}</g>'


def _place(box: Sequence[int]) -> str:
    return 'y="{}" x="{}" height="{}" width="{}"'.format(*box)


def _use(role: str, name: str) -> str:
    return f'<use data-shows="{role}" href="#{name}"/>'


def _select(role: str, label: str, options: dict[str, str]) -> str:
    items = "".join(f'<option value="{value}">{html_text(text)}</option>' for value, text in options.items())
    return f'<label>{label} <select name="{role}" autocomplete="off">{items}</select></label>'


def _second_panel(row: Row, pictures: Pictures) -> tuple[dict[str, str], str]:
    """The layers that it offers, and a caption for each."""
    before = "noisy" if row["noisy"] else "clean"
    should = "It should show noise, and none of the scene." if row["noisy"] else "It should be an even grey."
    if isinstance(pictures.stretch, DecibelStretch):
        layers = {"-residual": ("Ratio image", f"The {before} image over the result; mid-grey is 1. {should}")}
    else:
        layers = {"-residual": ("Difference", f"The {before} image less the result; mid-grey is 0. {should}")}
    if "faults" in pictures.layers:
        swatches = "".join(
            f'<span class="key"><i style="background: rgb{colour}"></i>{SCORES[name].title}</span>'
            for name, colour in FAULT_COLOURS.items()
        )
        layers = {"-faults": ("Map of faults", swatches), **layers}
    captions = (
        f'<div data-layer="{name}"{" hidden" * bool(number)}>{caption}</div>'
        for number, (name, (_, caption)) in enumerate(layers.items())
    )
    return {name: title for name, (title, _) in layers.items()}, "".join(captions)


def _scale(stretch: Stretch | DecibelStretch) -> str:
    unit = " dB" if isinstance(stretch, DecibelStretch) else ""
    ticks = (stretch.low + (stretch.high - stretch.low) * step / 4 for step in range(5))
    return f'<div class="scale">{"".join(f"<span>{cell_text(tick)}{unit}</span>" for tick in ticks)}</div>'


def _resolution(pictures: Pictures) -> str:
    if pictures.step == 1:
        return ""
    return f"The dashed box is at full resolution. The rest shows one pixel in {pictures.step} along each axis."


def _regions_switch(row: Row) -> str:
    kinds = [f'<b class="{kind}">{title}</b>' for kind, title in _REGIONS.items() if (row["regions"] or {}).get(kind)]
    switch = '<input type="checkbox" class="show-regions" autocomplete="off">'
    return f"<label>{switch} Show the regions: {', '.join(kinds)}</label>" if kinds else ""


def _marks(row: Row) -> str:
    regions = row["regions"]
    boxes = [("contrast", box) for box in regions["contrast"]] + [("flat", box) for box in [regions["flat"]] if box]
    shapes = [f'<rect class="{kind}" {_place(box)}/>' for kind, box in boxes]
    shapes += [
        f'<circle class="{kind}" cy="{y + 0.5}" cx="{x + 0.5}"/>'
        for kind in ("edges", "targets")
        for y, x in regions[kind]
    ]
    return f'<g class="regions">{"".join(shapes)}</g>'
