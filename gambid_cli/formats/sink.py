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

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.image import Layer
from gambid_cli.core.window import Window, cover
from gambid_cli.errors import InputError, UsageError
from gambid_cli.formats.checksums import window_checksum
from gambid_cli.formats.encoding import cast, keep_off
from gambid_cli.formats.file import ImageFile
from gambid_cli.formats.gdal.session import with_sidecars
from gambid_cli.formats.grid import Grid
from gambid_cli.formats.header import BandHeader
from gambid_cli.formats.inheritance import profile_like
from gambid_cli.formats.options import WriteOptions
from gambid_cli.formats.profile import VERSION_TAG, Hidden, Profile, Writer, WriterClass
from gambid_cli.formats.radar.labels import UNIT_TAG
from gambid_cli.formats.staging import staged
from gambid_cli.formats.table import writer_of
from gambid_cli.pipeline.layer_plan import LayerPlan
from gambid_cli.urls import public_name
from gambid_cli.version import __version__


class Sink:
    """An output being written. Any thread may write, in any order, each pixel once."""

    def __init__(self, profile: Profile, writer: Writer, path: Path, shapes: dict[Layer, tuple[int, int]]) -> None:
        self.tags = profile.tags
        self.path = path
        """Of the draft."""
        self.checksum: int | None = None
        """Of the pixels, once finished. None if only reading them back can tell, as with a mask or a lossy codec."""
        self._sum = 0
        self._profile, self._writer = profile, writer
        self._indexes = {layer: index for index, layer in enumerate(shapes)}
        self._unwritten = {layer: math.prod(shape) for layer, shape in shapes.items()}
        self._lock = threading.Lock()
        self._closed = False

    def write(self, layer: Layer, window: Window, pixels: Pixels) -> None:
        """Store values as they are. NaN is nodata; an integer type holds it as 0."""
        holes = np.isnan(pixels)
        if holes.any():
            pixels = np.where(holes, np.float32(np.nan), pixels)
            self._profile.nodata = math.nan if self._profile.dtype.kind == "f" else None
        self._store(layer, window, cast(pixels, self._profile.dtype))

    def finish(self) -> None:
        """Complete the draft and check it. Outputs that belong together all do so before any takes its name."""
        if self._closed:
            return
        hidden = self._complete()
        if missing := [layer for layer, count in self._unwritten.items() if count]:
            raise RuntimeError(f"{missing[0]} of {self._profile.target} was not written exactly once")
        with with_sidecars() if self._profile.is_png else nullcontext():
            self._writer.finish(hidden)
        self.close()
        if self._profile.reads_back_as_written and not (hidden or "NODATA_VALUES" in self.tags):
            self.checksum = self._sum % 2**64

    def close(self) -> None:
        with self._lock:  # After a failure, other threads may still be writing.
            if not self._closed:
                self._closed = True
                self._writer.close()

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
                self._writer.write(self._indexes[layer], window, stored)
                self._unwritten[layer] -= stored.size


class ResultSink(Sink):
    """Takes linear values, and gives them the unit, the type and the gaps of the output."""

    def __init__(
        self, profile: Profile, writer: Writer, path: Path, source: ImageFile, plans: Sequence[LayerPlan]
    ) -> None:
        super().__init__(profile, writer, path, {plan.layer: plan.shape for plan in plans})
        self._source = source
        self.floored: Counter[Layer] = Counter()
        """How many pixels of each layer were given the dB floor."""
        self.clipped: Counter[Layer] = Counter()
        """How many the type that was asked for could not hold: beyond its range, or rounded to 0."""
        self._plans = {plan.layer: plan for plan in plans}
        self._twins: dict[Layer, list[Layer]] = {}
        for plan in plans:
            if plan.twin_of:
                self._twins.setdefault(plan.twin_of, []).append(plan.layer)
        self._has_unmarked_gaps = self._has_fill = False
        # One nodata value serves all bands, so it must be the fill of all, and none may hold it as a valid value.
        fills = {_declarable_fill(plan) for plan in plans if not plan.twin_of}
        self._fill = fills.pop() if len(fills) == 1 and profile.nodata is None and profile.dtype.kind == "f" else None
        self._reserved = profile.nodata if self._fill is None else self._fill

    def write(self, layer: Layer, window: Window, pixels: Pixels) -> None:
        """Store linear values, with NaN where they were read as NaN. They may be overwritten."""
        plan, band = self._plans[layer], self._profile.bands[self._indexes[layer]]
        pixels = plan.without_noise_floor(np.require(pixels, np.float32, "W"), window)
        holes = np.isnan(pixels)
        if plan.out_unit == "db":
            floored = int(np.count_nonzero(pixels <= 0))
            with self._lock:
                self.floored[layer] += floored
        pixels = plan.to_output(pixels)
        if (band.scale, band.offset) != (1, 0):
            pixels = (pixels - np.float32(band.offset)) / np.float32(band.scale)
        stored = cast(pixels, self._profile.dtype)
        if self._profile.options.dtype and stored.dtype.kind != "f":
            clipped = int(np.count_nonzero((abs(stored - pixels) > 0.5) | ((stored == 0) & (abs(pixels) > 0))))
            with self._lock:
                self.clipped[layer] += clipped
        self._store_with_gaps(plan, window, stored, holes)

    def _store_with_gaps(self, plan: LayerPlan, window: Window, stored: np.ndarray, holes: np.ndarray) -> None:
        if self._reserved is not None and not self._source.is_alpha(plan.layer):
            keep_off(stored, self._reserved)
        if holes.any():
            stored[holes] = self._gap_values(plan, window, holes)
        for layer in (plan.layer, *self._twins.get(plan.layer, ())):
            self._store(layer, window, stored)

    def _gap_values(self, plan: LayerPlan, window: Window, holes: np.ndarray) -> np.ndarray | float:
        """Each kind of gap comes out as it went in: nodata, NaN, fill, and whatever lies under a mask."""
        source, layer, nodata, dtype = self._source, plan.layer, self._profile.nodata, self._profile.dtype
        header = source.headers[layer.page]
        masked = header.has_mask or header.alpha
        raw = source.raw(layer, window)[holes]
        declared = source.declared_nodata(layer, raw)
        band, new = source.band(layer), self._profile.bands[self._indexes[layer]]
        if (band.scale, band.offset) != (new.scale, new.offset) and raw.dtype.kind != "c":
            raw = raw.astype(np.float32) * np.float32(band.scale) + np.float32(band.offset)
        self._has_fill |= self._fill is not None and not masked and bool((raw == self._fill).any())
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
        for plan in self._plans.values():
            if plan.copied and not plan.twin_of:
                for window in cover(plan.shape):
                    self._copy(plan, window)
        if self._has_fill:
            self._profile.nodata = self._fill
        source, header = self._source, self._source.headers[0]
        # GDAL takes a band as alpha only in 8 or 16 bits, and only as the second or the fourth.
        alpha_serves = self._profile.dtype.name in ("uint8", "uint16") and len(self._plans) in (2, 4)
        alpha_serves &= source.is_alpha(list(self._plans)[-1])
        masked = header.has_mask and not (self._profile.is_png and "NODATA_VALUES" in self.tags)
        if not (self._has_unmarked_gaps or masked or (header.alpha and not alpha_serves)):
            return None
        return self._hidden

    def _hidden(self, window: Window) -> np.ndarray:
        """A mask overrides the nodata value in GDAL, so it must hide those pixels too."""
        pictures = [r for r in self._plans.values() if not self._source.is_alpha(r.layer)] or self._plans.values()
        combine = np.logical_or if self._has_unmarked_gaps else np.logical_and  # One mask serves all bands.
        return combine.reduce([np.isnan(plan.read(self._source, window)) for plan in pictures])

    def _copy(self, plan: LayerPlan, window: Window) -> None:
        source, layer = self._source, plan.layer
        band, new = source.band(layer), self._profile.bands[self._indexes[layer]]
        if plan.is_converted:
            self.write(layer, window, plan.read(self._source, window))
            return
        pixels, raw = source.read(layer, window), source.raw(layer, window)
        values = raw if (band.scale, band.offset) == (new.scale, new.offset) else pixels
        if source.is_alpha(layer) and raw.dtype.kind == "u" and self._profile.dtype.kind in "iu":
            values = raw * (np.iinfo(self._profile.dtype).max / np.iinfo(raw.dtype).max)
        holes = np.isnan(plan.read(self._source, window) if plan.has_fill else pixels)
        self._store_with_gaps(plan, window, cast(values, self._profile.dtype), holes)


def _declarable_fill(plan: LayerPlan) -> float | None:
    if plan.fill and plan.fill.values:
        return plan.fill.values[0]
    return 0.0 if plan.has_fill and not plan.may_be_zero else None


def checked_output(
    source: ImageFile, target: Path, plans: Sequence[LayerPlan], options: WriteOptions
) -> tuple[Profile, WriterClass]:
    """Refuse, with nothing written, an output that cannot be made."""
    profile = profile_like(source, target, plans, options)
    _check_png(profile, in_decibels=any(plan.asked_unit == "db" for plan in plans))
    if os.path.exists(source.path) and target.exists() and target.samefile(source.path):
        raise InputError(f"{target}: is the input itself; name another output")
    return profile, source.own_writer(profile) or _writer_by_suffix(target)


@contextmanager
def create_like(
    source: ImageFile,
    path: str | os.PathLike[str],
    plans: Sequence[LayerPlan],
    options: WriteOptions | None = None,
    *,
    tags: Mapping[str, str] | None = None,
) -> Iterator[ResultSink]:
    """An output with the source's grid, bands, pages and tags. It takes its name only when whole."""
    profile, create = checked_output(source, Path(path), plans, options or WriteOptions())
    profile.tags |= {VERSION_TAG: __version__, **(tags or {})}
    if arrays := profile.domains.get("GEOLOCATION"):
        profile.domains["GEOLOCATION"] = arrays | {
            key: _without_folder(arrays[key]) for key in arrays if "DATASET" in key
        }
    with staged(path) as draft_path:
        sink = ResultSink(profile, create(draft_path, profile), draft_path, source, plans)
        with closing(sink):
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
    profile = Profile(Path(path), grid, dtype, [BandHeader(dtype, tags=labels)] * count, options)
    profile.tags |= {VERSION_TAG: __version__, **labels, **(tags or {})}
    create = _writer_by_suffix(profile.target)
    _check_png(profile)
    shapes = {Layer(0, band + 1): grid.shape for band in range(count)}
    with staged(path) as draft_path, closing(Sink(profile, create(draft_path, profile), draft_path, shapes)) as sink:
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


def _writer_by_suffix(target: Path) -> WriterClass:
    if writer := writer_of(target):
        return writer
    raise UsageError(
        f"{target}: outputs are TIFF or PNG, or of the input's own format; "
        "name it .tif or .png, or end a folder's name with /"
    )


def _check_png(profile: Profile, in_decibels: bool = False) -> None:
    if not profile.is_png:
        return
    small_integers = profile.dtype.name in ("uint8", "uint16")
    faults = {
        "cannot be a COG; drop --cog, or name the output .tif": profile.options.cog,
        f"cannot hold {profile.dtype}; pass --dtype uint8 or uint16, or name the output .tif": not small_integers,
        "holds at most four bands; choose them with --bands, or name the output .tif": len(profile.bands) > 4,
        "cannot hold values in dB, which may be negative; name the output .tif": in_decibels,
    }
    for fault, applies in faults.items():
        if applies:
            raise InputError(f"{profile.target}: a PNG {fault}")
