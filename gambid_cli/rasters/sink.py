"""Writing results: a raster like its source, or a new one."""

import math
import os
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np

from gambid_cli.arrays import Pixels
from gambid_cli.errors import InputError
from gambid_cli.rasters.blueprints import blueprint_like, output_unit
from gambid_cli.rasters.checksums import window_checksum
from gambid_cli.rasters.drafts import VERSION_TAG, Blueprint, GdalDraft, Hidden
from gambid_cli.rasters.encoding import cast, keep_off
from gambid_cli.rasters.formats import TIFFS, check_output_name
from gambid_cli.rasters.gdal import cover, with_sidecars
from gambid_cli.rasters.grid import Grid
from gambid_cli.rasters.header import BandHeader
from gambid_cli.rasters.labels import UNIT_TAG
from gambid_cli.rasters.matrix_draft import MatrixDraft
from gambid_cli.rasters.options import Layer, Window, WriteOptions
from gambid_cli.rasters.page_draft import PageDraft
from gambid_cli.rasters.reading import Reading
from gambid_cli.rasters.source import Source
from gambid_cli.rasters.staging import staged
from gambid_cli.urls import public_name
from gambid_cli.version import __version__

Draft = GdalDraft | PageDraft | MatrixDraft


class Sink:
    """An output being written. Any thread may write, in any order, each pixel once."""

    def __init__(self, plan: Blueprint, draft: Draft, path: Path, shapes: dict[Layer, tuple[int, int]]) -> None:
        self.tags = plan.tags
        self.path = path
        """Of the draft."""
        self.checksum: int | None = None
        """Of the pixels, once finished. None if only reading them back can tell, as with a mask or a lossy codec."""
        self._sum = 0
        self._plan, self._draft = plan, draft
        self._indexes = {layer: index for index, layer in enumerate(shapes)}
        self._unwritten = {layer: math.prod(shape) for layer, shape in shapes.items()}
        self._lock = threading.Lock()
        self._closed = False

    def write(self, layer: Layer, window: Window, pixels: Pixels) -> None:
        """Store values as they are. NaN is nodata; an integer type holds it as 0."""
        holes = np.isnan(pixels)
        if holes.any():
            pixels = np.where(holes, np.float32(np.nan), pixels)
            self._plan.nodata = math.nan if self._plan.dtype.kind == "f" else None
        self._store(layer, Window(*window), cast(pixels, self._plan.dtype))

    def finish(self) -> None:
        """Complete the draft and check it. Outputs that belong together all do so before any takes its name."""
        if self._closed:
            return
        hidden = self._complete()
        if missing := [layer for layer, count in self._unwritten.items() if count]:
            raise RuntimeError(f"{missing[0]} of {self._plan.target} was not written exactly once")
        with with_sidecars() if self._plan.is_png else nullcontext():
            self._draft.finish(hidden)
        self.close()
        if not (hidden or self._plan.creation or "NODATA_VALUES" in self.tags):
            self.checksum = self._sum % 2**64

    def close(self) -> None:
        with self._lock:  # After a failure, other threads may still be writing.
            if not self._closed:
                self._closed = True
                self._draft.close()

    def _complete(self) -> Hidden | None:
        """Write what the caller need not, and say which pixels a mask must hide."""
        return None

    def _store(self, layer: Layer, window: Window, stored: np.ndarray) -> None:
        if stored.shape != window[2:]:
            raise RuntimeError(f"{stored.shape} pixels do not fit {window}")  # GDAL would resample them.
        checksum = window_checksum(self._indexes[layer], window, stored)
        with self._lock:
            if not self._closed:
                self._sum += checksum
                self._draft.write(self._indexes[layer], window, stored)
                self._unwritten[layer] -= stored.size


class ResultSink(Sink):
    """Takes linear values, and gives them the unit, the type and the gaps of the output."""

    def __init__(self, plan: Blueprint, draft: Draft, path: Path, readings: Sequence[Reading]) -> None:
        shapes = {reading.layer: reading.source.shape_of(reading.layer) for reading in readings}
        super().__init__(plan, draft, path, shapes)
        self.floored: Counter[Layer] = Counter()
        """How many pixels of each layer were given the dB floor."""
        self.clipped: Counter[Layer] = Counter()
        """How many the type that was asked for could not hold: beyond its range, or rounded to 0."""
        self._readings = {reading.layer: reading for reading in readings}
        self._twins: dict[Layer, list[Layer]] = {}
        for reading in readings:
            if reading.twin_of:
                self._twins.setdefault(reading.twin_of, []).append(reading.layer)
        self._has_unmarked_gaps = self._has_fill = False
        # One nodata value serves all bands, so none may hold a valid zero.
        self._may_declare_fill = (
            plan.nodata is None
            and plan.dtype.kind == "f"
            and any(reading.has_fill for reading in readings)
            and all(reading.has_fill and not reading.may_be_zero for reading in readings if not reading.twin_of)
        )
        self._reserved = 0.0 if self._may_declare_fill else plan.nodata

    def unit_of(self, layer: Layer) -> str:
        return output_unit(self._readings[layer], self._plan.options)

    def write(self, layer: Layer, window: Window, pixels: Pixels) -> None:
        """Store linear values, with NaN where the layer's reading gave NaN. They may be overwritten."""
        reading, band, window = self._readings[layer], self._plan.bands[self._indexes[layer]], Window(*window)
        pixels = np.require(pixels, np.float32, "W")
        holes = np.isnan(pixels)
        if self.unit_of(layer) == "db":
            floored = int(np.count_nonzero(pixels <= 0))
            with self._lock:
                self.floored[layer] += floored
        pixels = reading.from_linear(pixels, self.unit_of(layer))
        if (band.scale, band.offset) != (1, 0):
            pixels = (pixels - np.float32(band.offset)) / np.float32(band.scale)
        stored = cast(pixels, self._plan.dtype)
        if self._plan.options.dtype and stored.dtype.kind != "f":
            clipped = int(np.count_nonzero((abs(stored - pixels) > 0.5) | ((stored == 0) & (abs(pixels) > 0))))
            with self._lock:
                self.clipped[layer] += clipped
        self._store_with_gaps(reading, window, stored, holes)

    def _store_with_gaps(self, reading: Reading, window: Window, stored: np.ndarray, holes: np.ndarray) -> None:
        if self._reserved is not None and not reading.source.is_alpha(reading.layer):
            keep_off(stored, self._reserved)
        if holes.any():
            stored[holes] = self._gap_values(reading, window, holes)
        for layer in (reading.layer, *self._twins.get(reading.layer, ())):
            self._store(layer, window, stored)

    def _gap_values(self, reading: Reading, window: Window, holes: np.ndarray) -> np.ndarray | float:
        """Each kind of gap comes out as it went in: nodata, NaN, zero fill, and whatever lies under a mask."""
        source, layer, nodata, dtype = reading.source, reading.layer, self._plan.nodata, self._plan.dtype
        band, header = source.band(layer), source.headers[layer.page]
        masked = header.has_mask or header.alpha
        if band.dtype.kind in "iu" and not masked and (band.nodata is None or not reading.has_fill):
            self._has_fill |= band.nodata is None
            return 0 if band.nodata is None or nodata is None else nodata
        raw = source.raw(layer, window)[holes]
        declared = source.declared_nodata(layer, raw)
        self._has_fill |= reading.has_fill and not masked and bool((raw == 0).any())
        raw = np.abs(raw) if raw.dtype.kind == "c" else raw
        values = cast(raw, dtype)
        if dtype.kind == "f":
            values[np.isnan(values)] = np.nan  # One bit pattern, as GDAL gives it for an empty block.
        elif raw.dtype.kind == "f" and (values != raw).any():
            values[values != raw] = nodata or 0
            self._has_unmarked_gaps |= nodata is None
        if declared is not None and nodata is not None:
            values[declared] = nodata
        return values

    def _complete(self) -> Hidden | None:
        for reading in self._readings.values():
            if reading.copied and not reading.twin_of:
                for window in cover(reading.source.shape_of(reading.layer)):
                    self._copy(reading, window)
        if self._may_declare_fill and self._has_fill:
            self._plan.nodata = 0
        first = next(iter(self._readings.values()))
        source, header = first.source, first.source.headers[0]
        # GDAL takes a band as alpha only in 8 or 16 bits, and only as the second or the fourth.
        alpha_serves = self._plan.dtype.name in ("uint8", "uint16") and len(self._readings) in (2, 4)
        alpha_serves &= source.is_alpha(list(self._readings)[-1])
        masked = header.has_mask and not (self._plan.is_png and "NODATA_VALUES" in self.tags)
        if not (self._has_unmarked_gaps or masked or (header.alpha and not alpha_serves)):
            return None
        return self._hidden

    def _hidden(self, window: Window) -> np.ndarray:
        """A mask overrides the nodata value in GDAL, so it must hide those pixels too."""
        pictures = [r for r in self._readings.values() if not r.source.is_alpha(r.layer)] or self._readings.values()
        combine = np.logical_or if self._has_unmarked_gaps else np.logical_and  # One mask serves all bands.
        return combine.reduce([np.isnan(reading.read(window)) for reading in pictures])

    def _copy(self, reading: Reading, window: Window) -> None:
        source, layer = reading.source, reading.layer
        band, new = source.band(layer), self._plan.bands[self._indexes[layer]]
        converted = reading.is_signal and (self.unit_of(layer) != reading.unit or reading.calibration)
        if converted:
            self.write(layer, window, reading.read(window))
            return
        pixels, raw = source.read(layer, window), source.raw(layer, window)
        values = raw if (band.scale, band.offset) == (new.scale, new.offset) else pixels
        if source.is_alpha(layer) and raw.dtype.kind == "u" and self._plan.dtype.kind in "iu":
            values = raw * (np.iinfo(self._plan.dtype).max / np.iinfo(raw.dtype).max)
        holes = np.isnan(reading.read(window) if reading.has_fill else pixels)
        self._store_with_gaps(reading, window, cast(values, self._plan.dtype), holes)


def checked_plan(source: Source, target: Path, readings: Sequence[Reading], options: WriteOptions) -> Blueprint:
    """Refuse, with nothing written, an output that cannot be made."""
    plan = blueprint_like(source, target, readings, options)
    _check_format(plan, may_be_folder=bool(source.elements))
    if os.path.exists(source.path) and target.exists() and target.samefile(source.path):
        raise InputError(f"{target}: is the input itself; name another output")
    if kind := _kind_of_draft(plan, source):
        kind.check(plan, source)
    return plan


def _kind_of_draft(plan: Blueprint, source: Source) -> type[PageDraft] | type[MatrixDraft] | None:
    if source.elements and plan.target.suffix.lower() not in (*TIFFS, ".png"):
        return MatrixDraft
    return PageDraft if source.book and (len(source.headers) > 1 or not (plan.is_png or plan.options.cog)) else None


@contextmanager
def create_like(
    source: Source,
    path: str | os.PathLike[str],
    readings: Sequence[Reading],
    options: WriteOptions | None = None,
    *,
    tags: Mapping[str, str] | None = None,
    replace: bool = True,
) -> Iterator[ResultSink]:
    """An output with the source's grid, bands, pages and tags. It takes its name only when whole."""
    plan = checked_plan(source, Path(path), readings, options or WriteOptions())
    plan.tags |= {VERSION_TAG: __version__, **(tags or {})}
    if arrays := plan.domains.get("GEOLOCATION"):
        plan.domains["GEOLOCATION"] = arrays | {key: _without_folder(arrays[key]) for key in arrays if "DATASET" in key}
    with staged(path, replace=replace) as draft_path:
        kind = _kind_of_draft(plan, source)
        draft = kind(draft_path, plan, source) if kind else GdalDraft(draft_path, plan)
        with closing(ResultSink(plan, draft, draft_path, readings)) as sink:
            yield sink
            sink.finish()


@contextmanager
def create_raster(
    path: str | os.PathLike[str],
    grid: Grid,
    count: int = 1,
    unit: str | None = None,
    tags: Mapping[str, str] | None = None,
    options: WriteOptions | None = None,
) -> Iterator[Sink]:
    """A new raster, in float32 by default (uint8 for a PNG). `unit` only labels its values."""
    options = options or WriteOptions()
    labels = {UNIT_TAG: unit} if unit else {}
    dtype = np.dtype(options.dtype or ("uint8" if Path(path).suffix.lower() == ".png" else "float32"))
    plan = Blueprint(Path(path), grid, dtype, [BandHeader(dtype, tags=labels)] * count, options)
    plan.tags |= {VERSION_TAG: __version__, **labels, **(tags or {})}
    _check_format(plan)
    shapes = {Layer(0, band + 1): grid.shape for band in range(count)}
    with staged(path) as draft_path, closing(Sink(plan, GdalDraft(draft_path, plan), draft_path, shapes)) as sink:
        yield sink
        sink.finish()


def write_raster(
    path: str | os.PathLike[str],
    pixels: np.ndarray,
    grid: Grid | None = None,
    unit: str | None = None,
    tags: Mapping[str, str] | None = None,
    options: WriteOptions | None = None,
) -> None:
    """Save (rows, columns) or (bands, rows, columns), with NaN for nodata."""
    bands = pixels.reshape(-1, *pixels.shape[-2:])
    shape = bands.shape[1], bands.shape[2]
    with create_raster(
        path, replace(grid, shape=shape) if grid else Grid(shape), len(bands), unit, tags, options
    ) as sink:
        for index, band in enumerate(bands, 1):
            sink.write(Layer(0, index), Window(0, 0, *shape), band)


def _without_folder(dataset: str) -> str:
    """GDAL names a swath's coordinates by the input's whole path, as in NETCDF:"/home/me/a.nc":lon."""
    before, quote, rest = dataset.partition('"')
    path, _, after = rest.partition('"')
    return f'{before}"{public_name(path)}"{after}' if quote else public_name(dataset)


def _check_format(plan: Blueprint, may_be_folder: bool = False) -> None:
    check_output_name(plan.target, may_be_folder)
    if not plan.is_png:
        return
    small_integers = plan.dtype.name in ("uint8", "uint16")
    faults = {
        "cannot be a COG; drop --cog, or name the output .tif": plan.options.cog,
        f"cannot hold {plan.dtype}; pass --dtype uint8 or uint16, or name the output .tif": not small_integers,
        "holds at most four bands; choose them with --bands, or name the output .tif": len(plan.bands) > 4,
        "cannot hold values in dB, which may be negative; name the output .tif": plan.options.unit == "db",
    }
    for fault, applies in faults.items():
        if applies:
            raise InputError(f"{plan.target}: a PNG {fault}")
