import json
import os
import shutil
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest
import rasterio

from gambid_cli.batch import denoising
from gambid_cli.batch.integrity import is_intact
from tests.batch_files import QUICK, everything_in, lines_of, scenes
from tests.raster_files import load, save, speckled


@pytest.fixture
def run(gambid, tmp_path, monkeypatch):
    """Denoise, and give the exit code with the file's line of the report."""
    monkeypatch.chdir(tmp_path)
    scenes(tmp_path, 1)

    def run(*flags, source="scene00.tif", output="out.tif"):
        result = gambid("denoise", source, "-o", output, *QUICK, "--report", "report.jsonl", *flags)
        return result.exit_code, lines_of(tmp_path / "report.jsonl")[-1]

    return run


def status(outcome):
    return outcome[0], outcome[1]["status"]


def test_what_is_unchanged_is_skipped_whatever_the_resources(run):
    assert status(run()) == (0, "done")
    before = os.stat("out.tif")
    assert status(run("--threads", 1, "--tile", 32, "--window", 7, source="./scene00.tif")) == (0, "skipped")
    assert (os.stat("out.tif").st_ino, os.stat("out.tif").st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    assert status(run("--overwrite")) == (0, "done")


@pytest.mark.parametrize(
    "flags",
    [
        *["--window 5", "--method kuan", "--looks 2", "--correlation 0.5", "--unit amplitude", "--out-unit db"],
        *["--nodata nan", "--dtype float64", "--cog", "--co compress=none", "--noise gaussian"],
    ],
)
def test_a_changed_setting_is_redone_once(run, flags):
    run()
    assert run(*flags.split())[1]["reason"] == "the settings have changed"
    assert status(run(*flags.split())) == (0, "skipped")


def test_a_changed_input_is_redone(run):
    run()
    save(Path("scene00.tif"), speckled(level=5))
    os.utime("scene00.tif", (0, 0))  # A download may carry an older time.
    assert run()[1]["reason"] == "the input has changed"
    assert load("out.tif").mean() == pytest.approx(5, rel=0.05)


def edit_a_pixel():
    with rasterio.open("out.tif", "r+") as output:
        output.write(np.ones((1, 1, 1), np.float32), window=((5, 6), (5, 6)))


def edit_a_tag():
    with rasterio.open("out.tif", "r+") as output:
        output.update_tags(CHECKED="yes")


SPOILERS = {
    "pixel": (edit_a_pixel, "edited"),
    "tag": (edit_a_tag, "edited"),
    "truncated": (lambda: os.truncate("out.tif", os.path.getsize("out.tif") - 100), "edited|not a result"),
    "raster": (lambda: save(Path("out.tif"), speckled()), "not a result"),
    "empty": (lambda: os.truncate("out.tif", 0), "not a result"),
}


@pytest.mark.parametrize("flags", [(), ("--window", 5)])
@pytest.mark.parametrize("spoiler", SPOILERS)
def test_an_edited_or_foreign_file_is_replaced_only_on_request(run, tmp_path, spoiler, flags):
    run("--co", "COMPRESS=NONE")
    spoil, causes = SPOILERS[spoiler]
    spoil()
    kept = (tmp_path / "out.tif").read_bytes()
    code, line = run("--co", "COMPRESS=NONE", *flags)
    assert code == 1 and "--overwrite" in line["error"]
    assert any(cause in line["error"] for cause in causes.split("|"))
    assert (tmp_path / "out.tif").read_bytes() == kept
    assert status(run("--overwrite")) == (0, "done")


def test_an_edit_that_keeps_the_time_still_protects_the_file(run):
    run("--co", "COMPRESS=NONE")
    before = os.stat("out.tif")
    edit_a_pixel()
    os.utime("out.tif", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "edited" in run("--window", 5)[1]["error"]


def test_a_copied_output_is_not_an_edited_one(run):
    run()
    shutil.copyfile("out.tif", "copy.tif")
    assert status(run(output="copy.tif")) == (0, "skipped")
    assert status(run("--window", 5, output="copy.tif")) == (0, "done")


def test_tuesday_does_not_replace_monday(run, tmp_path):
    for day in ("mon", "tue"):
        scenes(tmp_path / day, 1)
    run(source="mon/scene00.tif", output="clean/")
    code, line = run(source="tue/scene00.tif", output="clean/")
    assert code == 1 and "another scene00.tif, not of tue/scene00.tif" in line["error"]


@pytest.mark.parametrize("trial", [("--crop", "0,0,64,64"), ("--bands", "2")])
def test_a_trial_does_not_replace_the_whole_scene(run, trial):
    save(Path("scene00.tif"), np.stack([speckled(seed=1), speckled(seed=2)]))
    run()
    code, line = run(*trial)
    assert code == 1 and "the whole scene" in line["error"]
    assert load("out.tif").shape == (2, 96, 128)
    assert [status(run(*trial, output="trial.tif"))[1] for _ in range(2)] == ["done", "skipped"]


def test_a_file_that_appears_during_the_run_is_kept(run, tmp_path, monkeypatch):
    add_checksums = denoising.add_checksums
    monkeypatch.setattr(
        denoising, "add_checksums", lambda *args: ((tmp_path / "out.tif").write_text("mine"), add_checksums(*args))
    )
    assert status(run()) == (1, "failed")
    assert (tmp_path / "out.tif").read_text() == "mine"


@pytest.mark.parametrize("name", ["in.png", "pages.tif"])
def test_pngs_and_pages_keep_their_record_too(run, tmp_path, name):
    pixels = np.clip(speckled(looks=16, level=80), 0, 255).astype(np.uint8)
    iio.imwrite(name, pixels if name == "in.png" else np.stack([pixels, pixels[::-1]]))
    outcomes = [run(*flags, source=name, output="clean/") for flags in ((), (), ("--window", 5))]
    assert [status(outcome) for outcome in outcomes] == [(0, "done"), (0, "skipped"), (0, "done")]
    assert iio.imread(tmp_path / "clean" / name).shape == iio.imread(name).shape
    assert is_intact(tmp_path / "clean" / name)


@pytest.mark.parametrize("option", ["COMPRESS=NONE", "compress=lzw", "PREDICTOR=3", "TILED=NO", "DISCARD_LSB=8"])
def test_an_output_is_intact_however_it_is_stored(run, tmp_path, option):
    assert status(run("--co", option)) == (0, "done")
    assert is_intact(tmp_path / "out.tif")


def test_a_preview_is_made_when_missing_and_never_outlives_its_result(run, tmp_path):
    preview = tmp_path / "out.preview.png"
    run()
    assert run("--preview")[1]["reason"] == "the preview is missing"
    assert iio.imread(preview).shape[1] >= 3 * 128
    assert status(run("--preview")) == (0, "skipped")
    run("--window", 5)
    assert not preview.exists()
    preview.write_text("mine")
    assert status(run("--preview")) == (1, "failed")
    assert status(run()) == (0, "done")
    assert preview.read_text() == "mine"


def test_a_dry_run_prints_the_plan_and_writes_nothing(gambid, tmp_path):
    first, second = scenes(tmp_path / "in", 2)
    gambid("denoise", first, "-o", f"{tmp_path}/out/", *QUICK)
    before = everything_in(tmp_path)
    flags = "--dry-run", "--report", tmp_path / "report.jsonl"
    result = gambid("denoise", first, second, "-o", tmp_path / "out", *QUICK, *flags)
    skipped, due = result.stdout.splitlines()
    assert "would skip (up to date)" in skipped and "would write (new)" in due
    assert all("intensity" in line and "looks" in line for line in (skipped, due))
    assert gambid("denoise", first, "-o", f"{tmp_path}/new/", "--preview", *flags).exit_code == 0
    assert everything_in(tmp_path) == before


def test_a_dry_run_foresees_a_refusal(gambid, tmp_path):
    picture = save(tmp_path / "in.tif", np.random.default_rng(0).normal(500, 9, (96, 128)).astype(np.float32))
    result = gambid("denoise", picture, "-o", tmp_path / "out.tif", "--out-unit", "db", "--dry-run")
    assert result.exit_code == 1 and "pass --unit" in result.stderr


def test_the_printed_config_makes_the_output_again(run, gambid, tmp_path):
    flags = "--window 5 --looks 3 --correlation 0.1,0.2 --out-unit db --crop 8,16,64,80 --bands 1 --nodata -1e-3"
    run(*flags.split(), "--co", "COMPRESS=NONE", "--co", "TILED=NO")
    (tmp_path / "again.yaml").write_text(gambid("denoise", "--show-config", "out.tif").stdout)
    assert gambid("denoise", "scene00.tif", "-c", "again.yaml", "-o", "again.tif").exit_code == 0
    assert (tmp_path / "again.tif").read_bytes() == (tmp_path / "out.tif").read_bytes()
    assert gambid("denoise", "--show-config", "scene00.tif").exit_code == 1


def test_the_first_format_of_the_record_still_opens(gambid, tmp_path):
    source = {"format": 1, "path": "/a\nb.tif", "size": 1, "mtime_ns": 2, "crop": [0, 0, 8, 8], "bands": None}
    tags = {"GAMBID_SOURCE": json.dumps(source), "GAMBID_SETTINGS": '{"method": "lee", "window": 5}'}
    save(tmp_path / "old.tif", speckled(), tags)
    lines = gambid("denoise", "--show-config", tmp_path / "old.tif").stdout.splitlines()
    assert "another revision" in lines[1]
    assert lines[2:6] == ["version: 1", "denoise:", "  method: lee", "  crop:"]
    assert lines[-2:] == ["  lee:", "    window: 5"]
