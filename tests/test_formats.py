"""Formats that gambid cannot read or write, and who can read what it writes."""

import shlex
import shutil

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from tests.batch_files import QUICK, everything_in
from tests.raster_files import UTM, load, save, speckled

FOREIGN = {
    "scan.MHA": ("MetaImage", b"ObjectType = Image\n"),
    "brain": ("NIfTI", bytes(344) + b"n+1\0"),
    "cells.czi": ("microscope", b"ZISRAWFILE"),
    "slices.npz": ("NumPy", b"PK"),
}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "in" / "a.tif", speckled())


@pytest.mark.parametrize("name", ["x.mha", "x.nii.gz", "x.DCM", "x.img", "x.zarr", "x.dim", "x.pgm"])
@pytest.mark.parametrize(
    "command", ["denoise in/a.tif -o", "synth in/a.tif -o", "synth --scene sar -o n.tif --clean-out"]
)
def test_an_image_is_not_written_under_another_formats_name(gambid, tmp_path, command, name):
    result = gambid(*command.split(), name)
    assert result.exit_code == 2 and f"{name}: outputs are TIFF or PNG" in result.stderr
    assert everything_in(tmp_path) == ["in", "in/a.tif"]


@pytest.mark.parametrize(
    "command",
    [
        "match in/a.tif @0,0,9,9 -o x.gpkg",
        "evaluate in/a.tif --noisy in/a.tif -o x.xlsx",
        "denoise in/a.tif -o b.tif --method lee --report x.csv",
    ],
)
def test_nor_is_text(gambid, tmp_path, command):
    result = gambid(*command.split())
    assert result.exit_code == 2 and "cannot write" in result.stderr and everything_in(tmp_path) == ["in", "in/a.tif"]


@pytest.mark.parametrize("name", FOREIGN)
def test_an_unreadable_format_is_named_alone_and_in_a_folder(gambid, tmp_path, name):
    kind, start = FOREIGN[name]
    (tmp_path / "scans").mkdir()
    (tmp_path / "scans" / name).write_bytes(start + bytes(600))
    for given in (f"scans/{name}", "scans", "scans/*"):
        for command in ("denoise {} -o out/", "synth {} -o out/", "match {} @0,0,9,9", "evaluate {} --noisy in"):
            result = gambid(*command.format(given).split())
            assert result.exit_code == 1 and kind in result.stderr and "truncated" not in result.stderr
    shutil.copy("in/a.tif", "scans")
    result = gambid("denoise", "scans", "-o", "out/", *QUICK)
    assert result.exit_code == 0 and kind in result.stderr and everything_in(tmp_path / "out/scans") == ["a.tif"]


def test_an_empty_zarr_store_and_an_unknown_file_are_refused_but_a_folder_without_images_is_not(gambid, tmp_path):
    (tmp_path / "store/x.zarr").mkdir(parents=True)
    (tmp_path / "store/x.zarr/.zgroup").write_text('{"zarr_format": 2}')
    assert all(
        "none of its variables" in gambid("denoise", name, "-o", "out/").stderr for name in ("store", "store/x.zarr")
    )
    (tmp_path / "empty").mkdir()
    (tmp_path / "empty/notes.odt").write_text("words")
    assert gambid("denoise", "empty", "-o", "out/").exit_code == 0
    assert "holds no raster" in gambid("denoise", shutil.make_archive("notes", "zip", "empty"), "-o", "out/").stderr
    assert "in a format that gambid reads" in gambid("denoise", "empty/notes.odt", "-o", "out/").stderr


def hinted(gambid, path):
    result = gambid("denoise", path, "-o", "out/")
    assert result.exit_code == 1
    return shlex.split(result.stderr.rpartition("such as ")[2])[0]


def test_the_hint_for_a_container_names_a_georeferenced_image(gambid, tmp_path):
    with rasterio.open(save(tmp_path / "two.tif", speckled((2, 96, 128)), **UTM), "r+") as bands:
        for number, name in enumerate(["coh_", "VV"], 1):
            bands.update_tags(number, NETCDF_VARNAME=name)
    rasterio.shutil.copy("two.tif", "a.nc", driver="netCDF", FORMAT="NC4")
    (tmp_path / "my product").mkdir()
    shutil.move("a.nc", "my product/a.h5")
    assert gambid("denoise", hinted(gambid, "my product"), "-o", "out/", *QUICK).exit_code == 0
    with rasterio.open(next(tmp_path.glob("out/a_VV*.tif"))) as result:
        assert (result.crs, result.transform) == (UTM["crs"], UTM["transform"])


@pytest.mark.parametrize(("place", "flags"), [({}, ()), (UTM, ()), (UTM, ("--cog",)), ({}, ("--dtype", "uint16"))])
def test_the_default_output_is_deflate_without_a_predictor_and_tiled_only_on_a_map(gambid, tmp_path, place, flags):
    path = save(tmp_path / "b.tif", speckled((600, 700), level=100), **place)
    assert gambid("denoise", path, "-o", "out.tif", *QUICK, *flags).exit_code == 0
    with tifffile.TiffFile("out.tif") as tiff, Image.open("out.tif") as picture:
        page = tiff.pages.first
        assert (page.compression, page.predictor, page.is_tiled) == (8, 1, bool(place))
        assert_array_equal(page.asarray(), load("out.tif"))
        assert_array_equal(np.asarray(picture), load("out.tif"))


@pytest.mark.parametrize("interleave", ["pixel", "band"])
def test_strips_are_written_once_whatever_the_tiles(gambid, tmp_path, interleave):
    path = save(tmp_path / "b.tif", speckled((3, 700, 900)), interleave=interleave)
    gambid("denoise", path, "-o", "strips.tif", "--tile", 80, "--threads", 2, *QUICK)
    gambid("denoise", path, "-o", "tiles.tif", "--tile", 80, "--co", "TILED=YES", *QUICK)
    assert_array_equal(load("strips.tif"), load("tiles.tif"))
    with tifffile.TiffFile("strips.tif") as tiff:
        assert not tiff.pages.first.is_tiled
        assert tiff.filehandle.size < sum(tiff.pages.first.databytecounts) + 20_000
    assert everything_in(tmp_path) == ["b.tif", "in", "in/a.tif", "strips.tif", "tiles.tif"]


@pytest.mark.parametrize("option", ["COMPRESS=ZSTD", "ZSTD_LEVEL=5"])
def test_zstandard_is_one_option_away(gambid, option):
    gambid("synth", "in/a.tif", "-o", "out.tif", "--co", option)
    with rasterio.open("out.tif") as result:
        assert result.profile["compress"] == "zstd"
