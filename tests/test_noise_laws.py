"""`gambid denoise` under each law, with its parameters found blind."""

import json

import imageio.v3 as iio
import numpy as np
import pytest
import rasterio
import tifffile
from scipy import ndimage

from gambid_cli import denoise, synthesize
from gambid_cli.simulate.scenes import scene


def keywords(flags):
    words = flags.replace("--", "").split()
    return dict(zip(words[::2], map(float, words[1::2]), strict=True))


def read(path):
    with rasterio.open(path) as source:
        return source.read(1).astype(float)


@pytest.mark.parametrize(
    ("law", "parameters", "must_be_named"),
    [
        ("gamma", "--looks 3 --correlation 0.4", False),
        ("gaussian", "--sigma 25", False),
        ("poisson", "--gain 8", False),
        ("poisson-gaussian", "--gain 5 --sigma 15", False),
        ("gamma-gaussian", "--looks 8 --sigma 25", False),
        ("ultrasound", "--sigma 2.5 --correlation 0.3", False),
        ("rayleigh", "", True),
        ("rician", "--sigma 35", True),
    ],
)
def test_each_law_is_removed_without_bias(gambid, tmp_path, law, parameters, must_be_named):
    noisy, clean = tmp_path / "noisy.tif", scene("structure", 256)
    gambid("synth", "--scene", "structure", "--size", 256, "--noise", law, *parameters.split(), "-o", noisy)
    for flag in [law] if must_be_named else [law, "auto"]:
        assert gambid("denoise", noisy, "--noise", flag, "-o", tmp_path / f"{flag}.tif").exit_code == 0
        result = read(tmp_path / f"{flag}.tif")
        assert np.mean((result - clean) ** 2) < np.mean((read(noisy) - clean) ** 2) / 5
        flat = denoise(synthesize(np.full((256, 256), 70), noise=law, **keywords(parameters)), noise=flag)
        assert flat.mean() == pytest.approx(70, rel=0.012)


def test_air_around_a_body_goes_dark_with_no_flags():
    body = np.hypot(*np.indices((160, 160)) - 80) < 55
    noisy = synthesize(body * 200, noise="rician", sigma=20)
    air = ~ndimage.binary_dilation(body, iterations=6)
    assert noisy[air].mean() > 24
    assert denoise(noisy)[air].mean() < 6


def roughness(image):
    return np.mean(np.abs(ndimage.laplace(image)))


@pytest.mark.parametrize("flags", [(), ("--noise", "ultrasound")])
@pytest.mark.parametrize("name", ["us_breast_resized.png", "us_fetal_head_001.png"])
def test_real_ultrasound_is_smoothed_and_keeps_its_grey(gambid, real_data, tmp_path, name, flags):
    assert gambid("denoise", real_data / "medical" / name, "-o", tmp_path / name, *flags).exit_code == 0
    before, after = (
        np.atleast_3d(iio.imread(folder / name))[..., 0] * 1.0 for folder in (real_data / "medical", tmp_path)
    )
    assert roughness(after) < 0.8 * roughness(before)
    assert after.mean() == pytest.approx(before.mean(), rel=0.01)
    assert np.corrcoef(before.ravel(), after.ravel())[0, 1] > 0.98


@pytest.mark.parametrize(
    ("name", "law"), [("mri_b0_10pages.tif", "rician"), ("mri_dwi_lowsnr_14pages.tif", "gaussian")]
)
def test_real_mri_keeps_its_anatomy(gambid, real_data, tmp_path, name, law):
    gambid("denoise", real_data / "medical" / name, "-o", tmp_path / name, "--report", tmp_path / "report.jsonl")
    assert f'"{law}"' in json.dumps(json.loads((tmp_path / "report.jsonl").read_text()))
    before, after = (tifffile.imread(folder / name)[5].astype(float) for folder in (real_data / "medical", tmp_path))
    middle = len(before) // 2
    brain, air = np.s_[middle - 12 : middle + 12, middle - 12 : middle + 12], np.s_[12:22, 12:22]
    assert after[air].std() < 0.6 * before[air].std()
    assert after[brain].std() > 0.85 * before[brain].std()


def test_real_confocal_comes_close_to_its_truth(gambid, real_data, tmp_path):
    noisy, truth = (real_data / f"medical/confocal_bpae_g_{kind}.tif" for kind in ("noisy", "truth"))
    gambid("denoise", noisy, "-o", tmp_path / "out.tif")
    assert np.mean((read(tmp_path / "out.tif") - read(truth)) ** 2) < np.mean((read(noisy) - read(truth)) ** 2) / 2.8
