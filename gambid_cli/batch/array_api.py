"""Denoising an array. It goes the way of a file, so the two give the same pixels."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Literal

import numpy as np
import rasterio
from numpy.typing import ArrayLike

from gambid_cli.arrays import Pixels
from gambid_cli.batch.array_noise import as_pixels
from gambid_cli.batch.filtering import Filtered
from gambid_cli.batch.groups import plan_groups
from gambid_cli.batch.inspection import Inspection
from gambid_cli.batch.layers import filter_groups
from gambid_cli.batch.resources import Resources
from gambid_cli.batch.settings import Settings
from gambid_cli.batch.tiles import Tile
from gambid_cli.errors import InputError, UsageError
from gambid_cli.methods.table import DEFAULT_METHOD
from gambid_cli.noise.options import NoiseOptions, correlation_pair
from gambid_cli.rasters.matrices import element_names
from gambid_cli.rasters.options import UNITS, ReadOptions
from gambid_cli.rasters.source import Source, gdal_session


def denoise(
    image: ArrayLike,
    *,
    method: str = DEFAULT_METHOD,
    unit: str = "auto",
    nodata: float | None = None,
    noise: str = "auto",
    looks: float | None = None,
    sigma: float | None = None,
    gain: float | None = None,
    correlation: float | tuple[float, float] | None = None,
    refine: Literal["none", "wiener"] | None = None,
    samples: int | None = None,
    patch: int | None = None,
    window: int | None = None,
    strength: float | None = None,
    seed: int | None = None,
    criterion: str | None = None,
    dictionary: ArrayLike | os.PathLike[str] | None = None,
    atoms: int | None = None,
    joint: bool = False,
    stack: bool = False,
    volume: bool = False,
    matrix: bool = False,
    threads: int | None = None,
    tile: int | None = None,
) -> Pixels:
    """Remove noise from an image. The keywords are `gambid denoise`'s flags, and what is left out is estimated.

    The last two axes are rows and columns; any others hold bands, each filtered alone unless `joint` is set. With
    `stack` or `volume`, the first axis holds dates or slices. With `matrix`, it holds the 4 or 9 real elements of a
    polarimetric matrix: C11, C12_real, C12_imag and so on, row by row.

    The result is a new float32 array in the image's unit, or intensity if the image is complex. NaN and masked pixels
    come out as NaN; they, `nodata` and solid zero fill carry no weight.
    """
    if unit not in ("auto", *UNITS):
        raise UsageError(f"unknown unit {unit!r}; choose from auto, {', '.join(UNITS)}")
    if np.iscomplexobj(image) and unit not in ("auto", "intensity"):
        raise UsageError(f"the image is complex, not {unit}; leave out the unit")
    if dictionary is not None:
        dictionary = os.fspath(dictionary) if isinstance(dictionary, str | os.PathLike) else as_pixels(dictionary)
    tuning: dict[str, object] = {"refine": refine, "samples": samples, "patch": patch, "window": window}
    tuning |= {"strength": strength, "seed": seed, "criterion": criterion, "dictionary": dictionary, "atoms": atoms}
    settings = Settings(
        method,
        {name: value for name, value in tuning.items() if value is not None},
        NoiseOptions(noise, looks, sigma, gain, None if correlation is None else correlation_pair(correlation)),
        ReadOptions("intensity" if np.iscomplexobj(image) else None if unit == "auto" else unit, nodata),
        joint=joint or None,
        stack=stack,
        volume=volume,
    )
    resources = Resources(threads, tile=tile)

    result = np.array(as_pixels(image), order="C")
    if result.ndim == 3 and result.shape[2] <= 4 < result.shape[0]:
        raise InputError(f"the shape {result.shape} has its channels last; pass numpy.moveaxis(image, -1, 0)")
    if (stack or volume) and result.ndim < 3:
        raise InputError(f"the shape {result.shape} has no axis of dates or slices; pass (dates, rows, columns)")
    if matrix and result.shape[:-2] not in ((4,), (9,)):
        raise InputError(f"the shape {result.shape} is no matrix; pass its 4 or 9 real elements along the first axis")
    images = result.reshape(len(result) if stack or volume else 1, -1, *result.shape[-2:])
    names = element_names("C", math.isqrt(len(result))) if matrix else ()
    bands: dict[Source, Pixels] = {}

    def store(layer: Inspection, tile: Tile, filtered: Filtered) -> None:
        values = layer.reading.from_linear(filtered.after, layer.unit)
        valid = filtered.balance.valid == tile.pixels or ~np.isnan(filtered.before)
        np.copyto(bands[layer.reading.source][layer.layer.band - 1, tile.rows, tile.cols], values, where=valid)

    with ExitStack() as opened:
        for number, each in enumerate(images):
            name = f"image {number}" if stack or volume else "the image"
            bands[opened.enter_context(in_memory(each, settings.read, name, names))] = each
        filter_groups(plan_groups(list(bands), list(bands), settings)[1], settings, resources, store)
    return result


@contextmanager
def in_memory(
    bands: Pixels, options: ReadOptions, name: str = "the image", band_names: Sequence[str] = ()
) -> Iterator[Source]:
    count, height, width = bands.shape
    with (
        gdal_session(0),
        rasterio.open("", "w+", driver="MEM", width=width, height=height, count=count, dtype="float32") as dataset,
    ):
        dataset.write(bands)
        if band_names:
            dataset.descriptions = band_names
        yield Source(name, dataset, options)
