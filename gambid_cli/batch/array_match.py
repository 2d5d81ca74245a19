"""Finding templates in an array. It goes the way of a file, so the two give the same hits."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gambid_cli.arrays import Pixels
from gambid_cli.batch.array_api import in_memory
from gambid_cli.batch.array_noise import as_pixels
from gambid_cli.batch.inspection import inspect
from gambid_cli.batch.resources import Resources
from gambid_cli.batch.search import plan_tiles, prepare_search, search_tiles
from gambid_cli.errors import InputError, UsageError
from gambid_cli.matching.hits import Hit, Shortlist
from gambid_cli.noise.options import NoiseOptions, correlation_pair
from gambid_cli.rasters.options import UNITS, ReadOptions
from gambid_cli.rasters.reading import Reading
from gambid_cli.rasters.units import convert


def match(
    image: ArrayLike,
    templates: ArrayLike | Sequence[ArrayLike] | Mapping[str, ArrayLike],
    *,
    criterion: str = "glr",
    top: int | None = None,
    false_alarms: float | None = None,
    inverted: bool = False,
    unit: str = "auto",
    nodata: float | None = None,
    noise: str = "auto",
    looks: float | None = None,
    sigma: float | None = None,
    gain: float | None = None,
    correlation: float | tuple[float, float] | None = None,
    threads: int | None = None,
    tile: int | None = None,
) -> list[Hit]:
    """Find templates in a 2-D image, whatever their brightness and contrast. The keywords are `gambid match`'s flags.

    `templates` is one 2-D array, a list of them (named "0", "1" and so on) or a mapping from names, all in the
    image's unit. NaN and masked pixels are nodata. Hits come best first: ten, unless `top` or `false_alarms` is given.
    """
    options = NoiseOptions(noise, looks, sigma, gain, None if correlation is None else correlation_pair(correlation))
    if unit not in ("auto", *UNITS):
        raise UsageError(f"unknown unit {unit!r}; choose from auto, {', '.join(UNITS)}")
    pixels = as_pixels(image)
    if pixels.ndim != 2:
        raise InputError(f"the image must have rows and columns only, not the shape {pixels.shape}; pick one band")
    read = ReadOptions("intensity" if np.iscomplexobj(image) else None if unit == "auto" else unit, nodata)
    with in_memory(pixels[None], read) as source:
        (band,) = inspect(source, options)
        shapes = {name: _linear(template, band.reading) for name, template in _named(templates).items()}
        search = prepare_search(band, shapes, criterion, inverted)
        shortlist = Shortlist(search, top, false_alarms)
        with closing(search_tiles(band, search, plan_tiles(band, search, Resources(threads, tile=tile)))) as results:
            for _, found in results:
                shortlist.add(found)
    return shortlist.hits()


def _linear(template: ArrayLike, scene: Reading) -> Pixels:
    pixels = as_pixels(template).copy()
    if scene.source.options.nodata is not None:
        pixels[pixels == np.float32(scene.source.options.nodata)] = np.nan
    unit = "intensity" if np.iscomplexobj(template) else scene.unit
    return pixels if scene.unit == "unknown" else convert(pixels, unit, scene.linear)


def _named(templates: object) -> Mapping[str, Any]:
    if not isinstance(templates, Mapping | Sequence | np.ndarray) or not len(templates):
        raise InputError("expected a template array, or a list or mapping of them")
    if isinstance(templates, Mapping):
        return templates
    several = np.ndim(templates[0]) >= 2
    return {str(number): template for number, template in enumerate(templates)} if several else {"0": templates}
