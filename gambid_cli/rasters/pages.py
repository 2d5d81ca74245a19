"""Multi-page, ImageJ and OME TIFF. GDAL decodes the pages; tifffile lists them and writes them."""

import json
import os
import re
import struct
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.io import MemoryFile

from gambid_cli.errors import InputError
from gambid_cli.rasters.archives import open_bytes
from gambid_cli.rasters.axes import volumes_of
from gambid_cli.rasters.gdal import Dataset
from gambid_cli.rasters.header import MAX_LAYERS, check_total

_TEXT_TAGS = (269, 271, 272, 285, 305, 306, 315, 316, 33432)
_PLACE_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 50844)
_GDAL_METADATA, _GDAL_NODATA = 42112, 42113
_PREVIEW_OR_MASK = 0b101
_STRIP_PIXELS = 1 << 16
_STRIPS_AT_ONCE = 32
_OME_TYPES = {"float32": "float", "float64": "double"}


@dataclass(frozen=True)
class Page:
    view: str
    """XML that shows GDAL this page alone."""
    description: str
    layout: dict[str, Any]
    """Its resolution and colour model, as tifffile takes them."""
    tags: list[tuple[Any, ...]]
    shape: tuple[int, ...]

    def open(self, opened: ExitStack) -> Dataset:
        view = opened.enter_context(closing(MemoryFile(self.view.encode(), ext=".xml")))
        prefix = "/vsisparse/" if self.view.startswith("<VSISparseFile>") else ""
        return opened.enter_context(closing(rasterio.open(prefix + view.name)))


@dataclass(frozen=True)
class Book:
    pages: list[Page]
    volumes: list[list[list[int]]]
    """Every page's number once, as [volume][slice][channel]."""

    @property
    def is_georeferenced(self) -> bool:
        return any(tag[0] in _PLACE_TAGS for page in self.pages for tag in page.tags)


def has_pages(dataset: Dataset) -> bool:
    if dataset.driver != "GTiff" or dataset.name.startswith("GTIFF_DIR:"):
        return False
    description = dataset.tags().get("TIFFTAG_IMAGEDESCRIPTION", "")
    return bool(dataset.subdatasets) or description.startswith("ImageJ=") or description.rstrip().endswith("OME>")


def read_book(path: str, dataset: Dataset) -> Book:
    """List every page that is an image in its own right."""
    import tifffile

    try:
        with open_bytes(path) as stream, tifffile.TiffFile(stream) as tiff:
            check_total(path, len(tiff.pages), 0)
            pages = [
                _page(page, dataset.name)
                for index, page in enumerate(page.aspage() for page in tiff.pages)
                if not (index and page.subfiletype & _PREVIEW_OR_MASK)
            ]
            if tiff.imagej_metadata:
                pages[0].tags.extend(tifffile.imagej_metadata_tag(tiff.imagej_metadata, "<"))
                pages += _unlisted_pages(tiff, pages, dataset)
            _check_chain_ends(tiff)
            volumes = volumes_of(tiff, [page.shape for page in pages])
    except InputError:
        raise
    except (OSError, ValueError, IndexError, struct.error) as error:
        raise InputError(f"{path}: its pages are truncated or damaged ({error}); copy or download it again") from error
    return Book(pages, volumes)


def _check_chain_ends(tiff: Any) -> None:
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    if tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize):
        raise ValueError(f"page {len(tiff.pages) + 1} is missing")


def _page(page: Any, name: str) -> Page:
    tags = [page.tags[code] for code in (*_TEXT_TAGS, *_PLACE_TAGS) if code in page.tags]
    layout: dict[str, Any] = {
        "photometric": "rgb" if page.photometric in (2, 6) else "miniswhite" if page.photometric == 0 else "minisblack",
        "planarconfig": "separate" if page.planarconfig == 2 else "contig",
    }
    resolution = page.tags.valueof(282), page.tags.valueof(283)
    if all(isinstance(ratio, tuple) and len(ratio) == 2 and ratio[1] for ratio in resolution):
        layout |= {"resolution": resolution, "resolutionunit": page.resolutionunit}
    copies = [
        (t.code, t.dtype, t.count, t.value.encode() if isinstance(t.value, str) else t.value, False) for t in tags
    ]
    return Page(_alone(page, name), page.description, layout, copies, page.shape)


def _alone(page: Any, name: str) -> str:
    """The file, patched so that its chain of pages starts and ends at this one.

    GDAL's own GTIFF_DIR walks the chain for each page, which takes minutes for ten thousand.
    """
    tiff, file = page.parent.tiff, page.parent.filehandle
    file.seek(page.offset)
    (entries,) = struct.unpack(tiff.tagnoformat, file.read(tiff.tagnosize))
    link, size = page.offset + tiff.tagnosize + entries * tiff.tagsize, tiff.offsetsize

    def region(kind: str, start: int, end: int, content: str) -> str:
        place = f"<DestinationOffset>{start}</DestinationOffset><RegionLength>{end - start}</RegionLength>"
        return f"<{kind}Region>{place}{content}</{kind}Region>"

    def kept(start: int, end: int) -> str:
        return region("Subfile", start, end, f"<Filename>{escape(name)}</Filename><SourceOffset>{start}</SourceOffset>")

    pointer = enumerate(struct.pack(tiff.offsetformat, page.offset), size)
    regions = [region("Constant", at, at + 1, f"<Value>{byte}</Value>") for at, byte in pointer]
    regions += [region("Constant", link, link + size, "<Value>0</Value>")]
    regions += [kept(0, size), kept(2 * size, link), kept(link + size, file.size)]
    return f"<VSISparseFile><Length>{file.size}</Length>{''.join(regions)}</VSISparseFile>"


def _unlisted_pages(tiff: Any, pages: list[Page], dataset: Dataset) -> list[Page]:
    """Beyond 4 GiB, ImageJ lists only its first page, and the others' pixels follow that one's."""
    first, count = tiff.pages.first, tiff.imagej_metadata.get("images", 1)
    if len(pages) > 1 or not isinstance(count, int) or count < 2 or dataset.count > 1 or not first.is_contiguous:
        return []
    if count > MAX_LAYERS or first.dataoffsets[0] + count * first.nbytes > tiff.filehandle.size:
        raise ValueError(f"it cannot hold the {count} that it lists")
    from rasterio.dtypes import dtype_rev, typename_fwd

    template = (
        f'<VRTDataset rasterXSize="{dataset.width}" rasterYSize="{dataset.height}">'
        f'<VRTRasterBand band="1" dataType="{typename_fwd[dtype_rev[dataset.dtypes[0]]]}" subClass="VRTRawRasterBand">'
        f"<ByteOrder>{'MSB' if tiff.byteorder == '>' else 'LSB'}</ByteOrder><ImageOffset>@</ImageOffset>"
        f"<SourceFilename>{escape(dataset.name)}</SourceFilename></VRTRasterBand></VRTDataset>"
    )
    starts = (first.dataoffsets[0] + index * first.nbytes for index in range(1, count))
    return [Page(template.replace("@", str(start), 1), "", pages[0].layout, [], pages[0].shape) for start in starts]


@dataclass(frozen=True)
class NewPage:
    like: Page
    shape: tuple[int, int]
    bands: int
    has_alpha: bool
    tags: dict[str, str]
    read: Callable[[int, int, int], np.ndarray]
    """Maps (the band's place in the page, first row, rows) to those rows."""


def write_book(
    path: Path, pages: list[NewPage], dtype: np.dtype, nodata: float | None, compress: bool, threads: int
) -> None:
    """Write strips with Deflate, which ImageJ, Bio-Formats and a bare tifffile all read."""
    import tifffile

    size = sum(page.bands * page.shape[0] * page.shape[1] for page in pages) * dtype.itemsize
    with (
        tifffile.TiffWriter(path, bigtiff=size > 3.9e9, byteorder="<", ome=False) as tiff,
        ThreadPoolExecutor(threads) as pool,
    ):
        for page in pages:
            layout = dict(page.like.layout)
            if page.bands == 1:
                layout["planarconfig"] = None
            if page.bands < 3 and layout["photometric"] == "rgb":
                layout["photometric"] = "minisblack"
            extra = page.bands - (3 if layout["photometric"] == "rgb" else 1)
            planar = layout["planarconfig"] == "separate"
            tags = [*page.like.tags, (_GDAL_METADATA, "s", 0, _gdal_metadata(page.tags), False)]
            if nodata is not None:
                tags.append((_GDAL_NODATA, "s", 0, repr(float(nodata)), False))
            rows = min(max(_STRIP_PIXELS // page.shape[1], 1), page.shape[0])
            tiff.write(
                _strips(page, rows, planar, pool if compress else None),
                shape=page.shape
                if page.bands == 1
                else (page.bands, *page.shape)
                if planar
                else (*page.shape, page.bands),
                dtype=dtype,
                rowsperstrip=rows,
                compression="zlib" if compress else None,
                extrasamples=[0] * (extra - 1) + [2 if page.has_alpha else 0] if extra else None,
                description=_describe(page, dtype).encode() or None,
                software=False,
                metadata=None,
                extratags=tags,
                **layout,
            )


def _strips(page: NewPage, rows: int, planar: bool, compressors: Executor | None) -> Iterator[bytes]:
    import zlib

    height = rows * _STRIPS_AT_ONCE
    for bands in [[band] for band in range(page.bands)] if planar else [range(page.bands)]:
        for row in range(0, page.shape[0], height):
            pixels = np.stack([page.read(band, row, min(height, page.shape[0] - row)) for band in bands], axis=-1)
            strips = [pixels[start : start + rows].tobytes() for start in range(0, len(pixels), rows)]
            yield from compressors.map(lambda strip: zlib.compress(strip, 1), strips) if compressors else strips


def _gdal_metadata(tags: dict[str, str]) -> bytes:
    # GDAL unescapes a value twice.
    items = (f'<Item name="{escape(key)}">{escape(escape(value, False), False)}</Item>' for key, value in tags.items())
    return f"<GDALMetadata>{''.join(items)}</GDALMetadata>".encode()


def _describe(page: NewPage, dtype: np.dtype) -> str:
    """The page's description, whose axes and voxel sizes stay, with the new size and type."""
    text = page.like.description
    if text.rstrip().endswith("OME>"):
        return _describe_ome(text, page.shape, dtype)
    if facts := shape_description(text):
        shape = facts["shape"]
        interleaved = page.bands > 1 and page.like.layout["planarconfig"] == "contig"
        end = len(shape) - (interleaved or (len(shape) > 2 and shape[-1] == 1 != page.shape[1]))
        shape[end - 2 : end] = page.shape
        return json.dumps(facts)
    return text


def shape_description(text: str) -> dict[str, Any] | None:
    """The JSON in which tifffile records an array's shape and axes, if the text is that."""
    try:
        facts = json.loads(text) if text.startswith("{") and '"shape"' in text else {}
    except (ValueError, RecursionError):
        return None
    return facts if isinstance(facts.get("shape"), list) and len(facts["shape"]) > 1 else None


def _describe_ome(xml: str, shape: tuple[int, int], dtype: np.dtype) -> str:
    # Edited as text, since a parser would rewrite the namespaces and annotations that readers depend on.
    elements = re.compile(r"<(\w+:)?Pixels\s[^>]*>")
    sizes = {tuple(re.findall(r"\sSize[XY]=.(\d+)", element[0])) for element in elements.finditer(xml)}
    changes = {"Type": _OME_TYPES.get(dtype.name, dtype.name), "BigEndian": "false"}
    changes |= {"SignificantBits": str(8 * dtype.itemsize)}
    if len(sizes) == 1:
        changes |= {"SizeY": str(shape[0]), "SizeX": str(shape[1])}
    attribute = re.compile(rf"(\s)({'|'.join(changes)})=(\"[^\"]*\"|'[^']*')")
    xml = elements.sub(lambda element: attribute.sub(lambda a: f'{a[1]}{a[2]}="{changes[a[2]]}"', element[0]), xml)
    # A plane that names its own file would otherwise lead readers back to the noisy one.
    if own := re.search(r"<(?:\w+:)?OME\s[^>]*?\bUUID=[\"']([^\"']+)", xml):
        xml = re.sub(rf"<(\w+:)?UUID\b[^>]*>\s*{re.escape(own[1])}\s*</(\w+:)?UUID>", "", xml)
    return xml


class Scratch:
    """Layers kept as bare rows in one file, since pages must be written in order and tiles come in any."""

    def __init__(self, path: Path, shapes: list[tuple[int, int]], dtype: np.dtype, offset: int = 0) -> None:
        self._shapes, self._dtype, self._offset = shapes, dtype, offset
        self._starts = np.cumsum([0] + [rows * cols for rows, cols in shapes]).tolist()
        self._file = open(path, "w+b")  # noqa: SIM115 (closed by `close`)

    def write(self, index: int, row: int, col: int, values: np.ndarray) -> None:
        whole_rows = values.shape[1] == self._shapes[index][1]
        for offset, line in enumerate([values] if whole_rows else values):
            self._seek(index, row + offset, col)
            self._file.write(line.tobytes())

    def read(self, index: int, row: int, rows: int) -> np.ndarray:
        self._seek(index, row, 0)
        data = self._file.read(rows * self._shapes[index][1] * self._dtype.itemsize)
        return np.frombuffer(data, self._dtype).reshape(rows, -1)

    def close(self) -> None:
        self._file.close()

    def _seek(self, index: int, row: int, col: int) -> None:
        pixel = self._starts[index] + row * self._shapes[index][1] + col
        self._file.seek(self._offset + pixel * self._dtype.itemsize, os.SEEK_SET)
