import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import RegularGridInterpolator

from gambid_cli.batch.inputs import find_inputs, identify, pair_outputs
from gambid_cli.core.window import Window
from gambid_cli.errors import InputError, UsageError
from gambid_cli.formats.table import read_tags
from tests.raster_files import COUNTS, LINES, MEASUREMENTS, PIXELS, TABLE, inspected, load, make_safe, rewrite


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("x")


def outputs(*names, output="out/", stdin=""):
    pairs = pair_outputs(find_inputs(names, output, io.StringIO(stdin, newline="")), output)
    return [str(target) for item, target in pairs if not item.left_out]


def test_outputs_keep_their_names_and_a_folder_becomes_a_subfolder():
    touch("a.TIFF", "b.png", "c.JPG", "d.img", "f/e.tif", "f/g/e.tif", "f/notes.txt", "f/._e.tif", "f/e.preview.png")
    touch("f/C11.bin", "f/C11.bin.hdr", "f/program.bin")
    expected = ["a.TIFF", "b.png", "c.png", "d.tif", "f/C11.tif", "f/e.tif", "f/g/e.tif"]
    assert outputs("a.TIFF", "b.png", "c.JPG", "d.img", "f/", "./b.png") == [f"out/{name}" for name in expected]


def test_a_variable_is_named_after_its_file_and_changes_with_it():
    touch("a.nc")
    assert outputs('NETCDF:"a.nc":vv', "HDF5:a.nc://grids/vh") == ["out/a_vv.tif", "out/a_vh.tif"]
    assert identify('NETCDF:"a.nc":vv')[1:] == identify("a.nc")[1:]


def test_the_output_folder_is_never_scanned():
    touch("data/a.tif", "data/a.tif.aux.xml", "data/out/old.tif")
    Path("data/loop").symlink_to("../data")
    assert outputs("data", output="data/out") == ["data/out/data/a.tif"]
    Path("data/loop").unlink()
    assert outputs("data/**/*.tif*", output="data/out") == ["data/out/a.tif"]


def test_a_glob_of_everything_takes_each_raster_once_and_no_output():
    touch("data/a.tif", "data/notes.txt", "data/b/c.tif", "data/out/old.tif")
    assert len(outputs("data/**", output="data/out")) == len(outputs("data/*", output="data/out")) == 2


def test_a_glob_may_match_nothing_but_a_name_is_kept_to_fail_alone():
    touch("odd[1].tif")
    assert outputs("new/*.tif", "gone.tif", "odd[1].tif") == ["out/gone.tif", "out/odd[1].tif"]


@pytest.mark.parametrize("text", ["a b.tif\nc.tif", "\ufeffa b.tif\r\n\r\nc.tif \r\n", "a b.tif\0c.tif\0"])
def test_a_list_on_stdin_as_users_make_it(text):
    touch("a b.tif", "c.tif")
    assert outputs("-", stdin=text) == ["out/a b.tif", "out/c.tif"]


@pytest.mark.parametrize(
    ("names", "output", "cause"),
    [
        (["mon/VV.tif", "tue/VV.tif"], "out/", "would both become"),
        (["mon/VV.tif", "mon/VV.img"], "out/", "would both become"),
        (["mon", "tue"], "out.tif", "need a folder"),
        (["mon"], "mon", "both an input and the output"),
        (["mon/VV.tif"], "mon", "overwrite the input"),
        (["mon/VV.tif"], "link.tif", "overwrite the input"),
    ],
)
def test_names_that_would_lose_a_file_are_a_usage_error(names, output, cause):
    touch("mon/VV.tif", "mon/VV.img", "tue/VV.tif")
    Path("link.tif").symlink_to("mon/VV.tif")
    with pytest.raises(UsageError, match=cause):
        outputs(*names, output=output)


def test_layers_that_come_with_backscatter_are_left_out():
    product = "S1A_IW_20200101T000000_DVP_RTC30_G_gpuned_FD6A"
    extras = [f"{product}_{suffix}.tif" for suffix in ("dem", "inc_map", "ls_map", "area", "rgb")] + ["x_mask.tif"]
    kept = [f"{product}_VV.tif", "bay_VV.tif", "bay_area.tif", "ice_mask.tif", "x_VH.tif"]
    touch(*extras, *kept)
    assert outputs("*.tif") == [f"out/{name}" for name in kept]


def test_an_archive_cannot_place_an_output_elsewhere():
    with zipfile.ZipFile("a.zip", "w") as archive:
        for name in ("../up.tif", "/root.tif", "top/x.tif", "top/y/x.tif", "__MACOSX/top/x.tif"):
            archive.writestr(name, "x")
    assert outputs("a.zip") == ["out/a/x.tif", "out/a/y/x.tif"]


def test_a_member_of_an_archive_is_identified_by_the_archive():
    archive = Path(make_safe(Path(), "zip"))
    member = f"S1A_IW_GRDH.SAFE/measurement/{MEASUREMENTS[0]}"
    status = archive.stat()
    for name in (f"/vsizip/{archive.name}/{member}", f"/vsizip/{{{archive}}}/{member}"):
        assert identify(name) == (f"/vsizip/{archive.resolve()}/{member}", status.st_size, status.st_mtime_ns)
        assert inspected(name)[0].unit == "amplitude"


@pytest.mark.parametrize("form", ["folder", "zip"])
def test_a_safe_gives_its_measurements_labelled_uncalibrated(form):
    safe = make_safe(Path(), form)
    assert outputs(safe) == [f"out/S1A_IW_GRDH/{name}" for name in MEASUREMENTS]
    path = find_inputs([safe])[0].path
    assert "uncalibrated" in inspected(path)[0].describe()
    assert read_tags(rewrite(path, Path("a.tif")))["GAMBID_CALIBRATION"] == "uncalibrated"


@pytest.mark.parametrize(
    ("form", "quantity", "factor"), [("zip", "sigma0", 1), ("folder", "gamma0", 0.9), ("zip", "beta0", 0.7)]
)
def test_calibration_divides_power_by_the_interpolated_table(form, quantity, factor):
    path = find_inputs([make_safe(Path(), form)])[0].path
    table = RegularGridInterpolator((LINES, PIXELS), factor * TABLE)(tuple(np.indices(COUNTS.shape)))
    read = {"calibrate": quantity, "keep_thermal_noise": True, "crop": Window(7, 9, 89, 119)}
    result = rewrite(path, Path("a.tif"), read=read, unit="db")
    assert_allclose(load(result), 10 * np.log10((COUNTS / table) ** 2)[7:, 9:], atol=1e-4)
    assert read_tags(result)["GAMBID_CALIBRATION"] == quantity


@pytest.mark.parametrize(
    ("text", "cause"), [(None, "whole SAFE"), ("<calibration>", "not a usable"), ("<a/>", "missing")]
)
def test_a_missing_or_broken_table_is_named(text, cause):
    path = find_inputs([make_safe(Path(), "folder")])[0].path
    for table in Path().rglob("calibration-*.xml"):
        table.write_text(text) if text else table.unlink()
    with pytest.raises(InputError, match=cause):
        inspected(path, calibrate="sigma0")
