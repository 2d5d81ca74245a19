"""The file formats of outputs. A draft takes stored numbers, and when finished is read back to prove it whole."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.enums import ColorInterp

from gambid_cli.errors import InputError, UsageError
from gambid_cli.rasters.encoding import checksum
from gambid_cli.rasters.gdal import Dataset, complaints, cover, explained, extent
from gambid_cli.rasters.grid import Grid
from gambid_cli.rasters.header import BandHeader
from gambid_cli.rasters.options import Window, WriteOptions
from gambid_cli.rasters.pages import Scratch
from gambid_cli.rasters.tiff_layout import cog_options, tiff_options

VERSION_TAG = "GAMBID_VERSION"
_POURED_PIXELS = 1 << 21
_EXACT = ("NONE", "ZSTD", "DEFLATE", "LZW", "PACKBITS", "LZMA")
_INTERIM = {"COMPRESS": "ZSTD", "TILED": "YES"}
"""For the GeoTIFF from which a COG or a PNG is copied."""


@dataclass
class Blueprint:
    """All that an output holds but its pixels. Tags and nodata may change until it is finished."""

    target: Path
    grid: Grid
    dtype: np.dtype
    bands: list[BandHeader]
    options: WriteOptions
    nodata: float | None = None
    tags: dict[str, str] = field(default_factory=dict)
    domains: dict[str, dict[str, str]] = field(default_factory=dict)
    structure: dict[str, str] = field(default_factory=dict)
    """GDAL's account of the input's layout."""

    @property
    def is_png(self) -> bool:
        return self.target.suffix.lower() == ".png"

    @property
    def creation(self) -> dict[str, str]:
        return {key.upper(): str(value) for key, value in dict(self.options.creation).items()}

    def writing(self) -> AbstractContextManager[None]:
        return explained(self.target, "could not be written", "check the free space, and any --co")

    def incomplete(self) -> InputError:
        return InputError(f"{self.target}: did not read back as it was written; check the free space")


Hidden = Callable[[Window], np.ndarray]


class GdalDraft:
    """A GeoTIFF. GDAL streams neither a COG nor a PNG, so those are copied from one.

    Strips would be compressed anew for each tile that touches them, so their pixels wait on disk until all have come.
    """

    def __init__(self, path: Path, plan: Blueprint) -> None:
        self._path, self._plan = path, plan
        self._driver = "PNG" if plan.is_png else "COG" if plan.options.cog else "GTiff"
        if plan.creation:
            _check_creation(self._driver, tuple(plan.creation.items()), plan.dtype.name, min(len(plan.bands), 4))
        self._tiff = path if self._driver == "GTiff" else path.with_name(f"{path.suffix}.tiles")
        self._checksum = 0
        self._layout = tiff_options(plan, plan.creation if self._driver == "GTiff" else _INTERIM)
        self._copy_options = cog_options(plan) if self._driver == "COG" else {}
        self._dataset: Dataset = None
        self._rows_path, self._rows = path.with_name(f"{path.name}.rows"), None
        if self._layout["tiled"] == "YES":
            self._create()
        else:
            self._rows = Scratch(self._rows_path, [plan.grid.shape] * len(plan.bands), plan.dtype)

    def write(self, index: int, window: Window, stored: np.ndarray) -> None:
        """Not for two threads at once."""
        self._checksum += checksum(stored)
        if self._rows:
            self._rows.write(index, window.row, window.col, stored)
        else:
            with self._plan.writing():
                self._dataset.write(stored[None], [index + 1], window=extent(window))

    def finish(self, hidden: Hidden | None) -> None:
        if self._rows:
            self._create()
            self._write_strips(self._rows)
        plan, dataset = self._plan, self._dataset
        with plan.writing():
            if plan.nodata is not None:
                dataset.nodata = plan.nodata
            for domain, tags in {"": plan.tags, **plan.domains}.items():
                dataset.update_tags(ns=domain or None, **_as_keywords(tags))
            masked = 0
            for window in cover(plan.grid.shape) if hidden else ():
                assert hidden is not None
                holes = hidden(window)
                masked += int(holes.sum())
                dataset.write_mask(~holes, window=extent(window))
            dataset.close()
            if self._driver != "GTiff":
                self._convert(needs_sidecar=bool(hidden))
            self._verify(masked)

    def close(self) -> None:
        if self._rows:
            with suppress(OSError):
                self._rows.close()
        if self._dataset is not None:
            with suppress(InputError), self._plan.writing():
                self._dataset.close()

    def _create(self) -> None:
        plan = self._plan
        profile = {"count": len(plan.bands), "dtype": plan.dtype, "nodata": plan.nodata, **plan.grid.as_profile()}
        with plan.writing():
            self._dataset = rasterio.open(self._tiff, "w", driver="GTiff", **profile, **self._layout)
            _describe_bands(self._dataset, plan.bands)

    def _write_strips(self, rows: Scratch) -> None:
        """Whole strips, in order."""
        plan, indexes = self._plan, list(self._dataset.indexes)
        strip, cols = self._dataset.block_shapes[0]
        for bands in [indexes] if self._layout["interleave"].upper() == "PIXEL" else [[each] for each in indexes]:
            for window in cover(plan.grid.shape, strip * max(_POURED_PIXELS // (strip * cols * len(bands)), 1), cols):
                pixels = np.stack([rows.read(band - 1, window.row, window.height) for band in bands])
                with plan.writing():
                    self._dataset.write(pixels, bands, window=extent(window))
        rows.close()
        self._rows_path.unlink()

    def _convert(self, needs_sidecar: bool) -> None:
        plan = self._plan
        if plan.is_png:
            options = {"WRITE_METADATA_AS_TEXT": "YES", "ZLEVEL": "3"}
            if plan.structure.get("NBITS") in ("1", "2", "4") and plan.dtype == "uint8" and len(plan.bands) == 1:
                options["NBITS"] = plan.structure["NBITS"]
        else:
            options = self._copy_options
        rasterio.shutil.copy(self._tiff, self._path, driver=self._driver, **options | plan.creation)
        scaled = any((band.scale, band.offset) != (1, 0) for band in plan.bands)
        if plan.is_png and not (plan.grid.is_georeferenced or scaled or needs_sidecar):
            Path(f"{self._path}.aux.xml").unlink(missing_ok=True)  # It would only repeat the PNG's own text.

    def _verify(self, masked: int) -> None:
        """GDAL can fail to write without a word, and leave a file that still opens."""
        plan, windows = self._plan, list(cover(self._plan.grid.shape))
        shares = 1 if plan.is_png else max(min(plan.options.threads, len(windows) // 8), 1)

        def read_back(share: int) -> tuple[int, int]:
            total = holes = 0
            # Parsing a CRS is slow, and a TIFF keeps it with the tags; only a PNG's sidecar can be lost alone.
            shortcut = {} if plan.is_png else {"GEOREF_SOURCES": "NONE"}
            with plan.writing(), rasterio.open(self._path, **shortcut) as dataset:
                misplaced = plan.is_png and plan.grid.is_georeferenced and not Grid.of(dataset).is_georeferenced
                if misplaced or (_keeps_tags(plan) and dataset.get_tag_item(VERSION_TAG) is None):
                    raise plan.incomplete()
                for window in windows[share * len(windows) // shares : (share + 1) * len(windows) // shares]:
                    total += sum(checksum(dataset.read(band, window=extent(window))) for band in dataset.indexes)
                    if masked:
                        holes += int((dataset.read_masks(1, window=extent(window)) == 0).sum())
            return total, holes

        totals, holes = zip(*_map(read_back, shares), strict=True)
        if sum(holes) != masked or (_is_exact(plan.creation) and (sum(totals) - self._checksum) % 2**32):
            raise plan.incomplete()


def _map(function: Callable[[int], Any], count: int) -> Iterator[Any]:
    if count == 1:
        yield function(0)
    else:
        with ThreadPoolExecutor(count) as pool:
            yield from pool.map(function, range(count))


def _is_exact(creation: dict[str, str]) -> bool:
    return creation.get("COMPRESS", "NONE").upper() in _EXACT and not {"NBITS", "DISCARD_LSB"} & set(creation)


def _keeps_tags(plan: Blueprint) -> bool:
    return not {"PROFILE", "WRITE_METADATA_AS_TEXT"} & set(plan.creation)


def _as_keywords(tags: dict[str, str]) -> dict[str, str]:
    """rasterio takes tags as keywords, beside two of its own. GDAL ignores the case of a key."""
    return {key.upper() if key in ("bidx", "ns") else key: value for key, value in tags.items()}


def _describe_bands(dataset: Dataset, bands: list[BandHeader]) -> None:
    colours = [band.colour for band in bands]
    if len(bands) > 1 and ColorInterp.alpha not in colours[:-1] and set(colours) != {ColorInterp.undefined}:
        dataset.colorinterp = colours
    if any((band.scale, band.offset) != (1, 0) for band in bands):
        dataset.scales, dataset.offsets = [band.scale for band in bands], [band.offset for band in bands]
    for index, band in enumerate(bands, 1):
        dataset.update_tags(index, **_as_keywords(band.tags))
        if band.name:
            dataset.set_band_description(index, band.name)
        if band.unit:
            dataset.set_band_unit(index, band.unit)


@cache
def _check_creation(driver: str, creation: tuple[tuple[str, str], ...], dtype: str, count: int) -> None:
    """Try the options on one pixel: GDAL only warns of one that it will ignore."""
    given = " ".join(f"--co {key}={value}" for key, value in creation)
    way_out = f"see the creation options of GDAL's {driver} driver"
    try:
        with (
            explained(given, "GDAL refuses this", way_out),
            complaints() as warnings,
            rasterio.open("", "w+", driver="MEM", width=1, height=1, count=count, dtype=dtype) as pixel,
            rasterio.MemoryFile() as trial,
        ):
            rasterio.shutil.copy(pixel, trial.name, driver=driver, **dict(creation))
    except InputError as error:
        raise UsageError(str(error)) from error
    except TypeError as error:
        raise UsageError(f"{given}: is not a creation option; {way_out}") from error
    if ignored := [warning.split(" in ", 1)[-1] for warning in warnings if "creation option" in warning]:
        raise UsageError(f"{given}: {ignored[0].rstrip('.')}; {way_out}")
