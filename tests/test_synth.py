"""`gambid synth`, as a user runs it."""

import json
import shlex
import tracemalloc

import imageio.v3 as iio
import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal

from gambid_cli import synthesize
from gambid_cli.simulate import SCENES
from gambid_cli.simulate.scenes import scene
from tests.conftest import ROOT


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(path):
    with rasterio.open(path) as source:
        return source.read().squeeze()


def test_the_sar_scene_is_georeferenced_and_says_how_it_was_made(gambid):
    flags = "--scene sar --size 90,120 --looks 4.4 --correlation 0.6,0.3 --seed 7 -o noisy.tif --clean-out clean.tif"
    assert gambid("synth", *flags.split()).exit_code == 0
    with rasterio.open("noisy.tif") as noisy, rasterio.open("clean.tif") as clean:
        assert (noisy.crs.to_epsg(), noisy.res, noisy.dtypes) == (32631, (10, 10), ("float32",))
        assert (clean.crs, clean.transform) == (noisy.crs, noisy.transform)
        settings = json.loads(noisy.tags()["GAMBID_SYNTH"])
    expected = {"format": 1, "law": "gamma", "looks": 4.4, "correlation": [0.6, 0.3], "seed": 7, "unit": "intensity"}
    assert expected.items() <= settings.items()
    assert_array_equal(read("clean.tif"), scene("sar", (90, 120), seed=7))
    assert_array_equal(read("noisy.tif"), synthesize("sar", size=(90, 120), looks=4.4, correlation=(0.6, 0.3), seed=7))


@pytest.mark.parametrize(
    ("name", "noise"),
    list(
        zip(
            SCENES,
            ["--level N8", "--gain 2 --sigma 3", "--noise rician --sigma 9", "--looks 2 --correlation 0.4"],
            strict=True,
        )
    ),
)
def test_tiles_and_threads_change_no_pixel(gambid, name, noise):
    common = "synth", "--scene", name, "--size", "150,270", *noise.split()
    gambid(*common, "-o", "whole.tif", "--threads", 1)
    gambid(*common, "-o", "tiled.tif", "--threads", 3, "--tile", 80)
    assert_array_equal(read("tiled.tif"), read("whole.tif"))


def test_memory_does_not_grow_with_the_scene(gambid):
    def peak(size):
        tracemalloc.start()
        gambid(
            "synth",
            "--scene",
            "sar",
            "--size",
            size,
            "--tile",
            256,
            "--threads",
            1,
            "-o",
            f"{size}.tif",
            "--co",
            "COMPRESS=NONE",
        )
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(16)
    assert peak(2048) < 2048**2 * 4 / 2


def test_pictures_become_unclipped_tiffs_each_with_its_own_noise(gambid):
    for name in "a.png", "b.png":
        iio.imwrite(name, np.full((64, 64), 200, np.uint8))
    assert gambid("synth", "a.png", "b.png", "--looks", 2, "-o", "both/").exit_code == 0
    assert gambid("synth", "b.png", "--looks", 2, "-o", "alone.tif").exit_code == 0
    first, second = read("both/a.tif"), read("both/b.tif")
    assert first.max() > 500
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.06
    assert_array_equal(read("alone.tif"), second)


def test_a_file_keeps_its_grid_bands_nodata_and_unit(gambid):
    clean = np.full((2, 128, 128), -10, np.float32)
    clean[:, :9] = -99
    grid = {"crs": "EPSG:4326", "transform": rasterio.Affine(0.1, 0, 5, 0, -0.1, 50)}
    with rasterio.open("sigma0_db.tif", "w", "GTiff", 128, 128, 2, dtype="float32", nodata=-99, **grid) as sink:
        sink.write(clean)
        sink.descriptions = "VV", "VH"
    assert gambid("synth", "sigma0_db.tif", "--looks", 4, "-o", "noisy.tif").exit_code == 0
    with rasterio.open("noisy.tif") as noisy:
        assert (noisy.transform, noisy.descriptions, noisy.nodata) == (grid["transform"], ("VV", "VH"), -99)
        pixels = noisy.read()
    assert_array_equal(pixels == -99, clean == -99)
    power = 10 ** (pixels[:, 9:].reshape(2, -1) / 10)
    assert_allclose(np.cov(power), np.eye(2) * 0.1**2 / 4, atol=1.5e-4)


def test_amplitude_takes_grey_levels_as_amplitudes(gambid):
    gambid("synth", "--scene", "structure", "--unit", "amplitude", "-o", "noisy.tif", "--clean-out", "clean.tif")
    assert_array_equal(read("clean.tif"), scene("structure"))
    ratio = (read("noisy.tif") / read("clean.tif")) ** 2
    assert_allclose([ratio.mean(), ratio.var()], 1, rtol=0.02)


def test_an_existing_output_is_kept_unless_told(gambid):
    common = "synth", "--scene", "structure", "--size", 32, "-o", "out.tif"
    gambid(*common)
    before = read("out.tif")
    assert "up to date" in gambid(*common).stderr
    refused = gambid(*common, "--seed", 1)
    assert (refused.exit_code, "--overwrite" in refused.stderr) == (1, True)
    assert_array_equal(read("out.tif"), before)
    assert gambid(*common, "--seed", 1, "--overwrite", "--quiet").output == ""
    assert (read("out.tif") != before).all()


def test_a_bad_input_fails_alone_and_leaves_nothing(gambid, tmp_path):
    iio.imwrite("good.png", np.full((20, 20), 9, np.uint8))
    iio.imwrite("signed.tif", np.full((20, 20), -9, np.float32))
    result = gambid("synth", "signed.tif", "missing.tif", "good.png", "-o", "out/", "--quiet")
    assert result.exit_code == 1
    assert [line.split(":")[1].strip() for line in result.stderr.splitlines()] == ["signed.tif", "missing.tif"]
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["good.tif"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--scene sar --level N9", "N9"),
        ("--scene sar --looks -4", "above 0"),
        ("--scene sar --size 0", "size"),
        ("--scene sar --size 9999999", "200000"),
        ("--scene sar --dtype uint8", "clip"),
        ("--scene sar --clean-out clean.png", "clip"),
        ("--scene sar --clean-out ./out.tif", "both"),
        ("--scene sar a.png", "not both"),
        ("a.png --size 5", "--size"),
        ("", "--scene"),
    ],
)
def test_usage_errors_take_one_line_and_start_nothing(gambid, tmp_path, flags, words):
    result = gambid("synth", *flags.split(), "-o", "out.tif")
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert words in result.stderr
    assert not list(tmp_path.iterdir())


def test_the_sample_images_are_what_their_readme_makes(gambid, tmp_path):
    folder = ROOT / "sample_data"
    for line in (folder / "README.md").read_text().splitlines():
        if line.startswith("gambid "):
            assert gambid(*shlex.split(line)[1:]).exit_code == 0
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in folder.glob("*.tif")}
    for name in "sar_scene_clean.tif", "sar_scene.tif":
        assert np.isclose(read(name), read(folder / name), rtol=1e-4).mean() > 0.999
