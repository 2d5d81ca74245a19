"""The pages of a TIFF, each with a view that shows GDAL that page alone."""

import os
import struct
from contextlib import ExitStack, closing
from dataclasses import dataclass
from html import escape
from typing import Any

import rasterio
import tifffile
from rasterio.dtypes import dtype_rev, typename_fwd
from rasterio.io import MemoryFile

from gambid_cli.errors import InputError
from gambid_cli.formats.archives import open_bytes
from gambid_cli.formats.gdal.session import Dataset
from gambid_cli.formats.header import MAX_LAYERS, check_total
from gambid_cli.formats.tiff_pages.axes import PageNumbers, volumes_of

_TEXT_TAGS = (269, 271, 272, 285, 305, 306, 315, 316, 33432)
_PLACE_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 50844)
_COLOUR_MAP, _DISPLAY_TABLE_SIZE = 320, 3 * 256
"""ImageJ keeps a table of this size there, whatever the type of the pixels."""
_PREVIEW_OR_MASK = 0b101


@dataclass(frozen=True)
class Page:
    view: str
    """XML that shows GDAL this page alone."""
    description: str
    layout: dict[str, Any]
    """Its resolution and colour model, as tifffile takes them."""
    tags: list[tuple[Any, ...]]
    shape: tuple[int, ...]
    folder: str | None = None
    """Of the file, if the view is a VRT. GDAL reads bare pixels only from a VRT's own folder."""

    @property
    def is_georeferenced(self) -> bool:
        return any(tag[0] in _PLACE_TAGS for tag in self.tags)

    def open(self, opened: ExitStack) -> Dataset:
        view = opened.enter_context(closing(MemoryFile(self.view.encode(), ext=".xml")))
        if self.folder is None:
            return opened.enter_context(closing(rasterio.open(f"/vsisparse/{view.name}")))
        return opened.enter_context(closing(rasterio.open(view.name, ROOT_PATH=self.folder)))


def list_pages(path: str, dataset: Dataset) -> tuple[list[Page], list[PageNumbers]]:
    """Every page that is an image in its own right, and the volumes that they make."""
    try:
        with open_bytes(path) as stream, tifffile.TiffFile(stream) as tiff:
            check_total(path, len(tiff.pages), 0)
            pages = [
                _page(page, dataset.name)
                for index, page in enumerate(page.aspage() for page in tiff.pages)
                if not (index and page.subfiletype & _PREVIEW_OR_MASK)
            ]
            if tiff.imagej_metadata:
                if (table := tiff.pages.first.colormap) is not None and table.size == _DISPLAY_TABLE_SIZE:
                    pages[0].tags.append((_COLOUR_MAP, "H", table.size, table.ravel(), False))
                pages[0].tags.extend(tifffile.imagej_metadata_tag(tiff.imagej_metadata, "<"))
                pages += _unlisted_pages(tiff, pages, dataset)
            _check_chain_ends(tiff)
            volumes = volumes_of(tiff, [page.shape for page in pages])
    except InputError:
        raise
    except (OSError, ValueError, IndexError, struct.error) as error:
        raise InputError(f"{path}: its pages are truncated or damaged ({error}); copy or download it again") from error
    return pages, volumes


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
    folder, name = os.path.split(dataset.name)
    template = (
        f'<VRTDataset rasterXSize="{dataset.width}" rasterYSize="{dataset.height}">'
        f'<VRTRasterBand band="1" dataType="{typename_fwd[dtype_rev[dataset.dtypes[0]]]}" subClass="VRTRawRasterBand">'
        f"<ByteOrder>{'MSB' if tiff.byteorder == '>' else 'LSB'}</ByteOrder><ImageOffset>@</ImageOffset>"
        f'<SourceFilename relativeToVRT="1">./{escape(name)}</SourceFilename></VRTRasterBand></VRTDataset>'
    )
    starts = (first.dataoffsets[0] + index * first.nbytes for index in range(1, count))
    views = (template.replace("@", str(start), 1) for start in starts)
    return [Page(view, "", pages[0].layout, [], pages[0].shape, folder) for view in views]
