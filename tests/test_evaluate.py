import csv
import io
import json
import re
import tracemalloc
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import pytest
import rasterio
import tifffile
from pytest import approx
from rasterio import Affine
from scipy.ndimage import uniform_filter

from gambid_cli import evaluate
from gambid_cli.metrics.names import SCORES
from gambid_cli.report.scores import COLUMNS
from gambid_cli.simulate.scenes import scene
from gambid_cli.simulate.simulation import speckle
from tests.conftest import ROOT

CLEAN = scene("structure", (200, 260)).round()
NOISY = CLEAN * speckle(CLEAN.shape, 4)
GOOD, POOR = uniform_filter(NOISY, 5), uniform_filter(NOISY, 2)


def save(name, *bands, names=(), tags=None, **profile):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    height, width = bands[0].shape
    with rasterio.open(name, "w", "GTiff", width, height, len(bands), dtype=bands[0].dtype, **profile) as file:
        file.write(np.stack(bands))
        file.update_tags(**tags or {})
        for band, description in enumerate(names, 1):
            file.set_band_description(band, description)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    imageio.imwrite("clean.png", CLEAN.astype(np.uint8))
    for name, pixels in (("noisy", NOISY), ("good", GOOD), ("poor", POOR)):
        save(f"{name}.tif", pixels)


@pytest.fixture
def rows(gambid):
    def run(*words):
        outcome = gambid("evaluate", *words, "--format", "json")
        assert (outcome.exit_code, outcome.stderr) == (0, "")
        return json.loads(outcome.stdout)

    return run


def scores(row):
    return {name: row[name] for name in SCORES if row[name] is not None and row[name] == row[name]}


def test_files_score_as_their_arrays_do_and_keep_their_order(rows):
    poor, good = rows("poor.tif", "good.tif", "--reference", "clean.png", "--noisy", "noisy.tif")
    assert list(good) == COLUMNS
    assert [(row["result"], row["rank"], row["peak"]) for row in (poor, good)] == [
        ("poor.tif", 2, 255),
        ("good.tif", 1, 255),
    ]
    assert scores(good) == approx(scores(evaluate(GOOD, CLEAN, noisy=NOISY, peak=255)))
    assert poor["regions"] == good["regions"]


@pytest.mark.parametrize("resources", [("--tile", 48, "--threads", 3), ("--tile", 100, "--threads", 1)])
def test_tiles_and_threads_change_nothing(rows, resources):
    save("holed.tif", np.where(np.random.default_rng(0).random(GOOD.shape) < 0.002, -9, GOOD)[:199], nodata=-9)
    save("truth.tif", CLEAN[:199])
    save("input.tif", NOISY[:199])
    words = "holed.tif", "--reference", "truth.tif", "--noisy", "input.tif"
    whole = scores(rows(*words)[0])
    assert "ms_ssim" in whole
    assert scores(rows(*words, *resources)[0]) == approx(whole, rel=1e-6)


def test_memory_follows_the_tile_and_not_the_scene(rows):
    save("large.tif", np.tile(NOISY, (12, 8)))
    words = "large.tif", "--reference", "large.tif", "--noisy", "large.tif", "--tile", 256, "--threads", 1
    rows("good.tif", "--reference", "clean.png", "--noisy", "noisy.tif")  # Imports and kernels load here.
    tracemalloc.start()
    try:
        rows(*words, "--regions", ROOT / "configs" / "regions.yaml")
        assert tracemalloc.get_traced_memory()[1] < 96 * NOISY.nbytes
    finally:
        tracemalloc.stop()


def test_the_table_states_peak_unit_window_and_regions_that_can_be_reused(gambid, rows):
    words = "good.tif", "--reference", "clean.png", "--noisy", "noisy.tif", "--unit", "intensity"
    text = gambid("evaluate", *words).stdout
    assert "on intensity, peak 255; SSIM window Gaussian 11x11, sigma 1.5" in text
    Path("regions.yaml").write_text(re.search(r"\{flat.*", text)[0])
    assert rows(*words, "--regions", "regions.yaml") == rows(*words)


def test_csv_has_the_same_columns_whatever_was_measured(gambid):
    assert gambid("evaluate", "good.tif", "--noisy", "noisy.tif", "-o", "out/scores.CSV").stdout == ""
    (row,) = csv.DictReader(io.StringIO(Path("out/scores.CSV").read_text()))
    assert list(row) == COLUMNS
    assert (row["psnr"], float(row["bias_db"])) == ("", approx(0, abs=0.01))


def test_folders_pair_by_name_and_summarise(rows):
    for name, flip in (("a", 1), ("b", -1)):
        save(f"clean/{name}.tif", CLEAN[::flip])
        save(f"near/{name}.tif", CLEAN[::flip] + (1 if name == "a" else 10))
        save(f"far/{name}.tif", CLEAN[::flip] + 100)
    words = "far", "near", "--reference", "clean", "--peak", 100
    assert [(row["psnr"], row["rank"]) for row in rows(*words)] == [(0, 2), (0, 2), (40, 1), (20, 1)]
    far, near = rows(*words, "--summary")
    assert (far["group"], far["rank"], near["count"], near["rank"]) == ("far", 2, 2, 1)
    assert (near["psnr"], near["psnr_std"]) == approx((30, 20 / 2**0.5))


def test_equal_names_are_told_apart_by_their_folders(rows):
    for folder, level in (("x", 1), ("y", 2)):
        save(f"clean/{folder}/a.tif", level * CLEAN)
        save(f"out/{folder}/a.tif", level * CLEAN)
    assert [row["mse"] for row in rows("out", "--reference", "clean")] == [0, 0]


def test_bands_pair_by_name_and_angles_are_left_out(rows):
    save("pair.tif", NOISY, 9 * NOISY, CLEAN, names=("VV", "VH", "angle"))
    save("swapped.tif", 9 * GOOD, GOOD, names=("VH", "VV"))
    found = rows("swapped.tif", "--noisy", "pair.tif")
    assert [(row["band"], round(row["bias_db"], 1)) for row in found] == [("VH", 0), ("VV", 0)]
    assert rows("good.tif", "--noisy", "pair.tif", "--bands", 2)[0]["bias_db"] == approx(-9.54, abs=0.01)


def test_each_page_gets_a_row_and_a_grey_picture_stored_as_rgb_gets_one(rows):
    tifffile.imwrite("pages.tif", np.stack([GOOD, POOR]), photometric="minisblack")
    assert [row["band"] for row in rows("pages.tif", "--reference", "pages.tif")] == ["1 of page 1", "1 of page 2"]
    imageio.imwrite("rgb.png", np.stack([CLEAN.astype(np.uint8)] * 3, axis=-1))
    assert [row["mse"] for row in rows("clean.png", "--reference", "rgb.png")] == [0]


def test_results_in_other_units_are_converted(gambid, rows):
    save("scene.tif", np.sqrt(NOISY))
    save("truth.tif", np.sqrt(CLEAN))
    for unit in ("amplitude", "db"):
        words = "--method", "boxcar", "--unit", "amplitude", "--out-unit", unit
        assert gambid("denoise", "scene.tif", *words, "-o", f"{unit[0]}.tif").exit_code == 0
    for others in (("--noisy", "scene.tif"), ("--unit", "amplitude"), ()):
        decibels, amplitude = rows("d.tif", "a.tif", "--reference", "truth.tif", *others)
        assert (decibels["unit"], decibels["domain"], decibels["method"]) == ("db", "amplitude", "boxcar")
        assert scores(decibels) == approx(scores(amplitude), rel=1e-3, abs=1e-4)


def test_a_unit_given_to_denoise_holds_for_its_untagged_input(gambid, rows):
    save("scene.tif", np.sqrt(NOISY))
    gambid("denoise", "scene.tif", "--method", "boxcar", "--unit", "intensity", "-o", "out.tif")
    (row,) = rows("out.tif", "--noisy", "scene.tif")
    assert (row["unit"], row["bias_db"]) == ("intensity", approx(0, abs=0.01))


def test_undeclared_fill_takes_no_part(rows):
    border = np.arange(260) < 60
    save("scene.tif", np.where(border, 0, NOISY))
    save("leaky.tif", np.where(border, 500, GOOD))
    (row,) = rows("leaky.tif", "--noisy", "scene.tif")
    assert (row["pixels"], row["bias_db"]) == (200 * 200, approx(0, abs=0.02))
    assert row["regions"]["flat"][1] >= 60


def test_without_a_reference_any_noise_is_ranked_and_put_in_words(gambid, rows):
    assert [row["rank"] for row in rows("noisy.tif", "good.tif", "--noisy", "noisy.tif")] == [2, 1]
    save("additive.tif", CLEAN + np.random.default_rng(0).normal(0, 10, CLEAN.shape))
    words = "additive.tif", "clean.png", "--noisy", "additive.tif"
    assert [row["rank"] for row in rows(*words)] == [2, 1]
    text = gambid("evaluate", *words).stdout
    assert "additive.tif leaves nearly all the noise, removes little structure, and keeps the level." in text
    assert "clean.png leaves little noise, removes little structure, and keeps the level." in text


def test_an_image_without_noise_ranks_nothing(gambid):
    save("blank.tif", np.ones_like(NOISY))
    assert "Not ranked" in gambid("evaluate", "poor.tif", "good.tif", "--noisy", "blank.tif").stdout


def test_the_noise_is_measured_in_the_unit_that_the_result_names(gambid, rows):
    save("scene.tif", NOISY)
    gambid("denoise", "scene.tif", "--method", "boxcar", "--unit", "amplitude", "-o", "out.tif")
    told, inherited = (rows("out.tif", "--noisy", "scene.tif", *unit)[0] for unit in (("--unit", "amplitude"), ()))
    assert inherited["ratio_error"] == approx(told["ratio_error"], rel=0.02)


def test_new_columns_come_after_those_of_the_first_release(rows):
    assert " ".join(COLUMNS[29:38]) == "unit domain peak ssim_window pixels regions reference noisy group"
    summary = rows("good.tif", "--noisy", "noisy.tif", "--summary")[0]
    assert list(summary)[54:58] == ["unit", "domain", "peak", "ssim_window"]


def test_the_table_shows_when_results_were_scored_on_different_pixels(gambid):
    save("half.tif", np.where(np.arange(260) < 130, GOOD, np.nan))
    lines = gambid("evaluate", "good.tif", "half.tif", "--reference", "clean.png").stdout.splitlines()
    assert [line.split()[-1] for line in lines[:3]] == ["pixels", "52000", "26000"]


def test_regions_alone_measure_the_result(rows):
    Path("regions.yaml").write_bytes(b"\xef\xbb\xbfflat: 010, 2, 20.0, 2e1\r\nedges: [50, 60]\r\n")
    (row,) = rows("good.tif", "--regions", "regions.yaml")
    flat = GOOD[10:30, 2:22]
    assert (row["enl"], row["cnr"]) == approx((flat.mean() ** 2 / flat.var(), GOOD[48:53, 58:63].std() / flat.std()))


def test_a_bad_result_fails_alone(gambid):
    save("short.tif", GOOD[:-1])
    Path("broken.tif").write_bytes(Path("good.tif").read_bytes()[:5000])
    outcome = gambid("evaluate", "short.tif", "broken.tif", "gone.tif", "good.tif", "--reference", "clean.png")
    assert outcome.exit_code == 1
    assert [line.split(":")[1] for line in outcome.stderr.splitlines()] == [" short.tif", " broken.tif", " gone.tif"]
    assert "199x260 against 200x260" in outcome.stderr
    assert outcome.stdout.splitlines()[1].startswith("good.tif")


@pytest.mark.parametrize(
    ("crs", "origin", "step", "words"),
    [("EPSG:32634", 0, 10, "CRS"), ("EPSG:32633", 10, 10, "origin"), ("EPSG:32633", 0, 20, "pixel size")],
)
def test_another_grid_is_refused(gambid, rows, crs, origin, step, words):
    save("here.tif", NOISY, crs="EPSG:32633", transform=Affine(10, 0, 0, 0, -10, 0))
    save("there.tif", GOOD, crs=crs, transform=Affine(step, 0, origin, 0, -step, 0))
    outcome = gambid("evaluate", "there.tif", "--noisy", "here.tif")
    assert (outcome.exit_code, outcome.stdout) == (1, "")
    assert f"there.tif: its grid differs from that of here.tif in {words}" in outcome.stderr
    assert len(rows("good.tif", "--noisy", "here.tif")) == 1


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        (
            "flat: [190, 0, 20, 20]",
            1,
            "noisy.tif: the region flat: [190, 0, 20, 20] lies outside the image of 200 rows",
        ),
        ("targets: [[5, 260]]", 1, "lies outside the image"),
        ("flat: [1, 2, 3]", 2, "regions.yaml: flat must be [ROW, COL, HEIGHT, WIDTH]"),
        ("flat: {row: 1}", 2, "flat must be"),
        ("edges: [[1, 2], null]", 2, "edges must be"),
        ("edges: [[1, 1e999]]", 2, "edges must be"),
        ("edges: [" + "[1, 2], " * 1001 + "]", 2, "the limit is 1000"),
        ("edge: [[1, 2]]", 2, "nearest valid one is 'edges'"),
        ("version: 2\nedges: []", 2, "reads version 1"),
        ("", 2, "names no region"),
    ],
    ids=range(10),
)
def test_bad_regions_get_one_line(gambid, text, code, words):
    Path("regions.yaml").write_text(text)
    outcome = gambid("evaluate", "good.tif", "poor.tif", "--noisy", "noisy.tif", "--regions", "regions.yaml", "-o", "x")
    assert (outcome.exit_code, len(outcome.stderr.splitlines())) == (code, 1)
    assert words in outcome.stderr
    assert not Path("x").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((), "nothing to compare"),
        (("--noisy", "noisy.tif", "--peak", 255), "need --reference"),
        (("--reference", "clean.png", "--peak", 0), "above 0"),
        (("--reference", "clean.png", "-o", "./good.tif"), "is an input"),
        (("--reference", "clean.png", "-o", "poor.tif"), "named like an input"),
        (("--reference", "clean.png", "-o", "."), "is a folder"),
    ],
)
def test_usage_errors(gambid, words, message):
    outcome = gambid("evaluate", "good.tif", *words)
    assert outcome.exit_code == 2
    assert message in outcome.stderr


@pytest.mark.parametrize(("name", "is_grey"), [("texture", True), ("sar", False)])
def test_built_in_grey_scenes_have_a_peak_of_255(gambid, rows, name, is_grey):
    gambid("synth", "--scene", name, "--size", 64, "-o", "made.tif", "--clean-out", "truth.tif")
    with rasterio.open("truth.tif") as truth:
        expected = 255 if is_grey else truth.read().max()
    assert rows("made.tif", "--reference", "truth.tif")[0]["peak"] == expected


def test_flags_come_from_a_config(rows):
    Path("run.yaml").write_text("evaluate:\n  reference: clean.png\n  peak: 1e3\n")
    assert rows("good.tif", "-c", "run.yaml")[0]["peak"] == 1000


@pytest.mark.parametrize("name", ["s1_1look_amp_lely", "tsx_1look_amp_saintgervais", "envisat_slc_cf32"])
def test_the_flat_region_of_a_real_single_look_scene_has_one_look(rows, real_data, name):
    path = real_data / "sar" / f"{name}.tif"
    assert rows(path, "--noisy", path)[0]["enl"] == approx(1, abs=0.15)
