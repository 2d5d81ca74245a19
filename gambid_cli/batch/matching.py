"""`gambid match` on files: read, search, and write the hits, the score map and the preview."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from gambid_cli.arrays import Pixels
from gambid_cli.batch.hit_rows import format_hits, located
from gambid_cli.batch.inputs import find_inputs
from gambid_cli.batch.inspection import Inspection
from gambid_cli.batch.progress import progress
from gambid_cli.batch.protection import direct, protect
from gambid_cli.batch.resources import Resources
from gambid_cli.batch.search import noise_of, plan_tiles, prepare_search, search_tiles
from gambid_cli.batch.templates import find_templates, inspect_first, read_template
from gambid_cli.errors import InputError, UsageError
from gambid_cli.matching.hits import Hit, Shortlist
from gambid_cli.matching.search import Search
from gambid_cli.noise.options import NoiseOptions
from gambid_cli.rasters.options import Layer, ReadOptions, Window, WriteOptions
from gambid_cli.rasters.sink import create_raster
from gambid_cli.rasters.source import gdal_session, open_raster
from gambid_cli.rasters.staging import staged
from gambid_cli.urls import public_name

SETTINGS_TAG = "GAMBID_MATCH"
SETTINGS_FORMAT = 1


@dataclass(frozen=True)
class Request:
    noise: NoiseOptions
    read: ReadOptions
    resources: Resources
    criterion: str
    top: int | None
    false_alarms: float | None
    inverted: bool


@dataclass(frozen=True)
class Outputs:
    style: str
    hits: str | None = None
    score_map: str | None = None
    preview: str | None = None
    overwrite: bool = False
    quiet: bool = False

    def checked(self, inputs: Sequence[str]) -> "Outputs":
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


def match_file(image: str, names: Sequence[str], request: Request, outputs: Outputs, say: Callable[[str], None]) -> str:
    """Search one band of an image. Returns the hits as text, unless they went to a file."""
    if len(request.read.bands or ()) > 1:
        raise UsageError("match searches one band; give --bands one number or name")
    image = _one_file(image)
    templates = find_templates(image, names)
    if not templates:
        raise InputError(f"{', '.join(names)}: no template there; give raster files, or @ROW,COL,HEIGHT,WIDTH")
    outputs = outputs.checked([image, *(template.path for template in templates)])
    with open_raster(image, request.read) as source, ExitStack() as stack:
        others = len(source.layers) > 1 or len(source.headers[0].bands) > 1
        band = inspect_first(source, request.noise)
        if outputs.style == "geojson" and source.grid.to_lonlat(0, 0) is None:
            raise InputError(f"{image}: does not say where on Earth it lies, which GeoJSON needs; use --format json")
        shapes = {each.name: read_template(each, band.reading, request.noise) for each in templates}
        search = prepare_search(band, shapes, request.criterion, request.inverted)
        hits = _run(band, search, shapes, request, outputs, stack)
        text = format_hits([located(hit, source.grid, request.read.crop) for hit in hits], outputs.style)
        if outputs.hits:
            stack.enter_context(staged(outputs.hits)).write_text(text, "utf-8", newline="")
        if not outputs.quiet:
            where = f"{public_name(image)}, {band.name}" if others else public_name(image)
            found = band.describe() if band.noise else band.copied
            say(f"{where}: {found}; {len(hits) or 'no'} hit{'' if len(hits) == 1 else 's'}")
    return "" if outputs.hits else text


def _one_file(image: str) -> str:
    found = [item.path for item in find_inputs([image]) if not item.left_out]
    if len(found) > 1:
        raise UsageError(f"{image} holds {len(found)} images, and match searches one; name it, such as {found[0]}")
    return found[0] if found else image


def _run(
    band: Inspection, search: Search, shapes: dict[str, Pixels], request: Request, outputs: Outputs, stack: ExitStack
) -> list[Hit]:
    """The pictures are drafts until `stack` closes."""
    source, noise = band.reading.source, noise_of(band)
    tiling = plan_tiles(band, search, request.resources)
    stack.enter_context(gdal_session(tiling.cache_bytes))
    sink = preview = None
    if outputs.score_map:
        names = list(map(public_name, shapes))
        settings = {"criterion": request.criterion, "inverted": request.inverted, "templates": names}
        tags = {SETTINGS_TAG: json.dumps({"format": SETTINGS_FORMAT, **settings, "noise": noise.as_settings()})}
        writing = WriteOptions(threads=tiling.threads)
        sink = stack.enter_context(create_raster(outputs.score_map, source.grid, tags=tags, options=writing))
    if outputs.preview:
        from gambid_cli.batch.hit_preview import HitPreview

        preview, draft = HitPreview(band.shape, noise.is_speckle), stack.enter_context(staged(outputs.preview))
    results = search_tiles(band, search, tiling, sink is not None)
    with progress(band.shape[0] * band.shape[1], outputs.quiet) as bar, closing(results):
        shortlist = Shortlist(search, request.top, request.false_alarms)
        for tile, found in results:
            shortlist.add(found)
            if sink and found.scores is not None:
                sink.write(Layer(0, 1), Window(*tile), found.scores)
            if preview:
                preview.add(tile.origin, band.read(Window(*tile)))
            bar.advance(tile.pixels)
    hits = shortlist.hits()
    if sink:
        sink.finish()
    if preview:
        draft.write_bytes(preview.png(hits, shapes, band.read))
    return hits
