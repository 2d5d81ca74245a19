"""Real products' habits that could give a wrong result without a word."""

import json
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gambid_cli.simulate.scenes import scene
from tests.batch_files import QUICK
from tests.raster_files import COUNTS, MEASUREMENTS, inspected, load, make_safe, save, speckled

PARTS = np.random.default_rng(0).normal(0, 50, (2, 96, 128)).astype(np.float32)


@pytest.mark.parametrize("name", ["power_plant", "plant_power"])
def test_a_mere_word_in_a_name_does_not_beat_clear_values(tmp_path, name):
    assert inspected(save(tmp_path / f"{name}.tif", np.hypot(*PARTS)))[0].unit == "amplitude"


def test_a_type_that_cannot_hold_the_result_is_reported(gambid, tmp_path):
    path = save(tmp_path / "a.tif", speckled())
    result = gambid("denoise", path, "-o", tmp_path / "out.tif", "--dtype", "uint16", "--report", "-", *QUICK)
    assert json.loads(result.stdout)["bands"][0]["clipped"] == 96 * 128
    assert "--dtype clipped 12288 pixels" in result.stderr


def test_damage_in_an_uncompressed_zip_is_noticed(gambid, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(save(tmp_path / "a.tif", COUNTS), "a.tif")
    assert gambid("denoise", tmp_path / "a.zip", "-o", f"{tmp_path}/whole/", *QUICK).exit_code == 0
    with open(tmp_path / "a.zip", "r+b") as file:
        file.seek(5000)
        file.write(bytes(5000))
    assert "checksum" in gambid("denoise", tmp_path / "a.zip", "-o", f"{tmp_path}/out/", *QUICK).stderr


def test_one_polarisation_is_calibrated_to_power_and_scored_against_its_product(gambid, tmp_path):
    product, flags = make_safe(tmp_path, "zip"), ("--calibrate", "sigma0", "--bands", "VV")
    assert gambid("denoise", product, *flags, "-o", f"{tmp_path}/out/").exit_code == 0
    (output,) = (tmp_path / "out").rglob("*.tiff")
    assert output.name == MEASUREMENTS[1]
    assert_allclose(load(output).mean(), 4e4 / 550**2, rtol=0.2)
    (row,) = json.loads(gambid("evaluate", output, "--noisy", product, "--format", "json").stdout)
    assert abs(row["bias_db"]) < 0.01


def test_a_clean_image_can_be_searched(gambid, tmp_path):
    path = save(tmp_path / "clean.tif", scene("structure", 128))
    hits = json.loads(gambid("match", path, "@20,50,32,32", "--top", 1, "--format", "json").stdout)
    assert [(hit["row"], hit["col"]) for hit in hits] == [(20, 50)]


def test_a_summary_gathers_each_methods_seeds(gambid, tmp_path):
    clean = save(tmp_path / "clean" / "a.tif", speckled())
    for method in ("lee", "ours"):
        for seed in (1, 2):
            save(tmp_path / method / f"seed{seed}" / "a.tif", speckled(seed=seed))
    flags = "--reference", clean.parent, "--summary", "--format", "json"
    rows = json.loads(gambid("evaluate", tmp_path / "lee", tmp_path / "ours", *flags).stdout)
    assert len(rows) == 2 and rows[0]["psnr_std"] > 0


def test_a_saved_config_serves_another_method(gambid, tmp_path):
    path = save(tmp_path / "a.tif", speckled())
    gambid("denoise", path, "-o", tmp_path / "first.tif")
    (tmp_path / "saved.yaml").write_text(gambid("denoise", "--show-config", tmp_path / "first.tif").stdout)
    assert gambid("denoise", path, "-c", tmp_path / "saved.yaml", *QUICK, "-o", tmp_path / "lee.tif").exit_code == 0
