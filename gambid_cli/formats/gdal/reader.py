"""Opening anything that GDAL reads."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

import rasterio

from gambid_cli.errors import InputError
from gambid_cli.formats.foreign import why_unreadable
from gambid_cli.formats.gdal.band_roles import snap_description, with_other_file, with_roles
from gambid_cli.formats.gdal.file import GdalFile
from gambid_cli.formats.gdal.header import read_header
from gambid_cli.formats.gdal.session import Dataset, explained, gdal_session, open_to_read
from gambid_cli.formats.gdal.truncation import check_whole
from gambid_cli.formats.options import ReadOptions
from gambid_cli.formats.radar.complex_parts import other_part_file

UNREADABLE = "is not a raster, or is truncated", "check its format, or download it again"


@contextmanager
def open_file(path: str, options: ReadOptions) -> Iterator[GdalFile]:
    with gdal_session(0), ExitStack() as opened:
        dataset = opened.enter_context(closing(open_dataset(path)))
        with explained(path, *UNREADABLE):
            file = opened.enter_context(closing(_as_image(path, options, dataset, opened)))
        yield file


def _as_image(path: str, options: ReadOptions, dataset: Dataset, opened: ExitStack) -> GdalFile:
    other_part = _open_other_part(path, dataset, opened)
    header = read_header(dataset, path, options.nodata)
    check_whole(dataset, path)
    if other_part is None and _has_pages(dataset):
        from gambid_cli.formats.tiff_pages.reader import PagedTiff  # It loads tifffile, which few files need.

        return PagedTiff(path, options, dataset, header)
    description = snap_description(dataset, path)
    header = with_roles(header, dataset, path, options, description)
    if description and other_part is None:
        from gambid_cli.formats.snap.tiff import SnapTiff

        return SnapTiff(path, options, dataset, header, description)
    return GdalFile(
        path, options, dataset, [header if other_part is None else with_other_file(header, path)], other_part
    )


def _has_pages(dataset: Dataset) -> bool:
    if dataset.driver != "GTiff" or dataset.name.startswith("GTIFF_DIR:"):
        return False
    description = dataset.tags().get("TIFFTAG_IMAGEDESCRIPTION", "")
    return bool(dataset.subdatasets) or description.startswith("ImageJ=") or description.rstrip().endswith("OME>")


def open_dataset(path: str, view: str | None = None, **options: str) -> Dataset:
    if not view and os.path.isdir(path) and (fault := why_unreadable(path)):
        raise InputError(f"{path}: {fault}")
    try:
        with explained(path, *UNREADABLE):
            return open_to_read(view or _gdal_name(path), **options)
    except InputError as error:
        if fault := why_unreadable(path):
            raise InputError(f"{path}: {fault}") from error
        raise


def _open_other_part(path: str, dataset: Dataset, opened: ExitStack) -> Dataset | None:
    """The Q file for an I file, or the reverse."""
    name = other_part_file(path)
    if name is None or dataset.count > 1 or dataset.subdatasets or "complex" in dataset.dtypes[0]:
        return None
    other = opened.enter_context(closing(open_dataset(name)))
    check_whole(other, name)
    if (other.count, other.shape, other.dtypes) != (1, dataset.shape, dataset.dtypes):
        raise InputError(f"{name}: differs in size or type from its other part, {path}; export both again")
    return other


def read_tags(path: str) -> dict[str, str]:
    with (
        suppress(InputError),
        explained(path, "is unreadable", ""),
        rasterio.open(_gdal_name(path)) as dataset,
    ):
        return dataset.tags()
    return {}


def _gdal_name(path: str) -> str:
    # rasterio would take the relative name of a file like "s3:a.tif" for an address.
    return os.path.abspath(path) if os.path.exists(path) else path
