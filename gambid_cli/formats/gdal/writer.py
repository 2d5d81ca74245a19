"""Writing a GeoTIFF, a COG or a PNG, and reading it back to prove it whole."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.enums import ColorInterp

from gambid_cli.core.window import Window, cover
from gambid_cli.errors import InputError, UsageError
from gambid_cli.formats.encoding import checksum
from gambid_cli.formats.gdal.session import Dataset, complaints, explained, extent, open_to_read
from gambid_cli.formats.gdal.tiff_layout import cog_options, tiff_options
from gambid_cli.formats.grid import Grid
from gambid_cli.formats.header import BandHeader
from gambid_cli.formats.profile import VERSION_TAG, Hidden, Profile
from gambid_cli.formats.scratch import Scratch

_POURED_PIXELS = 1 << 21
_INTERIM = {"COMPRESS": "ZSTD", "TILED": "YES"}
"""For the GeoTIFF from which a COG or a PNG is copied."""


class GdalWriter:
    """A GeoTIFF. GDAL streams neither a COG nor a PNG, so those are copied from one.

    Strips would be compressed anew for each tile that touches them, so their pixels wait on disk until all have come.
    """

    def __init__(self, path: Path, profile: Profile) -> None:
        self._path, self._profile = path, profile
        self._driver = "PNG" if profile.is_png else "COG" if profile.options.cog else "GTiff"
        if profile.creation:
            _check_creation(
                self._driver, tuple(profile.creation.items()), profile.dtype.name, min(len(profile.bands), 4)
            )
        self._tiff = path if self._driver == "GTiff" else path.with_name(f"{path.suffix}.tiles")
        self._checksum = 0
        self._layout = tiff_options(profile, profile.creation if self._driver == "GTiff" else _INTERIM)
        self._copy_options = cog_options(profile) if self._driver == "COG" else {}
        self._dataset: Dataset = None
        self._rows_path, self._rows = path.with_name(f"{path.name}.rows"), None
        if self._layout["tiled"] == "YES":
            self._create()
        else:
            self._rows = Scratch(self._rows_path, [profile.grid.shape] * len(profile.bands), profile.dtype)

    def write(self, index: int, window: Window, stored: np.ndarray) -> None:
        self._checksum += checksum(stored)
        if self._rows:
            self._rows.write(index, window.row, window.col, stored)
        else:
            with self._profile.writing():
                self._dataset.write(stored[None], [index + 1], window=extent(window))

    def finish(self, hidden: Hidden | None) -> None:
        if self._rows:
            self._create()
            self._write_strips(self._rows)
        profile, dataset = self._profile, self._dataset
        with profile.writing():
            if profile.nodata is not None:
                dataset.nodata = profile.nodata
            for domain, tags in {"": profile.tags, **profile.domains}.items():
                dataset.update_tags(ns=domain or None, **_as_keywords(tags))
            masked = 0
            for window in cover(profile.grid.shape) if hidden else ():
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
            with suppress(InputError), self._profile.writing():
                self._dataset.close()

    def _create(self) -> None:
        profile = self._profile
        keywords = {
            "count": len(profile.bands),
            "dtype": profile.dtype,
            "nodata": profile.nodata,
            **profile.grid.as_profile(),
        }
        with profile.writing():
            self._dataset = rasterio.open(self._tiff, "w", driver="GTiff", **keywords, **self._layout)
            _describe_bands(self._dataset, profile.bands)

    def _write_strips(self, rows: Scratch) -> None:
        """Whole strips, in order."""
        profile, indexes = self._profile, list(self._dataset.indexes)
        strip, cols = self._dataset.block_shapes[0]
        for bands in [indexes] if self._layout["interleave"].upper() == "PIXEL" else [[each] for each in indexes]:
            for window in cover(
                profile.grid.shape, strip * max(_POURED_PIXELS // (strip * cols * len(bands)), 1), cols
            ):
                pixels = np.stack([rows.read(band - 1, window.row, window.height) for band in bands])
                with profile.writing():
                    self._dataset.write(pixels, bands, window=extent(window))
        rows.close()
        self._rows_path.unlink()

    def _convert(self, needs_sidecar: bool) -> None:
        profile = self._profile
        if profile.is_png:
            options = {"WRITE_METADATA_AS_TEXT": "YES", "ZLEVEL": "3"}
            if (
                profile.structure.get("NBITS") in ("1", "2", "4")
                and profile.dtype == "uint8"
                and len(profile.bands) == 1
            ):
                options["NBITS"] = profile.structure["NBITS"]
        else:
            options = self._copy_options
        rasterio.shutil.copy(self._tiff, self._path, driver=self._driver, **options | profile.creation)
        scaled = any((band.scale, band.offset) != (1, 0) for band in profile.bands)
        if profile.is_png and not (profile.grid.is_georeferenced or scaled or needs_sidecar):
            Path(f"{self._path}.aux.xml").unlink(missing_ok=True)  # It would only repeat the PNG's own text.

    def _verify(self, masked: int) -> None:
        """GDAL can fail to write without a word, and leave a file that still opens."""
        profile, windows = self._profile, list(cover(self._profile.grid.shape))
        shares = 1 if profile.is_png else max(min(profile.options.threads, len(windows) // 8), 1)

        def read_back(share: int) -> tuple[int, int]:
            total = holes = 0
            # Parsing a CRS is slow, and a TIFF keeps it with the tags; only a PNG's sidecar can be lost alone.
            shortcut = {} if profile.is_png else {"GEOREF_SOURCES": "NONE"}
            with profile.writing(), open_to_read(self._path, **shortcut) as dataset:
                misplaced = profile.is_png and profile.grid.is_georeferenced and not Grid.of(dataset).is_georeferenced
                if misplaced or (_keeps_tags(profile) and dataset.get_tag_item(VERSION_TAG) is None):
                    raise profile.incomplete()
                for window in windows[share * len(windows) // shares : (share + 1) * len(windows) // shares]:
                    total += sum(checksum(dataset.read(band, window=extent(window))) for band in dataset.indexes)
                    if masked:
                        holes += int((dataset.read_masks(1, window=extent(window)) == 0).sum())
            return total, holes

        totals, holes = zip(*_map(read_back, shares), strict=True)
        if sum(holes) != masked or (profile.has_exact_codec and (sum(totals) - self._checksum) % 2**32):
            raise profile.incomplete()


def _map(function: Callable[[int], Any], count: int) -> Iterator[Any]:
    if count == 1:
        yield function(0)
    else:
        with ThreadPoolExecutor(count) as pool:
            yield from pool.map(function, range(count))


def _keeps_tags(profile: Profile) -> bool:
    return not {"PROFILE", "WRITE_METADATA_AS_TEXT"} & set(profile.creation)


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
