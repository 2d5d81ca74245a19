"""What every format shares: the crop, the choice of bands, nodata, scale and offset, and what the labels say."""

import math
from abc import abstractmethod
from dataclasses import replace
from functools import cached_property

import numpy as np
from rasterio.enums import ColorInterp

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.fill import is_nodata, placeholders
from gambid_cli.core.image import Calibration, Hints, Image, Layer, Volume
from gambid_cli.core.units import exceeds_float32
from gambid_cli.core.window import Window, cover
from gambid_cli.errors import InputError
from gambid_cli.formats.encoding import nodata_for
from gambid_cli.formats.grid import Grid
from gambid_cli.formats.header import BandHeader, Header, check_total
from gambid_cli.formats.matrix.names import size_of_matrix
from gambid_cli.formats.options import ReadOptions
from gambid_cli.formats.profile import Profile, WriterClass
from gambid_cli.formats.radar.calibration import read_calibration
from gambid_cli.formats.radar.labels import Labels, auxiliary_kind
from gambid_cli.formats.radar.margins import Margins, find_margins
from gambid_cli.formats.radar.names import polarisation_of, without_polarisation
from gambid_cli.formats.radar.passes import bands_as_dates
from gambid_cli.formats.radar.safe import Product, is_measurement


class ImageFile(Image):
    """A format gives the headers and `_read_numbers`. Windows count from the crop's corner."""

    def __init__(self, path: str, options: ReadOptions, headers: list[Header], tags: dict[str, str]) -> None:
        self.name = self.path = path
        self.options, self.unit, self.headers, self.tags = options, options.unit, headers, tags
        self.structure: dict[str, str] = {}
        """GDAL's account of the file's layout."""
        self.domains: dict[str, dict[str, str]] = {}
        """Further groups of tags, such as a sensor's own."""
        self._hints: dict[Layer, Hints] = {}
        pixels = sum(len(header.bands) * math.prod(header.shape) for header in headers)
        check_total(path, sum(len(header.bands) for header in headers), pixels)
        self._extents = [self._extent(header.shape) for header in self.headers]
        self.layers = [Layer(page, band) for page in range(len(self.headers)) for band in self._selection(page)]
        self.is_matrix = bool(size_of_matrix(self.band(layer).name for layer in self.layers))
        self.shape = self.shape_of(self.layers[0])
        self.dtype = self.band(self.layers[0]).dtype

    @abstractmethod
    def _read_numbers(self, layer: Layer, window: Window) -> np.ndarray:
        """A new array, in the file's own type. The window is of the uncropped file."""

    def _read_mask(self, layer: Layer, window: Window) -> np.ndarray:
        """The hidden pixels of a page whose header says that it has a mask."""
        raise NotImplementedError

    def _read_grid(self) -> Grid:
        return Grid(self.headers[0].shape)

    def own_writer(self, profile: Profile) -> WriterClass | None:
        """A writer that keeps more of this file's layout than the one for the output's suffix would."""
        return None

    @cached_property
    def grid(self) -> Grid:
        grid = self._read_grid()
        if not grid.is_georeferenced and is_measurement(self.path):
            grid = self._product.grid(grid.shape)
        return grid.cropped(self._extents[0])

    @property
    def all_layers(self) -> list[Layer]:
        return [Layer(page, band + 1) for page, header in enumerate(self.headers) for band in range(len(header.bands))]

    def band(self, layer: Layer) -> BandHeader:
        return self.headers[layer.page].bands[layer.band - 1]

    def shape_of(self, layer: Layer) -> tuple[int, int]:
        return self._extents[layer.page].shape

    def in_file(self, layer: Layer, window: Window | None = None) -> Window:
        """Where a window (by default, all) lies in the uncropped file."""
        whole = self._extents[layer.page]
        if window and not window.fits(whole.shape):
            raise IndexError(f"{window} overhangs the image")  # GDAL would return fewer pixels, silently.
        return window.shifted(*whole.origin) if window else whole

    def is_alpha(self, layer: Layer) -> bool:
        return layer.band == self.headers[layer.page].alpha

    def raw(self, layer: Layer, window: Window | None = None) -> np.ndarray:
        """The numbers in the file, in its own type. A radar product's invalid margins are nodata, or else 0."""
        raw = self._read_numbers(layer, self.in_file(layer, window))
        if (invalid := self._in_margins(layer, window)) is not None:
            raw[invalid] = nodata_for(raw.real.dtype, self.band(layer).nodata) or 0
        greys = self.headers[layer.page].greys
        return raw if greys is None or self.is_alpha(layer) else greys[raw]

    def hidden(self, layer: Layer, window: Window | None = None) -> np.ndarray | None:
        """Which pixels a mask or an alpha band hides; None if there is neither."""
        header, hidden = self.headers[layer.page], None
        if self.is_alpha(layer):
            return None
        if header.has_mask:
            hidden = self._read_mask(layer, self.in_file(layer, window))
        if header.alpha:
            clear = self.raw(Layer(layer.page, header.alpha), window) == 0
            hidden = clear if hidden is None else hidden | clear
        return hidden

    def declared_nodata(self, layer: Layer, raw: np.ndarray) -> np.ndarray | None:
        """Which of the raw pixels hold the band's nodata value; None if none can."""
        nodata, greys = self.band(layer).nodata, self.headers[layer.page].greys
        if nodata is None or math.isnan(nodata) or self.is_alpha(layer):
            return None
        if greys is not None and 0 <= nodata < len(greys):
            nodata = greys[int(nodata)]
        if raw.dtype.kind in "iu":
            return raw == int(nodata) if float(nodata).is_integer() else None
        if raw.dtype.kind != "c":
            return is_nodata(raw, nodata)
        real, imaginary = is_nodata(raw.real, nodata), is_nodata(raw.imag, nodata)
        return real | imaginary if self.band(layer).other_part and nodata != 0 else real & (imaginary | (raw.imag == 0))

    def read(self, layer: Layer, window: Window | None = None) -> Pixels:
        band, raw = self.band(layer), self.raw(layer, window)
        holes = [self.declared_nodata(layer, raw), self.hidden(layer, window), self._in_margins(layer, window)]
        with np.errstate(over="ignore", invalid="ignore"):
            if raw.dtype.kind == "c":
                offset = band.offset * (1 + 1j if band.other_part else 1)
                raw = raw * band.scale + offset if (band.scale, band.offset) != (1, 0) else raw
                pixels = (np.square(raw.real) + np.square(raw.imag)).astype(np.float32, copy=False)
            else:
                pixels = raw.astype(np.float32, copy=False)
                if (band.scale, band.offset) != (1, 0):
                    pixels *= np.float32(band.scale)
                    pixels += np.float32(band.offset)
        if raw.dtype.kind in "fc":
            holes.append(placeholders(pixels, self.options.nodata is None))
        for hole in holes:
            if hole is not None and hole.any():
                pixels[hole] = np.nan
        return pixels

    def exceeds_float32(self, layer: Layer, window: Window) -> bool:
        if self.band(layer).dtype not in ("float64", "complex128"):
            return False
        declared = self.declared_nodata(layer, raw := self.raw(layer, window))
        return exceeds_float32(raw if declared is None else raw[~declared])

    def labels(self, layer: Layer) -> Labels:
        return Labels(self.path, self.tags, self.band(layer))

    def hints(self, layer: Layer) -> Hints:
        if layer not in self._hints:
            band, labels = self.band(layer), self.labels(layer)
            role = "alpha" if self.is_alpha(layer) else labels.role()
            self._hints[layer] = Hints(
                self._name_of(layer),
                band.name,
                tuple(labels.unit_claims(self.options.calibrate)),
                role,
                None if role else self._twin_of(layer),
                labels.is_complex_part(),
                self.options.nodata is None and band.nodata != 0,
                tuple(labels.notes(self.options.calibrate)),
            )
        return self._hints[layer]

    @property
    def polarisation(self) -> tuple[str, str] | None:
        own = polarisation_of(self.path) if len(self.layers) == 1 else None
        return (own, without_polarisation(self.path)) if own else None

    @property
    def time_series(self) -> list[Volume]:
        """Along its own third axis, if it has one. Otherwise the bands are the dates."""
        volumes = self.volumes
        if len(volumes) > 1 or len(volumes[0]) > 1 or self.is_colour_picture:
            return volumes
        if any(self.hints(layer).twin_of for layer in self.layers):
            return volumes
        dates = bands_as_dates({layer: self.band(layer).name or "" for layer in self.pictures})
        return [*dates, *([[layer]] for layer in set(self.layers) - set(self.pictures))]

    def calibration(self, layer: Layer) -> Calibration | None:
        return self._calibration

    def role_shown_by(self, sample: Pixels) -> str | None:
        kind = None if self.unit else auxiliary_kind(self.path, sample)
        return kind and f"{kind}, not backscatter"

    def difference(self, other: Image) -> str | None:
        return self.grid.difference(other.grid) if isinstance(other, ImageFile) else super().difference(other)

    def corner_in(self, other: Image) -> tuple[int, int]:
        return self.grid.corner_in(other.grid) if isinstance(other, ImageFile) else (0, 0)

    def misalignment(self, other: Image) -> str | None:
        return self.grid.misalignment(other.grid) if isinstance(other, ImageFile) else self.difference(other)

    @cached_property
    def _calibration(self) -> Calibration | None:
        if not (quantity := self.options.calibrate):
            return None
        table = read_calibration(self._product, self.headers[0].shape, quantity, not self.options.keep_thermal_noise)
        return replace(table, origin=self._extents[0].origin)

    @cached_property
    def _product(self) -> Product:
        return Product(self.path)

    @cached_property
    def _margins(self) -> Margins | None:
        if len(self.headers) > 1 or not is_measurement(self.path):
            return None
        return find_margins(self._product, self.headers[0].shape, self.dtype, self._extents[0])

    def _in_margins(self, layer: Layer, window: Window | None) -> np.ndarray | None:
        return self._margins.hidden(self.in_file(layer, window)) if self._margins else None

    def _name_of(self, layer: Layer) -> str:
        name = self.band(layer).name or f"band {layer.band}"
        if len(self.headers) == 1:
            return name
        return f"page {layer.page + 1}, {name}" if len(self.headers[layer.page].bands) > 1 else f"page {layer.page + 1}"

    def _twin_of(self, layer: Layer) -> Layer | None:
        """The red layer, for a green or a blue one that repeats it."""
        red = Layer(layer.page, 1)
        is_colour = self.band(layer).colour in (ColorInterp.green, ColorInterp.blue)
        if not is_colour or self.band(red).colour != ColorInterp.red or red not in self.layers or self.hints(red).role:
            return None
        windows = cover(self.shape_of(layer))
        return red if all(np.array_equal(self.read(red, w), self.read(layer, w), True) for w in windows) else None

    def _extent(self, shape: tuple[int, int]) -> Window:
        crop = self.options.crop
        if crop and not crop.fits(shape):
            raise InputError(
                f"{self.path}: --crop {','.join(map(str, crop))} does not lie within its {shape[0]} rows "
                f"and {shape[1]} columns; give ROW,COL,HEIGHT,WIDTH, counting from 0"
            )
        return crop or Window.whole(shape)

    def _selection(self, page: int) -> list[int]:
        bands = self.headers[page].bands
        # Either part of a pair stands for the complex band that they make.
        whole = {band.other_part: n for n, band in enumerate(bands, 1) if band.other_part}
        if not self.options.bands:
            return [n for n in range(1, len(bands) + 1) if whole.get(n, n) == n]
        if len(self.headers) > 1 and len(bands) == 1:
            raise InputError(
                f"{self.path}: keeps its channels or slices as pages, which --bands cannot choose from; "
                "drop it, or save the channel as a file of its own"
            )
        chosen = []
        for wanted in map(str, self.options.bands):
            numbers = [n for n in range(1, len(bands) + 1) if wanted.isdecimal() and n == int(wanted)]
            for names in ([band.name for band in bands], [band.part_name for band in bands]):
                numbers = numbers or [n for n, name in enumerate(names, 1) if (name or "").lower() == wanted.lower()]
            if not numbers and len(bands) == 1 and (own := polarisation_of(self.path)):
                numbers = [1] * (own in map(str.upper, map(str, self.options.bands)))
            if len(numbers) != 1:
                offer = ", ".join(f"{n} ({b.name})" if b.name else str(n) for n, b in enumerate(bands[:12], 1))
                fault = "several bands named" if numbers else "no band"
                raise InputError(f"{self.path}: has {fault} {wanted}; give --bands from {offer}")
            chosen.append(whole.get(numbers[0], numbers[0]))
        return list(dict.fromkeys(chosen))
