"""Stacks as they come: mixed bursts and tracks, ragged extents, dates as bands, and a folder that grows."""

import json
import shutil
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
import tifffile
import yaml
from affine import Affine
from numpy.testing import assert_array_equal

import gambid_cli
from gambid_cli.batch.stacks import sorted_stacks
from gambid_cli.formats.options import ReadOptions
from gambid_cli.formats.radar.passes import time_in
from tests.batch_files import everything_in
from tests.cube_files import cube, load_cube, save_cube
from tests.raster_files import MEASUREMENTS, UTM, load, make_safe, save
from tests.test_stacks import CLEAN, error_db, noisy_dates, statuses

UNIT = "--unit", "intensity"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def at(row, col):
    return UTM | {"transform": Affine(10, 0, 500000 + 10 * col, 0, -10, 4000000 - 10 * row)}


def opera(burst, day, polarisation):
    name = f"OPERA_L2_RTC-S1_T137-{burst}-IW2_202401{day + 1:02}T015900Z_20250830T12000{9 - day}Z_S1A_30_v1.0"
    return Path("in", f"{name}_{polarisation}.tif")


def stacked(dates, **keywords):
    return gambid_cli.denoise(dates, stack=True, unit="intensity", **keywords)


@pytest.mark.parametrize("joint", [False, True])
def test_two_bursts_of_two_polarisations_go_through_one_command(gambid, joint):
    bursts = {292320: noisy_dates(6), 292321: noisy_dates(6, CLEAN.T)}
    bursts = {burst: dates.reshape(3, 2, 96, 96) / np.float32([[[5]], [[1]]]) for burst, dates in bursts.items()}
    places = [(day, channel, name) for day in range(3) for channel, name in enumerate(["VH", "VV"])]
    for number, (burst, dates) in enumerate(bursts.items()):
        for day, channel, name in places:
            save(opera(burst, day, name), dates[day, channel], **at(20 * number, 0))
    result = gambid("denoise", "in", "--stack", *["--joint"] * joint, "-o", "out/", "--report", "-")
    assert statuses(result) == ["done"] * 12
    for burst, dates in bursts.items():
        expected = stacked(dates, joint=joint)
        for day, channel, name in places:
            assert_array_equal(load("out" / opera(burst, day, name)), expected[day, channel])


def test_real_bursts_are_sorted_out_of_one_folder(gambid, real_data):
    Path("in").mkdir()
    for path in real_data.glob("sar/stack_opera_*_v?/*_202111*.tif"):
        shutil.copy(path, "in")
    result = gambid("denoise", "in", "--stack", "--joint", "-o", "out/", "--report", "-")
    assert [json.loads(line)["bands"][0]["notes"] for line in result.stdout.splitlines()] == [
        ["joint", "with 1 other"]
    ] * 8


def test_tracks_frames_and_places_are_told_apart_and_put_in_order():
    def hyp3(platform, time, row):
        name = f"S1{platform}_IW_2021{time}_DVP_RTC30_G_gpuned_1A2B_VV.tif"
        return str(save(Path(name), CLEAN, **at(row, 0)))

    stacks = [
        [hyp3("A", "1119T015900", 0), hyp3("B", "1125T015818", 9), hyp3("A", "1201T015901", 2)],
        [hyp3("A", "1119T015925", 80), hyp3("B", "1125T015843", 85)],  # The next frame.
        [hyp3("B", "1120T015005", 0), hyp3("A", "1126T015047", 0)],  # The next track.
        [hyp3("A", "1107T235950", 0), hyp3("A", "1120T000002", 0)],
    ]
    unnamed = [[str(save(Path(f"{day}{row}.tif"), CLEAN, **at(row, 0))) for day in "ab"] for row in (0, 500)]
    folders = [[str(save(Path(way, f"{day}.tif"), CLEAN, **UTM)) for day in "ab"] for way in ("asc", "descending")]
    for expected in stacks, unnamed, folders:
        found = sorted_stacks(sorted(path for stack in expected for path in stack), ReadOptions(), False, None)
        assert {company.files for company in found.values()} == set(map(tuple, expected))


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("s1a-iw-grd-vv-20150203t043109-20150203t043134", datetime(2015, 2, 3, 4, 31, 9)),
        ("vv_2024-01-31", datetime(2024, 1, 31)),
        ("Sigma0_VV_slv2_31Jan2024", datetime(2024, 1, 31)),
        ("tile_20241399", None),
        ("120240131", None),
    ],
)
def test_dates_are_read_from_names(name, time):
    assert time_in(name) == time


@pytest.mark.parametrize("flags", [(), ("--past", 3), ("--tile", 32)])
def test_extents_may_differ_by_whole_pixels(gambid, flags):
    extents = [np.s_[:80, 5:], np.s_[13:, :90], np.s_[:, 40:], np.s_[7:91, 3:88]]
    for day, (date, extent) in enumerate(zip(noisy_dates(4), extents, strict=True)):
        save(Path(f"in/{day}.tif"), date[extent], **at(*(part.start or 0 for part in extent)))
    assert gambid("denoise", "in", "--stack", *UNIT, *flags, "-o", "out/", "--preview").exit_code == 0
    for day, extent in enumerate(extents):
        result = load(f"out/in/{day}.tif")
        assert result.shape == CLEAN[extent].shape and np.isfinite(result).all()
    alone = gambid_cli.denoise(load("in/3.tif"), unit="intensity")
    assert error_db(result, CLEAN[extent]) < error_db(alone, CLEAN[extent]) - 1


@pytest.mark.parametrize("past", [None, 2])
def test_bands_and_a_time_axis_are_dates(gambid, past):
    dates, flags = noisy_dates(8).reshape(4, 2, 96, 96), ("--stack", *UNIT, *(("--past", past) if past else ()))
    expected, order = stacked(dates, past=past), [2, 0, 1, 3]
    names = [f"Sigma0_{name}_0{day + 1}Jan2024" for day in order for name in ("VV", "VH")]
    save(Path("plain.tif"), dates[:, 0])
    save(Path("named.tif"), np.array([*dates[order].reshape(8, 96, 96), CLEAN], "f4"), descriptions=[*names, "angle"])
    tifffile.imwrite("pages.tif", dates, imagej=True, metadata={"axes": "TCYX"})
    for name in ("plain.tif", "named.tif", "pages.tif"):
        assert gambid("denoise", name, *flags, "-o", "out/").exit_code == 0
    assert_array_equal(load("out/plain.tif"), expected[:, 0])
    assert_array_equal(load("out/named.tif"), [*expected[order].reshape(8, 96, 96), np.float32(CLEAN)])
    assert_array_equal(tifffile.imread("out/pages.tif"), expected)


def test_joint_pairs_separate_files_and_redoes_both_when_one_changes(gambid):
    pair = noisy_dates(2)
    for name, pixels in zip(("x_VH.tif", "x_VV.tif"), pair, strict=True):
        save(Path(name), pixels, **UTM)
    command = "denoise", "x_VV.tif", "x_VH.tif", "--joint", *UNIT, "-o", "out/", "--report", "-"
    assert statuses(gambid(*command)) == ["done"] * 2
    expected = gambid_cli.denoise(pair, joint=True, unit="intensity")
    assert_array_equal([load("out/x_VH.tif"), load("out/x_VV.tif")], expected)
    assert statuses(gambid(*command)) == ["skipped"] * 2
    save(Path("x_VH.tif"), pair[0] * 2, **UTM)
    assert statuses(gambid(*command)) == ["done"] * 2


def test_joint_pairs_the_measurements_of_a_safe(gambid):
    result = gambid("denoise", make_safe(Path(), "zip"), "--joint", "--calibrate", "sigma0", "-o", "out/")
    assert result.stderr.count(", joint,") == 2 and everything_in(Path("out/S1A_IW_GRDH")) == MEASUREMENTS


@pytest.mark.parametrize("method", ["gambid", "quegan"])
def test_a_date_depends_on_its_past_alone(method):
    dates = np.concatenate([noisy_dates(4), 30 * noisy_dates(2, CLEAN.T, looks=1)])
    whole = stacked(dates, past=2, method=method)
    for day in range(6):
        assert_array_equal(stacked(dates[max(day - 2, 0) : day + 1], past=2, method=method)[-1], whole[day])
    assert error_db(whole[2]) < error_db(whole[0]) - 0.5


def test_a_seventh_date_costs_one_output_and_old_inputs_may_go(gambid):
    dates = noisy_dates(7)
    paths = [opera(292320, day, "VV") for day in range(7)]

    def night(*new):
        for day in new:
            save(paths[day], dates[day], **UTM)
        return statuses(gambid("denoise", "in", "--stack", "--past", 4, "-o", "out/", "--report", "-"))

    assert night(0) == ["done"]
    assert night(1, 2, 3, 4, 5) == ["skipped"] + ["done"] * 5
    assert night(6) == ["skipped"] * 6 + ["done"]
    assert_array_equal([load("out" / path) for path in paths], stacked(dates, past=4))
    assert yaml.safe_load(gambid("denoise", "--show-config", "out" / paths[6]).stdout)["denoise"]["past"] == 4
    dates[1] *= 2
    assert night(1) == ["skipped"] + ["done"] * 5 + ["skipped"]
    for path in paths[:3]:
        path.unlink()
    assert night() == ["skipped"] * 4


def test_the_first_date_of_a_growing_stack_keeps_its_bands_apart(gambid):
    dates = noisy_dates(4).reshape(2, 2, 96, 96)
    for day, date in enumerate(dates):
        save(Path(f"in/{day}.tif"), date, **UTM)
        gambid("denoise", "in", "--stack", "--past", 4, *UNIT, "-o", "out/")
    assert_array_equal([load(f"out/in/{day}.tif") for day in range(2)], stacked(dates, past=4))


@pytest.mark.parametrize("past", [0, 25, 1.5])
def test_past_has_limits(past):
    with pytest.raises(gambid_cli.UsageError, match="from 1 to 24"):
        stacked(noisy_dates(2), past=past)


def test_a_cubes_time_axis_is_its_dates_within_a_box(gambid):
    data = cube(4)
    flags = "--stack", "--past", 2, "--method", "quegan", *UNIT, "--bbox", "15.002,36.14,15.009,36.2"
    result = gambid("denoise", save_cube(data, "in.zarr"), *flags, "-o", "out.zarr")
    assert result.exit_code == 0, result.stderr
    found = load_cube("out.zarr").vh
    assert found.shape[2] < 80
    assert_array_equal(found, stacked(data.vh.sel(x=found.x, y=found.y).values, past=2, method="quegan"))
