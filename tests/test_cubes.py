"""NetCDF and Zarr cubes, written as the same kind."""

import json
import os
import sys
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import rasterio
import xarray as xr
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.warp import transform_bounds

from gambid_cli import denoise
from tests.batch_files import everything_in, one_line
from tests.cube_files import FLAGS, GIVEN, cube, load_cube, save_cube, without_record
from tests.raster_files import speckled

KINDS = {
    "zarr 3": ("zarr", {"zarr_format": 3, "encoding": {"vv": {"chunks": (2, 33, 50)}}}),
    "zarr 2": ("zarr", {"zarr_format": 2}),
    "netcdf 4": ("nc", {"encoding": {"vv": {"chunksizes": (2, 33, 50), "zlib": True}}}),
    "classic": ("nc", {"format": "NETCDF3_64BIT", "unlimited_dims": ["time"]}),
}
SUFFIXES = ["zarr", "nc"]


@pytest.fixture(autouse=True)
def in_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def expected(data):
    return data.assign({name: data[name].copy(data=denoise(data[name].values, **GIVEN)) for name in ("vv", "vh")})


@pytest.mark.parametrize("kind", KINDS)
def test_only_the_backscatter_changes(gambid, kind, tmp_path):
    suffix, options = KINDS[kind]
    source = save_cube(cube(), tmp_path / f"a.{suffix}", **options)
    result = gambid("denoise", source, "-o", "out/", *FLAGS, "--tile", 32)
    assert result.exit_code == 0, result.stderr
    assert os.listdir("out") == [source.name]
    output = load_cube(f"out/a.{suffix}")
    xr.testing.assert_identical(without_record(output), expected(load_cube(source)))
    assert output.vv.attrs["GAMBID_UNIT"] == "intensity" and str(tmp_path) not in str(output.attrs)
    for key in ("chunks", "chunksizes", "zlib"):
        assert output.vv.encoding.get(key) == load_cube(source).vv.encoding.get(key)


@pytest.mark.parametrize("kind", KINDS)
def test_a_crop_cuts_every_variable(gambid, kind):
    suffix, options = KINDS[kind]
    source = save_cube(cube(), f"a.{suffix}", **options)
    assert gambid("denoise", source, "-o", f"b.{suffix}", *FLAGS, "--crop", "8,16,64,48").exit_code == 0
    wanted = expected(load_cube(source).isel(y=slice(8, 72), x=slice(16, 64)))
    wanted.spatial_ref.attrs["GeoTransform"] = "500160.0 10.0 0.0 3999920.0 0.0 -10.0"
    xr.testing.assert_identical(without_record(load_cube(f"b.{suffix}")), wanted)


@pytest.mark.parametrize("kind", KINDS)
def test_packed_decibels_in_any_order_of_axes(gambid, kind):
    suffix, options = KINDS[kind]
    data = (10 * np.log10(cube()[["vv"]])).transpose(*("time x y" if kind == "classic" else "x time y").split())
    data.vv.attrs = {"units": "dB"}
    packing = {"vv": {"dtype": "int16", "scale_factor": 0.01, "_FillValue": -32000}}
    source = save_cube(data, f"a.{suffix}", **options | {"encoding": packing})
    assert gambid("denoise", source, "-o", f"b.{suffix}", *FLAGS[:-1], "--out-unit=intensity").exit_code == 0
    stored = load_cube(source).vv.transpose("time", "y", "x").values
    output = load_cube(f"b.{suffix}").vv
    assert output.dims == data.vv.dims and output.attrs["units"] == "intensity"
    wanted = denoise(stored, **GIVEN | {"unit": "db"}, out_unit="intensity")
    assert_allclose(output.transpose("time", "y", "x"), wanted, rtol=1e-3)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_geotiff_takes_the_dates_as_bands(gambid, suffix):
    source = save_cube(cube(), f"a.{suffix}")
    assert gambid("denoise", source, "-o", "a.tif", "--bands", "VH", *FLAGS).exit_code == 0
    with rasterio.open("a.tif") as output:
        assert_array_equal(output.read(), expected(cube()).vh)
        assert (output.crs.to_epsg(), output.transform[:6]) == (32633, (10, 0, 500000, 0, -10, 4000000))
        assert output.tags(2)["time"] == "2024-01-13T00:00:00"


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_bands_names_the_variables_to_filter_and_the_others_stay(gambid, suffix):
    source = save_cube(cube(), f"a.{suffix}")
    assert gambid("denoise", source, "-o", f"b.{suffix}", "--bands", "rain", *FLAGS).exit_code == 0
    output = load_cube(f"b.{suffix}")
    assert_array_equal(output.rain, denoise(cube().rain.values, **GIVEN))
    assert_array_equal(output.vv, cube().vv)
    assert "give --bands from" in one_line(gambid("denoise", source, "-o", "c.tif", "--bands", "hh"))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_reruns_skip_redo_and_spare_an_edited_output(gambid, suffix):
    source, output = save_cube(cube(), f"a.{suffix}"), f"b.{suffix}"
    run = ("denoise", source, "-o", output, *FLAGS)
    assert gambid(*run).exit_code == 0
    assert "up to date" in gambid(*run).stderr
    assert "method: lee" in gambid("denoise", "--show-config", output).stdout
    save_cube(cube(dates=2), source, mode="w")
    assert gambid(*run).exit_code == 0 and load_cube(output).sizes["time"] == 2
    save_cube(
        xr.Dataset({"rain": cube().rain.drop_vars("spatial_ref") + 1}, attrs=load_cube(output).attrs), output, mode="a"
    )
    assert "has been edited" in one_line(gambid(*run, "--window=5"))
    assert gambid(*run, "--overwrite").exit_code == 0
    assert_array_equal(load_cube(output).rain, load_cube(source).rain)
    assert sorted(os.listdir()) == [source, output]


@pytest.mark.parametrize("version", [2, 3])
def test_a_bare_array_in_a_folder_with_no_suffix(gambid, version):
    pixels = np.stack([speckled(), speckled(seed=1)])
    zarr.create_array("in/frames", data=pixels, chunks=(1, 40, 40), zarr_format=version)
    assert gambid("denoise", "in", "-o", "out/", *FLAGS).exit_code == 0
    assert_array_equal(zarr.open_array("out/in/frames.zarr")[:], denoise(pixels, **GIVEN))
    assert "up to date" in gambid("denoise", "in/frames/", "-o", "out/in/frames.zarr/", *FLAGS).stderr


@pytest.mark.parametrize(
    ("source", "output"), [("a.zarr", "a.zarr/"), ("a.zarr", "a.zarr/b.tif"), ("a.zarr/vv", "a.zarr"), ("a.zarr", "./")]
)
def test_no_output_replaces_or_enters_an_input_store(gambid, tmp_path, source, output):
    save_cube(cube(), "a.zarr")
    before = everything_in(tmp_path)
    assert "the input" in one_line(gambid("denoise", source, "-o", output, "--overwrite", *FLAGS))
    assert everything_in(tmp_path) == before


def test_a_folder_that_is_no_store_is_never_replaced(gambid):
    save_cube(cube(), "a.zarr")
    os.mkdir("b.zarr")
    Path("b.zarr/notes.txt").write_text("mine")
    assert one_line(gambid("denoise", "a.zarr", "-o", "b.zarr", "--overwrite", *FLAGS))
    assert os.listdir("b.zarr") == ["notes.txt"]


@pytest.mark.parametrize("file", ["vv/c/0/0/0", "vv/zarr.json", "zarr.json"])
def test_a_truncated_store_gets_one_line_and_no_output(gambid, file):
    save_cube(cube(), "a.zarr")
    os.truncate(f"a.zarr/{file}", 50)
    assert "a.zarr: is truncated or damaged" in one_line(gambid("denoise", "a.zarr", "-o", "b.zarr", *FLAGS))
    assert os.listdir() == ["a.zarr"]


@pytest.mark.parametrize("kind", ["netcdf 4", "classic"])
@pytest.mark.parametrize("lost", [40, 100_000])
def test_a_truncated_netcdf_gets_one_line_and_no_output(gambid, kind, lost):
    save_cube(cube(), "a.nc", **KINDS[kind][1])
    os.truncate("a.nc", os.path.getsize("a.nc") - lost)
    assert "a.nc: is truncated" in one_line(gambid("denoise", "a.nc", "-o", "b.nc", *FLAGS))
    assert os.listdir() == ["a.nc"]


@pytest.mark.parametrize("attrs", [{}, {"missing_value": np.float32([-1, -2])}])
def test_every_kind_of_gap_in_a_netcdf_stays_one(gambid, attrs):
    pixels = np.ma.masked_greater(speckled(), 0.25)
    pixels[3, 3] = -2 if attrs else pixels[3, 3]
    with netCDF4.Dataset("a.nc", "w") as file:
        dims = [file.createDimension(*pair).name for pair in zip("yx", pixels.shape, strict=True)]
        file.createVariable("vv", "f4", dims)[:] = pixels  # With no _FillValue, it has the library's own.
        file["vv"].setncatts(attrs)
    assert gambid("denoise", "a.nc", "-o", "b.nc", *FLAGS).exit_code == 0
    assert_array_equal(load_cube("b.nc").vv, denoise(np.ma.masked_less(pixels, 0), **GIVEN))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_box_and_the_other_commands(gambid, suffix):
    source = save_cube(cube().isel(time=0), f"a.{suffix}")
    box = ",".join(map(str, transform_bounds(32633, 4326, 500205, 3999405, 500795, 3999895)))
    assert gambid("denoise", source, "-o", f"box.{suffix}", "--bbox", box, *FLAGS).exit_code == 0
    assert_array_equal(load_cube(f"box.{suffix}").mask, cube().mask[0, 10:60, 20:80])
    assert gambid("denoise", source, "-o", "out/", *FLAGS).exit_code == 0
    rows = json.loads(gambid("evaluate", "out", "--noisy", source, "--format", "json").stdout)
    assert len(rows) == 2 and all(row["enl"] > 4 * row["enl_noisy"] for row in rows)
    assert gambid("synth", source, "-o", f"noisier.{suffix}").exit_code == 0
    assert load_cube(f"noisier.{suffix}").vh.std() > 1.5 * cube().vh.std()


def test_groups_and_types_of_its_own_come_through(gambid):
    slc = (np.sqrt(speckled()) * np.exp(1j * speckled(seed=1))).astype(np.complex64)
    with netCDF4.Dataset("a.nc", "w", auto_complex=True) as file:
        group = file.createGroup("burst/one")
        group.swath = "IW2"
        dims = [file.createDimension(*pair).name for pair in zip("yx", slc.shape, strict=True)]
        group.createVariable("VV", slc.dtype, dims)[:] = slc
        kind = group.createEnumType("u1", "classes", {"land": 0, "sea": 1})
        group.createVariable("cover", kind, dims)[:] = slc.real > 0
    assert gambid("denoise", "a.nc", "-o", "b.nc", *FLAGS).exit_code == 0
    with netCDF4.Dataset("b.nc") as file:
        group = file["burst/one"]
        assert group.swath == "IW2" and group["cover"].datatype.enum_dict == {"land": 0, "sea": 1}
        assert_array_equal(group["cover"][:], slc.real > 0)
        assert_array_equal(group["VV"][:], denoise(slc, **GIVEN))


@pytest.mark.parametrize(("suffix", "library", "module"), [("zarr", "zarr", "zarr_store"), ("nc", "netCDF4", "netcdf")])
def test_a_missing_extra_is_named(gambid, monkeypatch, suffix, library, module):
    source = save_cube(cube(), f"a.{suffix}")
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"gambid_cli.formats.cubes.{module}", raising=False)
    assert "pip install 'gambid[xarray]'" in one_line(gambid("denoise", source, "-o", f"b.{suffix}", *FLAGS))
    assert os.listdir() == [source]
