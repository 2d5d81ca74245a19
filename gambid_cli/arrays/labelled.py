"""Denoising xarray's objects: dimensions go by their names, and units by the attributes, as in a cube's file."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from gambid_cli.arrays.job import ArrayJob
from gambid_cli.core.image import Hints
from gambid_cli.core.window import Window
from gambid_cli.errors import InputError, UsageError
from gambid_cli.formats.cubes.conventions import ENCODING, RANGES, Stored, as_tags, axes_of, images_among
from gambid_cli.formats.header import BandHeader
from gambid_cli.formats.radar.labels import Labels

Run = Callable[[ArrayJob, Any], Any]
"""Denoises a NumPy or a Dask array."""
Bands = Sequence[int | str] | None

_OF_THE_STORED_TYPE = (*ENCODING, "dtype", "filters", "serializer", "source", "original_shape")


def denoise_dataset(run: Run, job: ArrayJob, data: xr.Dataset, bands: Bands, crop: Window | None) -> xr.Dataset:
    if job.matrix:
        raise UsageError("matrix=True needs the elements along one dimension; pass dataset.to_dataarray()")
    stored = [Stored(str(name), _dims(each), each, each.encoding | each.attrs) for name, each in data.data_vars.items()]
    chosen = {each.path for each in images_among(stored, "the dataset", bands)}
    names = [name for name in data.data_vars if str(name) in chosen]
    data = _cropped(data, data[names[0]], crop)
    # A variable with no dates, such as their mean, is filtered by itself.
    alone = replace(job, settings=replace(job.settings, stack=False, volume=False, past=None))
    has_series = any(data[name].ndim > 2 for name in names)
    together: dict[object, list[Hashable]] = {}
    for name in names:
        together.setdefault(frozenset(data[name].dims) if job.settings.joint else name, []).append(name)
    results: dict[Hashable, xr.DataArray] = {}
    for group in together.values():
        own_job = alone if has_series and data[group[0]].ndim == 2 else job
        results |= dict(zip(group, _denoise_together(run, own_job, [data[name] for name in group]), strict=True))
    return data.assign({name: result.variable for name, result in results.items()})


def denoise_data_array(run: Run, job: ArrayJob, data: xr.DataArray, bands: Bands, crop: Window | None) -> xr.DataArray:
    data = _cropped(data, data, crop)
    if bands is not None:
        dim = _in_order(data, job)[-3] if data.ndim > 2 else None
        known = {str(label).lower(): at for at, label in enumerate(data[dim].values)} if dim else {}
        known |= {str(at + 1): at for at in range(data.sizes.get(dim, 0))}
        if not len(bands) or any(str(band).lower() not in known for band in bands):
            raise InputError(f"the image has no bands {bands}; give their labels, or count from 1")
        data = data.isel({dim: [known[str(band).lower()] for band in bands]})
    return _denoise_together(run, job, [data])[0]


def unlabelled(job: ArrayJob, data: xr.DataArray) -> tuple[ArrayJob, Any]:
    """The bare array with its rows and columns last, and the job with what the labels say."""
    data = _decoded(data).transpose(*_in_order(data, job))
    names = [data.name]
    if data.ndim > 2 and _axes(data)[-3] == "c" and data[data.dims[-3]].dtype.kind in "OUT":
        names = list(data[data.dims[-3]].values)
    declared = (data.attrs.get(key) for key in ("_FillValue", "missing_value", "nodata"))
    nodata = next(
        (float(value) for value in declared if isinstance(value, int | float | np.integer | np.floating)), None
    )
    if job.nodata is None and nodata is not None and not np.isnan(nodata):
        job = replace(job, nodata=nodata)
    return replace(job, labels=[_hints(data, name, len(names) > 1) for name in names]), data.data


def _denoise_together(run: Run, job: ArrayJob, arrays: Sequence[xr.DataArray]) -> list[xr.DataArray]:
    order, arrays = _in_order(arrays[0], job), [_decoded(each) for each in arrays]
    jobs, values = zip(*(unlabelled(job, each.transpose(*order)) for each in arrays), strict=True)
    if len(arrays) == 1:
        results = [run(jobs[0], values[0])]
    else:
        # Each has its own nodata value, and one job has only one.
        gaps = [
            None if own.nodata == job.nodata else each == own.nodata for own, each in zip(jobs, values, strict=True)
        ]
        clear = [each if gap is None else np.where(gap, np.nan, each) for each, gap in zip(values, gaps, strict=True)]
        joint = run(replace(job, labels=[own.labels[0] for own in jobs]), np.stack(clear, axis=-3))
        results = [
            joint[..., at, :, :] if gap is None else np.where(gap, np.float32(own.nodata), joint[..., at, :, :])
            for at, (own, gap) in enumerate(zip(jobs, gaps, strict=True))
        ]
    return [
        _described(each.transpose(*order).copy(deep=False, data=result).transpose(*each.dims), each, job)
        for each, result in zip(arrays, results, strict=True)
    ]


def _described(result: xr.DataArray, source: xr.DataArray, job: ArrayJob) -> xr.DataArray:
    """Without what would make it be stored, or read, as the source was."""
    result.attrs = {k: v for k, v in source.attrs.items() if k not in RANGES and not str(k).startswith("STATISTICS_")}
    result.encoding = {key: value for key, value in source.encoding.items() if key not in _OF_THE_STORED_TYPE}
    if unit := job.settings.out_unit or ("intensity" if source.dtype.kind == "c" else None):
        result.attrs = {k: v for k, v in result.attrs.items() if not str(k).startswith("GAMBID_") and k != "unit"}
        result.attrs["units"] = "dB" if unit == "db" else unit
    return result


def _decoded(data: xr.DataArray) -> xr.DataArray:
    """rioxarray leaves packed numbers as they are stored."""
    if (data.attrs.get("scale_factor", 1), data.attrs.get("add_offset", 0)) == (1, 0):
        return data
    variable = xr.decode_cf(
        xr.Dataset({"image": data.variable}), decode_times=False, decode_coords=False
    ).image.variable
    return xr.DataArray(variable, data.coords, name=data.name)


def _hints(data: xr.DataArray, name: Hashable, is_channel: bool) -> Hints:
    """Only among channels does a name keep a layer from being filtered: the user chose the whole array."""
    units, tags = data.attrs.get("units"), as_tags(data.attrs)
    band = BandHeader(
        np.dtype("float32"), name=None if name is None else str(name), unit=units and str(units), tags=tags
    )
    labels = Labels("", {}, band)
    role = labels.role() if is_channel else None
    return Hints("", band.name, tuple(labels.unit_claims(None)), role, is_complex_part=labels.is_complex_part())


def _dims(data: xr.DataArray) -> tuple[str, ...]:
    return tuple(map(str, data.dims))


def _axes(data: xr.DataArray) -> str:
    if data.ndim < 2:
        raise InputError(f"the image: expected rows and columns, not only the dimensions {data.dims}")
    return axes_of(_dims(data), data.shape) or "o" * (data.ndim - 2) + "yx"


def _in_order(data: xr.DataArray, job: ArrayJob) -> list[Hashable]:
    """Dates or slices first, then any others, channels, rows and columns."""
    order = "ztocyx" if job.settings.volume else "tzocyx"
    return [dim for _, dim in sorted(zip(_axes(data), data.dims, strict=True), key=lambda pair: order.index(pair[0]))]


def _cropped(data: Any, image: xr.DataArray, crop: Window | None) -> Any:
    if crop is None:
        return data
    dims = [image.dims[_axes(image).index(axis)] for axis in "yx"]
    if not crop.fits(shape := (image.sizes[dims[0]], image.sizes[dims[1]])):
        raise InputError(f"crop {tuple(crop)} does not lie within the shape {shape}; give (row, col, height, width)")
    return data.isel(dict(zip(dims, crop.slices, strict=True)))
