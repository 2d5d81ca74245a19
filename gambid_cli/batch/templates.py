"""Templates and dictionaries, from files, folders and windows of images."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gambid_cli.arrays import Pixels
from gambid_cli.batch.inputs import find_inputs
from gambid_cli.batch.inspection import Inspection, declared_unit, inspect, not_a_picture
from gambid_cli.errors import InputError, UsageError
from gambid_cli.matching.template import check_size
from gambid_cli.noise.options import NoiseOptions
from gambid_cli.rasters.options import Layer, ReadOptions, Window
from gambid_cli.rasters.reading import Reading
from gambid_cli.rasters.source import Source, open_raster
from gambid_cli.urls import public_name, redact

MOST_TEMPLATES = 400
LARGEST_DICTIONARY = 4096
_WINDOW = re.compile(r"(.*)@([-+\d\s.,]+)", re.DOTALL)


class Named(NamedTuple):
    name: str
    path: str
    window: Window | None = None


def find_templates(image: str, names: Sequence[str]) -> list[Named]:
    """Expand folders, and split FILE@ROW,COL,HEIGHT,WIDTH. Without FILE, the window is of the image itself."""
    found = list(dict.fromkeys(template for name in names for template in _expand(image, name)))
    if len(found) > MOST_TEMPLATES:
        raise UsageError(f"{len(found)} templates are over the limit of {MOST_TEMPLATES}; search in several runs")
    short = [template.name for template in found]
    return [
        each if short.count(each.name) == 1 else each._replace(name=_label(each.path, each.window)) for each in found
    ]


def _expand(image: str, name: str) -> Iterator[Named]:
    parts = _WINDOW.fullmatch(name)
    if parts is None or os.path.exists(name):
        yield from (Named(public_name(item.path), item.path) for item in find_inputs([name]) if not item.left_out)
        return
    numbers = [word.strip() for word in parts[2].split(",")]
    if len(numbers) != 4 or not all(map(str.isdecimal, numbers)) or not all(map(int, numbers[2:])):
        raise UsageError(f"{name}: a window is @ROW,COL,HEIGHT,WIDTH in pixels, with the corner from 0")
    window = Window(*map(int, numbers))
    yield Named(_label(public_name(parts[1]) or "image", window), parts[1] or image, window)


def _label(path: str, window: Window | None) -> str:
    return f"{redact(path)}@{','.join(map(str, window))}" if window else redact(path)


def first_picture(source: Source) -> Layer:
    return next((layer for layer in source.layers if not not_a_picture(source, layer)), source.layers[0])


def inspect_first(source: Source, noise: NoiseOptions) -> Inspection:
    """Of the first band that is a picture. The rest of its page is looked at too, since bands share a unit."""
    layer = first_picture(source)
    source.layers = [other for other in source.layers if other.page == layer.page]
    return inspect(source, noise)[source.layers.index(layer)]


def read_template(template: Named, scene: Reading, noise: NoiseOptions) -> Pixels:
    """Linear values, as `scene` gives them."""
    options, path, window = scene.source.options, template.path, template.window
    is_scene = path == scene.source.path
    with open_raster(path, replace(options, crop=None) if is_scene else ReadOptions(nodata=options.nodata)) as source:
        if options.bands and not is_scene and len(source.headers[0].bands) == len(scene.source.headers[0].bands):
            source.layers = [Layer(0, scene.layer.band)]
        layer = first_picture(source)
        rows, cols = source.shape_of(layer)
        check_size(template.name, window[2:] if window else (rows, cols), scene.source.shape_of(scene.layer))
        if window and (window.row + window.height > rows or window.col + window.width > cols):
            raise InputError(f"{template.name}: the window does not lie within {path}'s {rows} rows and {cols} columns")
        if is_scene:
            return replace(scene, source=source).read(window)
        if window and (whole := inspect_first(source, noise)).unit != "unknown":
            return whole.read(window)
        unit = _unit(source, layer, source.read(layer, window), scene.stored_unit)
        return Reading(source, layer, unit, linear=scene.linear).read(window)


def read_dictionary(path: str) -> Pixels:
    """A clean picture. Only its shapes count, so its scale and unit need not be those of the noisy image."""
    with open_raster(path) as source:
        layer = first_picture(source)
        if max(source.shape_of(layer)) > LARGEST_DICTIONARY:
            raise InputError(f"{path}: a dictionary may be {LARGEST_DICTIONARY} pixels a side at most; crop it")
        return Reading(source, layer, _unit(source, layer, source.read(layer), "unknown")).read()


def _unit(source: Source, layer: Layer, stored: Pixels, like: str) -> str:
    """A template is too small, and often too clean, to show its unit: without a label, it has the image's."""
    if declared := declared_unit(source, layer, stored):
        return declared[0]
    if like == "db":  # But a drawing in grey levels has not.
        is_drawn = source.band(layer).dtype.kind == "u" and source.band(layer).scale == 1
        return "unknown" if is_drawn or (stored > 200).any() else "db"
    return "db" if like != "unknown" and np.count_nonzero(stored < 0) > 2 * np.count_nonzero(stored > 0) else like
