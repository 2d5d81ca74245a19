import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from pytest import approx

from benchmarks.thesis import real, settings, tables
from benchmarks.thesis.scores import METHODS, published
from tests.conftest import ROOT


@pytest.mark.parametrize(
    ("law", "additive", "expected"),
    [
        ("gamma", 0, {"looks": 4}),
        ("gaussian", 0, {"sigma": 50}),
        ("gamma-gaussian", 30, {"looks": 6.25, "sigma": 30}),
        ("gamma-gaussian", 60, {"looks": 80, "sigma": 60}),
    ],
)
def test_noise_settings_come_from_the_flat_area(law, additive, expected):
    assert settings.measured(law, mean=100, looks=4, additive_sigma=additive) == approx(expected)


def test_the_verdict_counts_a_loss_and_names_it():
    scores = published()
    for case, rows in scores.items():
        rows["gambid"] = {"psnr": max(row["psnr"] for row in rows.values()) + (-0.5 if case == "texture-N4" else 1)}
        for method, row in rows.items():
            row["ssim"] = row["ms_ssim"] = 0.9 if method == "gambid" else 0.8
    cells = [cell.strip() for cell in tables.verdict(scores).splitlines()[2].split("|")[1:-1]]
    assert cells == ["PSNR", "15 of 16", "+0.91", "-0.50", "texture-N4 (BM3D)"]


def test_real_images_get_distinct_plain_names_and_unusable_ones_are_left_out(gambid, tmp_path, capsys):
    folder = tmp_path / "my images"
    for name in ("a b.tif", "a$b.tif"):
        gambid("synth", "--scene", "structure", "--size", 128, "--looks", 4, "-o", folder / name)
    (folder / "broken.tif").write_text("not an image")
    real.main(str(folder), str(tmp_path))
    assert (tmp_path / "real.txt").read_text().split() == ["real-a_b", "real-a_b-2"]
    assert (tmp_path / "noisy" / "real-a_b-2.tif").resolve() == folder / "a$b.tif"
    assert "broken.tif" in capsys.readouterr().err


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
def test_make_runs_a_case_in_parallel_and_only_once(tmp_path):
    variables = {
        "OUT": tmp_path,
        "PYTHON": sys.executable,
        "GAMBID": f"{sys.executable} -m gambid_cli",
        "THESIS_SCENES": "structure",
        "THESIS_LEVELS": "N8",
    }
    make = ["make", "-f", "benchmarks/thesis/rules.mk", *(f"{name}={value}" for name, value in variables.items())]
    environment = {name: value for name, value in os.environ.items() if name not in ("MAKEFLAGS", "REAL", "ENV")}

    def run(*words):
        return subprocess.run([*make, *words], cwd=ROOT, env=environment, check=True, capture_output=True, text=True)

    assert "Table 4.7: structure, Type II noise" in run("-j2", "reproduce-thesis").stdout
    out = tmp_path / "thesis"
    made = {"tables.md", "plots.png", "figure-3.2.png", "figure-3.3.png", "structure-N8.html", "work"}
    assert {path.name for path in out.iterdir()} == made
    assert yaml.safe_load((out / "work/settings/lee/structure-N8.yaml").read_text())["sigma"] == 51

    rows = {Path(row["group"]).name: row for row in json.loads((out / "work/scores/structure-N8.json").read_text())}
    assert list(rows) == ["noisy", *METHODS]
    assert (rows["gambid"]["rank"], rows["lee"]["method"], rows["lee"]["peak"]) == (1, "combined-lee", 255)

    assert "gambid_cli" not in run("-n", "reproduce-thesis").stdout
    assert run("-n", "-W", "configs/thesis/srad.yaml", "reproduce-thesis").stdout.count(" denoise ") == 1
