"""What commit afbb27c stored still opens. It made the files in format1/ from simulated pixels, with these commands:

gambid denoise scene.tif -o clean.tif --method lee --window 5 --preview --report report.jsonl
gambid denoise picture.png -o smooth.png --method lee --window 5
gambid synth scene.tif -o noisy.tif --looks 2
gambid denoise --show-config clean.tif > config.yaml
"""

import os
import shutil
from pathlib import Path

import pytest
import yaml

from gambid_cli.formats.table import read_tags
from tests.batch_files import lines_of
from tests.conftest import ROOT

RESULTS = [("scene.tif", "clean.tif"), ("picture.png", "smooth.png")]


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/format1", tmp_path / "stored"))
    for source, _ in RESULTS:
        os.utime(source, (1_700_000_000, 1_700_000_000))  # Git does not keep the time.


@pytest.mark.parametrize(("source", "output"), RESULTS)
def test_a_result_is_redone_once_and_its_report_goes_on(gambid, source, output):
    for _ in range(2):
        gambid("denoise", source, "-o", output, "-c", "config.yaml", "--preview", "--report", "report.jsonl")
    old, redone, skipped = lines_of(Path("report.jsonl"))
    assert (redone["status"], redone["reason"], skipped["status"]) == ("done", "an earlier release made it", "skipped")
    assert old.keys() <= redone.keys() and old["bands"][0].keys() <= redone["bands"][0].keys()
    assert "/" not in read_tags(output)["GAMBID_SOURCE"]


@pytest.mark.parametrize(("source", "output"), RESULTS)
def test_an_edited_result_is_still_kept(gambid, source, output):
    edited = Path(output).read_bytes().replace(b"from the values", b"from my journal") + b" " * ("png" in output)
    Path(output).write_bytes(edited)
    assert "edited" in gambid("denoise", source, "-o", output, "-c", "config.yaml").stderr
    assert Path(output).read_bytes() == edited


def test_another_sources_result_is_still_kept(gambid):
    os.utime("scene.tif", (0, 0))
    assert "holds the result of another scene.tif" in gambid("denoise", "scene.tif", "-o", "clean.tif").stderr


@pytest.mark.parametrize("output", ["clean.tif", "smooth.png"])
def test_its_config_is_shown(gambid, output):
    shown = gambid("denoise", "--show-config", output).stdout
    assert yaml.safe_load(shown) == yaml.safe_load(Path("config.yaml").read_text())


def test_a_simulation_is_skipped_and_results_are_scored(gambid):
    assert "up to date" in gambid("synth", "scene.tif", "-o", "noisy.tif", "--looks", 2).stderr
    assert '"method": "lee"' in gambid("evaluate", "clean.tif", "--reference", "scene.tif", "--format", "json").stdout
