"""A TIFF of pages as one image."""

from contextlib import ExitStack
from functools import partial
from itertools import groupby

from gambid_cli.core.image import Volume
from gambid_cli.errors import InputError
from gambid_cli.formats.gdal.file import GdalFile
from gambid_cli.formats.gdal.header import read_header
from gambid_cli.formats.gdal.session import Dataset
from gambid_cli.formats.header import Header
from gambid_cli.formats.options import ReadOptions
from gambid_cli.formats.profile import Profile, WriterClass
from gambid_cli.formats.table import TIFFS
from gambid_cli.formats.tiff_pages.listing import list_pages
from gambid_cli.formats.tiff_pages.writer import PageWriter

_OPEN_PAGES = 32


class PagedTiff(GdalFile):
    def __init__(self, path: str, options: ReadOptions, dataset: Dataset, first: Header) -> None:
        self._pages, self._numbers = list_pages(path, dataset)
        self._open: dict[int, tuple[Dataset, ExitStack]] = {}
        others = [read_header(self._dataset(page), path, options.nodata) for page in range(1, len(self._pages))]
        super().__init__(path, options, dataset, [first, *others])
        self.modality = "microscopy" if self._pages[0].description.rstrip().endswith("OME>") else None

    @property
    def volumes(self) -> list[Volume]:
        """ImageJ and OME keep an image's channels on several pages."""
        layers = {page: list(bands) for page, bands in groupby(self.layers, lambda layer: layer.page)}
        return [[[each for page in pages for each in layers[page]] for pages in volume] for volume in self._numbers]

    def own_writer(self, profile: Profile) -> WriterClass | None:
        is_tiff = profile.target.suffix.lower() in ("", *TIFFS)
        is_for_gdal = len(self.headers) == 1 and (profile.is_png or profile.options.cog)
        if is_for_gdal or not (is_tiff or profile.is_png):
            return None
        creation = {f"{key}={value}".upper() for key, value in profile.creation.items()}
        is_placed = any(page.is_georeferenced for page in self._pages)
        faults = {
            "a PNG holds one page; name the output .tif": profile.is_png,
            "a COG holds one page; drop --cog": profile.options.cog,
            "of --co it takes only COMPRESS=NONE or DEFLATE": creation - {"COMPRESS=NONE", "COMPRESS=DEFLATE"},
            "their bands stay together; drop --bands": self.layers != self.all_layers,
            "--crop would misplace their georeferencing; drop it": self.options.crop and is_placed,
        }
        for way_out, applies in faults.items():
            if applies:
                raise InputError(f"{self.path}: is a TIFF of pages, and {way_out}")
        return partial(PageWriter, source=self, pages=self._pages)

    def close(self) -> None:
        super().close()
        with self._lock:
            for _, opened in self._open.values():
                opened.close()

    def _dataset(self, page: int) -> Dataset:
        if page == 0:
            return self._first
        if page not in self._open:
            if len(self._open) >= _OPEN_PAGES:
                self._open.pop(next(iter(self._open)))[1].close()
            with ExitStack() as opened:
                self._open[page] = self._pages[page].open(opened), opened.pop_all()
        return self._open[page][0]
