"""`gambid match` on files: read, search, and write the hits, the score map and the preview."""

import json
import math
import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

from gambid_cli.batch.inputs import find_inputs
from gambid_cli.batch.jobs import Advance
from gambid_cli.batch.protection import direct, protect
from gambid_cli.batch.templates import find_templates, read_template
from gambid_cli.core.arrays import Pixels
from gambid_cli.core.image import Layer
from gambid_cli.core.window import Window
from gambid_cli.errors import InputError, UsageError
from gambid_cli.formats.file import ImageFile
from gambid_cli.formats.options import ReadOptions, WriteOptions
from gambid_cli.formats.sink import create_raster
from gambid_cli.formats.staging import staged
from gambid_cli.formats.table import open_image
from gambid_cli.matching.hits import Hit
from gambid_cli.noise.options import NoiseOptions
from gambid_cli.pipeline.inspection import Inspector
from gambid_cli.pipeline.layer_plan import LayerPlan
from gambid_cli.pipeline.match import Matcher, Query
from gambid_cli.pipeline.resources import Resources
from gambid_cli.report.hit_rows import format_hits, located
from gambid_cli.urls import public_name

SETTINGS_TAG = "GAMBID_MATCH"
SETTINGS_FORMAT = 1


@dataclass(frozen=True)
class Request:
    noise: NoiseOptions
    read: ReadOptions
    resources: Resources
    query: Query


@dataclass(frozen=True)
class Outputs:
    style: str
    hits: str | None = None
    score_map: str | None = None
    preview: str | None = None
    overwrite: bool = False

    def checked(self, inputs: Sequence[str]) -> Outputs:
        """Refuse, before the search, whatever would lose a file."""
        hits, score_map, preview = (path and direct(path) for path in (self.hits, self.score_map, self.preview))
        named = [path for path in (hits, score_map, preview) if path]
        if len({os.path.realpath(path).casefold() for path in named}) < len(named):
            raise UsageError("-o, --score-map and --preview need a file each")
        for flag, path, suffixes in (
            ("--score-map", self.score_map, (".tif", ".tiff")),
            ("--preview", self.preview, (".png",)),
        ):
            if path and not path.lower().endswith(suffixes):
                raise UsageError(f"{flag} takes the name of a {suffixes[0]} file, not {path}")
        for path in named:
            if path.endswith(os.sep) or os.path.isdir(path):
                raise UsageError(f"{path} is a folder; name a file")
            protect(inputs, [path])
            if os.path.lexists(path) and not self.overwrite:
                raise UsageError(f"{path} exists; pass --overwrite to replace it")
        return replace(self, hits=hits, score_map=score_map, preview=preview)


def match_file(
    image: str, names: Sequence[str], request: Request, outputs: Outputs, advance: Advance
) -> tuple[str, str]:
    """Search one band of an image. Gives a summary, and the hits as text unless they went to a file."""
    if len(request.read.bands or ()) > 1:
        raise UsageError("match searches one band; give --bands one number or name")
    image = _one_file(image)
    templates = find_templates(image, names)
    if not templates:
        raise InputError(f"{', '.join(names)}: no template there; give raster files, or @ROW,COL,HEIGHT,WIDTH")
    outputs = outputs.checked([image, *(template.path for template in templates)])
    with open_image(image, request.read) as source, ExitStack() as stack:
        others = len(source.layers) > 1 or len(source.headers[0].bands) > 1
        band = Inspector(source, request.noise).inspect_first()
        if outputs.style == "geojson" and source.grid.to_lonlat(0, 0) is None:
            raise InputError(f"{image}: does not say where on Earth it lies, which GeoJSON needs; use --format json")
        shapes = {each.name: read_template(each, source, band, request.noise) for each in templates}
        hits = _search(source, band, shapes, request, outputs, stack, advance)
        text = format_hits([located(hit, source.grid, request.read.crop) for hit in hits], outputs.style)
        if outputs.hits:
            stack.enter_context(staged(outputs.hits)).write_text(text, "utf-8", newline="")
    where = f"{public_name(image)}, {band.name}" if others else public_name(image)
    count = "1 hit" if len(hits) == 1 else f"{len(hits) or 'no'} hits"
    return f"{where}: {band.describe() if band.noise else band.copied}; {count}", "" if outputs.hits else text


def _one_file(image: str) -> str:
    found = [item.path for item in find_inputs([image]) if not item.left_out]
    if len(found) > 1:
        raise UsageError(f"{image} holds {len(found)} images, and match searches one; name it, such as {found[0]}")
    return found[0] if found else image


def _search(
    source: ImageFile,
    band: LayerPlan,
    shapes: dict[str, Pixels],
    request: Request,
    outputs: Outputs,
    stack: ExitStack,
    advance: Advance,
) -> list[Hit]:
    """The pictures are drafts until `stack` closes."""
    query, sink, preview = request.query, None, None
    matcher = Matcher(source, band, shapes, query)
    if outputs.score_map:
        names = list(map(public_name, shapes))
        settings = {"criterion": query.criterion, "inverted": query.inverted, "templates": names}
        tags = {SETTINGS_TAG: json.dumps({"format": SETTINGS_FORMAT, **settings, "noise": matcher.noise.as_settings()})}
        writing = WriteOptions(threads=request.resources.cores)
        sink = stack.enter_context(create_raster(outputs.score_map, source.grid, tags=tags, options=writing))
    if outputs.preview:
        from gambid_cli.report.hit_preview import HitPreview

        preview, draft = HitPreview(band.shape, matcher.noise.is_speckle), stack.enter_context(staged(outputs.preview))

    def watch(tile: Window, scores: Pixels | None) -> None:
        if sink and scores is not None:
            sink.write(Layer(0, 1), tile, scores)
        if preview:
            preview.add(tile.origin, band.read(source, tile))
        advance(tile.pixels / math.prod(band.shape))

    hits = matcher.run(request.resources, watch, with_scores=sink is not None)
    if sink:
        sink.finish()
    if preview:
        draft.write_bytes(preview.png(hits, shapes, partial(band.read, source)))
    return hits
