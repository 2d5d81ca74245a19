"""Templates and dictionaries, from files, folders and windows of images."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gambid_cli.batch.inputs import find_inputs
from gambid_cli.core.arrays import Pixels
from gambid_cli.core.image import Layer
from gambid_cli.core.unit_names import UNKNOWN
from gambid_cli.core.window import Window
from gambid_cli.errors import InputError, UsageError
from gambid_cli.formats.file import ImageFile
from gambid_cli.formats.options import ReadOptions
from gambid_cli.formats.table import open_image
from gambid_cli.matching.template import check_size
from gambid_cli.noise.options import NoiseOptions
from gambid_cli.pipeline.inspection import Inspector, stated_unit
from gambid_cli.pipeline.layer_plan import LayerPlan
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


def read_template(template: Named, scene: ImageFile, searched: LayerPlan, noise: NoiseOptions) -> Pixels:
    """Linear values, like those of the layer that is searched."""
    options, path, window = scene.options, template.path, template.window
    is_scene = path == scene.path
    with open_image(path, replace(options, crop=None) if is_scene else ReadOptions(nodata=options.nodata)) as source:
        if options.bands and not is_scene and len(source.headers[0].bands) == len(scene.headers[0].bands):
            source.layers = [Layer(0, searched.layer.band)]
        layer = source.pictures[0]
        rows, cols = shape = source.shape_of(layer)
        check_size(template.name, window.shape if window else shape, searched.shape)
        if window and not window.fits(shape):
            raise InputError(f"{template.name}: the window does not lie within {path}'s {rows} rows and {cols} columns")
        if is_scene:
            return replace(searched, shape=shape, calibration=source.calibration(layer)).read(source, window)
        if window and (whole := Inspector(source, noise).inspect_first()).unit != UNKNOWN:
            return whole.read(source, window)
        unit = _unit(source, layer, source.read(layer, window), searched.stored_unit)
        return LayerPlan.of(source, layer, unit, searched.linear).read(source, window)


def read_dictionary(path: str) -> Pixels:
    """A clean picture. Only its shapes count, so its scale and unit need not be those of the noisy image."""
    with open_image(path) as source:
        layer = source.pictures[0]
        if max(source.shape_of(layer)) > LARGEST_DICTIONARY:
            raise InputError(f"{path}: a dictionary may be {LARGEST_DICTIONARY} pixels a side at most; crop it")
        return LayerPlan.of(source, layer, _unit(source, layer, source.read(layer), UNKNOWN)).read(source)


def _unit(source: ImageFile, layer: Layer, stored: Pixels, like: str) -> str:
    """A template is too small, and often too clean, to show its unit: without a label, it has the image's."""
    if (stated := stated_unit(source, layer, stored[None]).unit) != UNKNOWN:
        return stated
    if like == "db":  # But a drawing in grey levels has not.
        is_drawn = source.band(layer).dtype.kind == "u" and source.band(layer).scale == 1
        return UNKNOWN if is_drawn or (stored > 200).any() else "db"
    return "db" if like != UNKNOWN and np.count_nonzero(stored < 0) > 2 * np.count_nonzero(stored > 0) else like
