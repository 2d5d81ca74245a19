"""`--joint`, `--stack`, `--only` and `--volume`, through the command and the array function."""

import json
from itertools import product

import numpy as np
import pytest
import tifffile
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import uniform_filter

import gambid_cli
from gambid_cli.formats.table import open_image
from gambid_cli.pipeline.groups import nearest
from gambid_cli.simulate.scenes import scene
from gambid_cli.simulate.simulation import speckle
from tests.batch_files import everything_in, lines_of
from tests.raster_files import UTM, load, save

CLEAN = scene("dead-leaves", 96) ** 2 / 1e5


def noisy_dates(count, clean=CLEAN, looks=4):
    return np.float32([clean * speckle(clean.shape, looks, 0.3, seed) for seed in range(count)])


def save_dates(folder, dates):
    return [save(folder / f"date{number:02}.tif", date, **UTM) for number, date in enumerate(dates)]


def error_db(result, clean=CLEAN):
    return 10 * np.log10(np.mean((np.sqrt(result) - np.sqrt(clean)) ** 2))


def statuses(result):
    return [json.loads(line)["status"] for line in result.stdout.splitlines()]


def test_ten_dates_beat_one_by_3_db_and_quegan_by_1():
    dates = noisy_dates(10)
    ours, quegan = (gambid_cli.denoise(dates, stack=True, method=method)[4] for method in ("gambid", "quegan"))
    assert error_db(ours) < error_db(gambid_cli.denoise(dates[4])) - 3
    assert error_db(ours) < error_db(quegan) - 1


def test_quegan_follows_its_formula_over_the_valid_dates():
    dates = noisy_dates(4)
    dates[1, 20:40, 30:50] = np.nan
    valid = ~np.isnan(dates)
    with np.errstate(invalid="ignore", divide="ignore"):
        means = uniform_filter(np.where(valid, dates, 0.0), (1, 5, 5)) / uniform_filter(valid * 1.0, (1, 5, 5))
        expected = np.where(valid, means * np.nanmean(dates / means, axis=0), np.nan)
    assert_allclose(gambid_cli.denoise(dates, stack=True, method="quegan", window=5, tile=32), expected, rtol=1e-4)


def test_files_equal_arrays_and_only_equals_the_whole_run(gambid, tmp_path):
    dates = noisy_dates(36, CLEAN[:48, :64])  # More than are filtered at once.
    dates[3, :, :20] = dates[5] = np.nan
    paths = save_dates(tmp_path, dates)
    assert gambid("denoise", *paths, "--stack", "-o", f"{tmp_path}/out/", "--threads", 2).exit_code == 0
    whole = np.array([load(tmp_path / "out" / path.name) for path in paths])
    assert_array_equal(np.isnan(whole), np.isnan(dates))
    assert_array_equal(whole, gambid_cli.denoise(dates, stack=True, unit="intensity", threads=1))
    for date in (3, 33):
        result = gambid("denoise", *paths, "--stack", "--only", paths[date], "-o", tmp_path / "one" / f"{date}.tif")
        assert result.exit_code == 0, result.stderr
        assert_array_equal(load(tmp_path / "one" / f"{date}.tif"), whole[date])
    assert everything_in(tmp_path / "one") == ["3.tif", "33.tif"]


def test_a_new_or_changed_date_makes_every_output_stale(gambid, tmp_path):
    dates = noisy_dates(4)
    paths = save_dates(tmp_path, dates)

    def run(paths):
        return statuses(gambid("denoise", *paths, "--stack", "-o", f"{tmp_path}/out/", "--report", "-"))

    assert run(paths[:3]) == ["done"] * 3
    assert run(paths[:3]) == ["skipped"] * 3
    assert run(paths) == ["done"] * 4
    (tmp_path / "out" / paths[1].name).unlink()
    assert run(paths) == ["skipped", "done", "skipped", "skipped"]
    save(paths[0], dates[0] * 2, **UTM)
    assert run(paths) == ["done"] * 4


ODD_DATES = {
    "CRS": lambda path, date: save(path, date, **UTM | {"crs": "EPSG:32632"}),
    "origin": lambda path, date: save(path, date, **UTM | {"transform": Affine(10, 0, 500015, 0, -10, 4000000)}),
    "pixel size": lambda path, date: save(path, date, **UTM | {"transform": Affine(20, 0, 500000, 0, -20, 4000000)}),
    "size": lambda path, date: save(path, date[1:], crs=UTM["crs"]),
    "number of bands": lambda path, date: save(path, np.array([date, date]), **UTM),
    "its unit is db": lambda path, date: save(path, 10 * np.log10(date), **UTM),
    "unit is amplitude": lambda path, date: save(path, np.sqrt(date), units=["amplitude"], **UTM),
    "amplitude (from the values)": lambda path, date: save(path, np.sqrt(date), **UTM),
    "truncated": lambda path, date: path.write_bytes(path.read_bytes()[:20000]),
}


@pytest.mark.parametrize(("cause", "odd"), list(product(ODD_DATES, (0, 2))))
def test_an_odd_date_is_named_and_nothing_is_written(gambid, tmp_path, cause, odd):
    dates = noisy_dates(3)
    paths = save_dates(tmp_path, dates)
    ODD_DATES[cause](paths[odd], dates[odd])
    result = gambid("denoise", *paths, "--stack", "-o", f"{tmp_path}/out/", "-q", "--report", tmp_path / "r.jsonl")
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 1 and f"{paths[odd]}:" in line and cause in line
    assert everything_in(tmp_path / "out") == []
    assert [line["status"] for line in lines_of(tmp_path / "r.jsonl")] == ["failed"] * 3


def test_swapped_polarisations_are_refused(gambid, tmp_path):
    orders = ("VV", "VH"), ("VH", "VV"), ("VV", "VH")
    paths = [save(tmp_path / f"{n}.tif", noisy_dates(2), descriptions=names) for n, names in enumerate(orders)]
    assert (
        "1.tif: differs from other dates in its order of bands"
        in gambid("denoise", *paths, "--stack", "-o", f"{tmp_path}/out/").stderr
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--only date00.tif -o one.tif", "add --stack"),
        ("--stack --only other.tif -o one.tif", "not one of the 2 dates"),
        ("--stack --only date00.tif -o date01.tif", "would overwrite the input"),
        ("--stack -o one.tif", "choose a date with --only"),
        ("--stack --volume -o out/", "keep one"),
        ("--stack --method lee -o out/", "use --method gambid or learned or quegan"),
        ("--joint --method quegan --stack -o out/", "--joint would do nothing"),
        ("--method quegan -o out/", "add --stack"),
    ],
)
def test_flags_that_do_not_fit_are_usage_errors(gambid, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    result = gambid("denoise", *save_dates(tmp_path, noisy_dates(2)), *flags.split())
    assert result.exit_code == 2 and message in result.stderr
    assert everything_in(tmp_path) == ["date00.tif", "date01.tif"]


def test_a_joint_stack_beats_a_plain_one_and_passes_the_angle_through(gambid, tmp_path):
    angle = np.broadcast_to(np.linspace(30, 45, 96, dtype="float32"), CLEAN.shape)
    dates = [np.array([vv, vh / 5, angle]) for vv, vh in noisy_dates(6).reshape(3, 2, 96, 96)]
    paths = [save(tmp_path / f"{n}.tif", date, descriptions=("VV", "VH", "angle")) for n, date in enumerate(dates)]
    for flag in ("joint", "no-joint"):
        gambid("denoise", *paths, "--stack", f"--{flag}", "--unit", "intensity", "-o", f"{tmp_path}/{flag}/")
    joint, plain = (load(tmp_path / flag / "1.tif") for flag in ("joint", "no-joint"))
    assert error_db(joint[1] * 5) < error_db(plain[1] * 5) - 0.3
    assert_array_equal(joint[2], angle)


def test_a_colour_png_is_joint_unless_told_otherwise(gambid, tmp_path):
    colours = scene("dead-leaves", 96) * np.array([0.8, 0.7, 0.6])[:, None, None] + 20
    noisy = np.uint8(np.clip(colours + np.random.default_rng(0).normal(0, 12, colours.shape), 0, 255))
    path, errors = save(tmp_path / "colour.png", noisy, driver="PNG"), {}
    for name, flags in {"default": (), "joint": ("--joint",), "apart": ("--no-joint",)}.items():
        gambid("denoise", path, "-o", tmp_path / f"{name}.png", *flags)
        errors[name] = 10 * np.log10(np.mean((load(tmp_path / f"{name}.png") - colours) ** 2))
    assert errors["default"] == errors["joint"] < errors["apart"] - 0.5
    assert gambid("denoise", path, "-o", tmp_path / "lee.png", "--method", "lee").exit_code == 0


def test_many_bands_are_joint_in_parts():
    bands = noisy_dates(20, CLEAN[:48, :48])
    parts = [gambid_cli.denoise(part, joint=True, unit="intensity") for part in (bands[:10], bands[10:])]
    assert_array_equal(gambid_cli.denoise(bands, joint=True, unit="intensity"), np.concatenate(parts))


@pytest.mark.parametrize(
    ("shape", "options", "first", "count"),
    [
        ((5,), {"metadata": None}, [[0], [1], [2], [3], [4]], 1),
        ((5,), {"imagej": True}, [[0], [1], [2], [3], [4]], 1),
        ((2, 3, 2), {"imagej": True, "metadata": {"axes": "TZCYX"}}, [[0, 1], [2, 3], [4, 5]], 2),
        ((2, 3), {"ome": True, "metadata": {"axes": "CZYX"}}, [[0, 3], [1, 4], [2, 5]], 1),
        ((3, 2), {"ome": True, "metadata": {"axes": "ZTYX"}}, [[0], [2], [4]], 2),
        ((3, 2), {"ome": True, "metadata": {"axes": "TCYX"}}, [[0, 1], [2, 3], [4, 5]], 1),
        ((2,), {"ome": True, "metadata": {"axes": "CYX"}}, [[0, 1]], 1),
    ],
)
def test_pages_line_up_by_their_recorded_axes(tmp_path, shape, options, first, count):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((*shape, 16, 24), "uint16"), photometric="minisblack", **options)
    with open_image(tmp_path / "a.tif") as source:
        pages = [[layer.page for layer in channels] for channels in source.volumes[0]]
        assert (pages, len(source.volumes)) == (first, count)


def test_a_volume_keeps_its_axes_and_each_channel_borrows_from_its_own_slices(gambid, tmp_path):
    cleans = np.array([[CLEAN, CLEAN.T]] * 20)
    noisy = noisy_dates(40, np.ones_like(CLEAN)).reshape(cleans.shape) * np.float32(cleans)
    facts = {"axes": "ZCYX", "PhysicalSizeZ": 2.5}
    tifffile.imwrite(tmp_path / "in.ome.tif", noisy, metadata=facts)
    for flag in ("volume", "no-volume"):
        gambid("denoise", tmp_path / "in.ome.tif", f"--{flag}", "--unit", "intensity", "-o", tmp_path / f"{flag}.tif")
    with tifffile.TiffFile(tmp_path / "volume.tif") as tiff:
        assert tiff.series[0].axes == "ZCYX" and 'PhysicalSizeZ="2.5"' in tiff.ome_metadata
        volume = tiff.asarray()
    assert error_db(volume, cleans) < error_db(tifffile.imread(tmp_path / "no-volume.tif"), cleans) - 1
    assert_array_equal(volume, gambid_cli.denoise(noisy, volume=True, unit="intensity"))


@given(st.integers(1, 40), st.integers(1, 24), st.data())
def test_neighbours_are_the_nearest_dates(count, neighbours, data):
    date = data.draw(st.integers(0, count - 1))
    by_distance = sorted(range(count), key=lambda other: abs(other - date))
    assert nearest(date, count, neighbours) == sorted(by_distance[1 : neighbours + 1])


@pytest.mark.parametrize("folder", ["stack_opera_california", "stack_s1_1look_lely", "stack_s1_1look_limagne"])
def test_real_stacks_predict_unseen_dates_better_than_one_date_does(real_data, folder):
    dates = np.array([load(path) for path in sorted((real_data / "sar" / folder).glob("*.tif"))])
    dates = dates**2 if "1look" in folder else dates
    given, unseen = dates[::2], np.log(dates[1::2].mean(axis=0))
    together, alone = (gambid_cli.denoise(given, stack=stack, unit="intensity") for stack in (True, False))
    assert np.nanvar(np.log(together) - unseen) < np.nanvar(np.log(alone) - unseen)


@pytest.mark.parametrize("odd", [np.sqrt, lambda date: np.uint16(500 * np.sqrt(date))], ids=["float", "counts"])
def test_a_real_date_in_amplitude_is_refused(gambid, tmp_path, real_data, odd):
    dates = [load(path) for path in sorted((real_data / "sar/stack_opera_california").glob("*.tif"))]
    for at in range(0, 21, 4):
        paths = save_dates(tmp_path, [odd(date) if date is dates[at] else date for date in dates])
        assert f"{paths[at]}: other dates" in gambid("denoise", *paths, "--stack", "-o", f"{tmp_path}/out/").stderr


def test_slices_of_air_do_not_outvote_the_body(tmp_path):
    clean = np.zeros((12, 96, 96))
    clean[4:8, 20:76, 20:76] = 150
    noisy = gambid_cli.synthesize(clean, noise="rician", sigma=10)
    assert (gambid_cli.denoise(noisy, volume=True) - clean)[4:8, 24:72, 24:72].std() < 3


def test_the_pages_of_a_real_scan_share_one_law_and_keep_their_means(gambid, tmp_path, real_data):
    scan = real_data / "medical/mri_dwi_lowsnr_14pages.tif"
    pages = json.loads(gambid("denoise", scan, "-o", tmp_path / "out.tif", "--report", "-").stdout)["bands"]
    assert {(page["unit"], page["noise"]["law"]) for page in pages} == {("unknown", "gaussian")}
    assert_allclose(tifffile.imread(tmp_path / "out.tif").mean((1, 2)), tifffile.imread(scan).mean((1, 2)), rtol=1e-3)


@pytest.mark.parametrize("shape", [(96, 96), (10, 96, 96)], ids=["in every date", "differing"])
def test_scattered_nodata_costs_a_stack_little(shape):
    dates = noisy_dates(10)
    holes = np.broadcast_to(np.random.default_rng(0).random(shape) < 0.01, dates.shape)
    whole, holed = (gambid_cli.denoise(each, stack=True)[4] for each in (dates, np.where(holes, np.nan, dates)))
    assert error_db(holed[~holes[4]], CLEAN[~holes[4]]) < error_db(whole) + 1


@pytest.mark.parametrize("missing", [np.s_[:, 40:], np.s_[:]], ids=["half", "all"])
@pytest.mark.parametrize("stack", [False, True])
def test_a_missing_channel_does_not_harm_the_other(stack, missing):
    dates = noisy_dates(12).reshape(6, 2, 96, 96)[: 6 if stack else 1]
    dates[0, 1][missing] = np.nan
    options = {"stack": stack, "unit": "intensity"}
    joint, apart = (gambid_cli.denoise(dates, joint=joint, **options)[0, 0] for joint in (True, False))
    assert error_db(joint[:, 48:], CLEAN[:, 48:]) < error_db(apart[:, 48:], CLEAN[:, 48:]) + 0.05
    assert_allclose(gambid_cli.denoise(dates, joint=True, tile=32, **options)[0, 0], joint, rtol=1e-4)


@pytest.mark.parametrize("joint", [False, True])
def test_files_named_for_polarisations_are_channels(gambid, tmp_path, joint):
    dates = noisy_dates(6).reshape(3, 2, 96, 96) / np.float32([5, 1])[:, None, None]
    paths = [
        save(tmp_path / f"{day}_{name}.tif", dates[day, n]) for day in range(3) for n, name in enumerate(["VH", "VV"])
    ]
    flags = "--stack", "--unit", "intensity", *["--joint"] * joint
    gambid("denoise", *paths, *flags, "--only", paths[3], "-o", tmp_path / "out.tif")
    expected = gambid_cli.denoise(dates, stack=True, joint=joint, unit="intensity")
    assert_array_equal(load(tmp_path / "out.tif"), expected[1, 1])
    result = gambid("denoise", *paths[1:], *flags, "-o", f"{tmp_path}/all/")
    assert result.exit_code == joint and ("0_VV.tif: --joint finds no file" in result.stderr) == joint


@pytest.mark.parametrize("inputs", ["dates", "dates/*.tif"])
def test_a_date_that_a_folder_or_glob_gives_is_never_overwritten(gambid, tmp_path, inputs):
    paths = save_dates(tmp_path / "dates", noisy_dates(3))
    result = gambid("denoise", tmp_path / inputs, "--stack", "--only", paths[0], "-o", paths[1], "--overwrite")
    assert result.exit_code == 2 and "would overwrite the input" in result.stderr
