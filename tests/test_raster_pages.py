import zipfile

import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_array_equal

from gambid_cli.core.window import Window
from gambid_cli.errors import InputError
from gambid_cli.formats.table import read_tags
from gambid_cli.noise.options import NoiseOptions
from tests.raster_files import halve, inspected, rewrite, speckled

AS_STORED = NoiseOptions("gaussian", sigma=1.0)
CELLS = (speckled((3, 2, 40, 56)) * 9000).astype(np.uint16)
KINDS = {
    "ome": {"ome": True, "metadata": {"axes": "ZCYX", "PhysicalSizeX": 0.25, "PhysicalSizeZ": 1.5}},
    "imagej": {
        "imagej": True,
        "resolution": (4, 4),
        "metadata": {"axes": "ZCYX", "spacing": 1.5, "unit": "um", "Labels": list("abcdef")},
    },
    "shaped": {
        "metadata": {"axes": "ZCYX"},
        "bigtiff": True,
        "byteorder": ">",
        "compression": "zlib",
        "photometric": "minisblack",
    },
}


def stack(tmp_path, kind, cells=CELLS):
    tifffile.imwrite(tmp_path / "a.tif", cells, **KINDS[kind])
    return tmp_path / "a.tif"


@pytest.mark.parametrize("crop", [None, Window(4, 6, 30, 20)])
@pytest.mark.parametrize("kind", KINDS)
def test_every_page_is_filtered_and_the_axes_stay(tmp_path, kind, crop):
    result = rewrite(stack(tmp_path, kind), change=halve, noise=AS_STORED, read={"crop": crop})
    with tifffile.TiffFile(result) as tiff:
        assert (tiff.series[0].kind, tiff.series[0].axes, tiff.series[0].dtype) == (kind, "ZCYX", np.float32)
        assert_array_equal(tiff.asarray(), (CELLS[..., 4:34, 6:26] if crop else CELLS) / 2)
    assert "GAMBID_VERSION" in read_tags(result)


def test_pages_are_read_inside_a_zip(tmp_path):
    with zipfile.ZipFile(tmp_path / "a & b.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(stack(tmp_path, "ome"), "a.tif")
    result = rewrite(f"/vsizip/{archive.filename}/a.tif", tmp_path / "b.tif", halve, noise=AS_STORED)
    assert_array_equal(tifffile.imread(result), CELLS / 2)


def test_voxel_sizes_stay(tmp_path):
    with tifffile.TiffFile(rewrite(stack(tmp_path, "ome"), noise=AS_STORED)) as tiff:
        pixels = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
        assert (pixels["PhysicalSizeX"], pixels["PhysicalSizeZ"], pixels["Type"]) == (0.25, 1.5, "float")
    with tifffile.TiffFile(rewrite(stack(tmp_path, "imagej"), noise=AS_STORED, dtype="uint16")) as tiff:
        assert (tiff.imagej_metadata["spacing"], tiff.imagej_metadata["Labels"]) == (1.5, list("abcdef"))
        assert tiff.pages.first.resolution == (4, 4)


@pytest.mark.parametrize("name", ["a.tif", " a & b.tif"])
def test_pages_that_imagej_does_not_list_are_not_dropped(tmp_path, name):
    tifffile.imwrite(tmp_path / name, CELLS, imagej=True, truncate=True, byteorder=">")
    assert_array_equal(tifffile.imread(rewrite(tmp_path / name, change=halve, noise=AS_STORED)), CELLS / 2)


@pytest.mark.parametrize("creation", [(), (("COMPRESS", "NONE"),)])
def test_pages_may_differ_in_size_and_colour(tmp_path, creation):
    pages = [CELLS[0, 0], CELLS[:, 1].transpose(1, 2, 0), CELLS[:, 0, :20, :30], CELLS[1, 1, :17]]
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for page in pages:
            tiff.write(page, metadata=None, photometric="rgb" if page.ndim == 3 else None)
        tiff.write(pages[0][::4, ::4], metadata=None, subfiletype=1)
    with tifffile.TiffFile(rewrite(tmp_path / "a.tif", change=halve, noise=AS_STORED, creation=creation)) as tiff:
        for result, page in zip(tiff.pages, pages, strict=True):
            assert_array_equal(result.asarray(), page / 2)


def test_each_of_many_pages_has_its_own_noise(tmp_path):
    pages = np.stack([speckled((64, 64), looks, seed=seed) for seed, looks in enumerate([1, 8] * 20)])
    tifffile.imwrite(tmp_path / "a.tif", pages)
    looks = [layer.noise.looks for layer in inspected(tmp_path / "a.tif", NoiseOptions("gamma"), unit="intensity")]
    assert looks == pytest.approx([1, 8] * 20, rel=0.2)


@pytest.mark.parametrize("cells", [CELLS[0, 0], CELLS[0]])
def test_white_as_zero_and_text_in_latin_1_change_no_value(tmp_path, cells):
    greys = (cells // 16).astype(np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", greys, photometric="miniswhite", description=b"5 \xb5m", metadata=None)
    with tifffile.TiffFile(rewrite(tmp_path / "a.tif", change=halve, noise=AS_STORED)) as tiff:
        assert tiff.pages.first.photometric.name == "MINISWHITE"
        assert_array_equal(tiff.asarray(), greys / 2)


def test_georeferenced_pages_keep_their_place(tmp_path):
    place = [(33550, "d", 3, (10, 10, 0), False), (33922, "d", 6, (0, 0, 0, 500, 900, 0), False)]
    tifffile.imwrite(tmp_path / "a.tif", CELLS[0], extratags=place, photometric="minisblack")
    with rasterio.open(rewrite(tmp_path / "a.tif", noise=AS_STORED)) as result:
        assert result.transform[:6] == (10, 0, 500, 0, -10, 900)


@pytest.mark.parametrize("share", [0.3, 0.7, 0.99])
@pytest.mark.parametrize("kind", KINDS)
def test_a_truncated_stack_is_refused_and_not_shortened(tmp_path, kind, share):
    path = stack(tmp_path, kind)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="truncated"):
        rewrite(path, noise=AS_STORED)


@pytest.mark.parametrize(("name", "write"), [("b.png", {}), ("b.tif", {"cog": True})])
def test_a_format_of_one_page_is_refused(tmp_path, name, write):
    with pytest.raises(InputError, match=r"holds one page|at most four"):
        rewrite(stack(tmp_path, "shaped"), tmp_path / name, noise=AS_STORED, **write)
