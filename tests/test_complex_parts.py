"""Complex data kept as I and Q, or as amplitude and phase."""

import json
import shutil

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal

from tests.batch_files import QUICK, everything_in
from tests.raster_files import load, save, snap_geotiff, snap_product, speckled

PARTS = np.random.default_rng(0).normal(0, 50, (2, 96, 128)).round().astype(np.float32)
SLC = PARTS[0] + 1j * PARTS[1]


@pytest.fixture
def denoised(gambid, tmp_path):
    def run(path, *flags):
        result = gambid("denoise", path, "-o", tmp_path / "result.tif", "--overwrite", *QUICK, *flags)
        assert result.exit_code == 0, result.stderr
        return load(tmp_path / "result.tif")

    return run


@pytest.fixture
def expected(denoised, tmp_path):
    return denoised(save(tmp_path / "complex.tif", SLC))


@pytest.mark.parametrize("names", [("I", "Q"), ("q_VV", "i_VV"), ("HH_real", "HH_imag"), ("Real", "Imaginary")])
def test_named_parts_give_the_result_of_the_complex_image(denoised, expected, tmp_path, names):
    assert_array_equal(denoised(save(tmp_path / "a.tif", PARTS, descriptions=names)), expected)


def test_parts_are_known_by_their_values_and_by_a_nitf_header(denoised, expected, tmp_path):
    assert_array_equal(denoised(save(tmp_path / "imagery_HH.tif", PARTS.astype(np.int16))), expected)
    path = save(tmp_path / "a.ntf", abs(PARTS), driver="NITF", ISUBCAT="I,Q")
    assert_array_equal(denoised(path), expected)


def test_other_pairs_of_bands_stay_two(denoised, tmp_path):
    decibels = 10 * np.log10(speckled((2, 96, 128), level=1.1))
    waves = np.sin(np.arange(128) / [[[6]], [[4]]]) * 900 + PARTS
    for number, bands in enumerate([speckled((2, 96, 128)), decibels + [[[0]], [[-6]]], waves.astype(np.float32)]):  # noqa: RUF005
        assert len(denoised(save(tmp_path / f"{number}.tif", bands))) == 2
    assert len(denoised(save(tmp_path / "stokes.tif", speckled((4, 96, 128)), descriptions=list("IQUV")))) == 4


def test_each_polarisation_of_a_snap_export_becomes_an_intensity(denoised, expected, tmp_path):
    bands = {"i_VH": PARTS[0] / 2, "q_VH": PARTS[1] / 2, "i_VV": PARTS[0], "q_VV": PARTS[1]}
    path = snap_geotiff(tmp_path / "a.tif", bands)
    assert_allclose(denoised(path), [expected / 4, expected], rtol=1e-5)
    with rasterio.open(tmp_path / "result.tif") as result:
        assert result.descriptions == ("Intensity_VH", "Intensity_VV")
    for choice in ("i_VV", "q_VV", "Intensity_VV", "3,4"):
        assert_array_equal(denoised(path, "--bands", choice), expected)


def test_nodata_in_either_part_is_nodata(denoised, tmp_path):
    parts = PARTS.copy()
    parts[0, 5, 5] = parts[1, 9, 9] = -9999
    result = denoised(save(tmp_path / "a.tif", parts, descriptions=["I", "Q"], nodata=-9999))
    assert np.argwhere(result == -9999).tolist() == [[5, 5], [9, 9]] and result.max() < 1e5


@pytest.mark.parametrize("zipped", [False, True])
def test_a_snap_products_pair_of_files_has_one_output(gambid, expected, tmp_path, zipped):
    product = snap_product(tmp_path / "in" / "x.dim", {"i_VV": (PARTS[0], "real"), "q_VV": (PARTS[1], "imaginary")})
    product = (
        shutil.make_archive(tmp_path / "x.data", "zip", product.parent) if zipped else product.with_suffix(".data")
    )
    assert gambid("denoise", product, "-o", f"{tmp_path}/out/", *QUICK).exit_code == 0
    assert everything_in(tmp_path / "out") == ["x.data", "x.data/Intensity_VV.tif"]
    assert_array_equal(load(tmp_path / "out/x.data/Intensity_VV.tif"), expected)
    (row,) = json.loads(gambid("evaluate", tmp_path / "out", "--noisy", product, "--format", "json").stdout)
    assert abs(row["bias_db"]) < 0.1


def test_the_second_file_of_a_pair_is_an_input_too(gambid, tmp_path):
    real, imaginary = (save(tmp_path / f"{part}_VV.tif", pixels) for part, pixels in zip("iq", PARTS, strict=True))
    assert gambid("denoise", real, "-o", tmp_path / "out.tif", *QUICK).exit_code == 0
    save(imaginary, PARTS[1] * 2, compress="deflate")
    assert "the input has changed" in gambid("denoise", real, "-o", tmp_path / "out.tif", *QUICK).stderr
    assert gambid("denoise", real, "-o", imaginary, "--overwrite", *QUICK).exit_code != 0
    assert_array_equal(load(imaginary), PARTS[1] * 2)


def test_a_part_is_never_smoothed_by_itself(gambid, denoised, tmp_path):
    lone = save(tmp_path / "i_IW1_VV.tif", PARTS[0])
    assert "export the intensity" in gambid("denoise", lone, "-o", tmp_path / "out.tif").stderr
    for names in (["i_VV", "q_VV", "Intensity_VV"], ["I", "Q", "Intensity"]):
        result = denoised(save(tmp_path / "b.tif", np.array([*PARTS, abs(SLC) ** 2]), descriptions=names))
        assert_array_equal(result[:2], PARTS)
        assert result[2].std() < (abs(SLC) ** 2).std() / 2


def test_match_and_synth_take_the_pair_as_one_image(gambid, tmp_path):
    paths = save(tmp_path / "a.tif", PARTS, descriptions=["I", "Q"]), save(tmp_path / "complex.tif", SLC)
    ours, theirs = (gambid("match", path, "@20,50,16,16", "--format", "csv").stdout for path in paths)
    assert ours == theirs and "20,50" in ours
    assert gambid("synth", paths[0], "-o", tmp_path / "noisy.tif").exit_code == 0
    assert_allclose(load(tmp_path / "noisy.tif").mean(), 5000, rtol=0.1)


@pytest.mark.parametrize("form", ["named", "unnamed", "iceye"])
def test_phase_beside_amplitude_is_copied(denoised, tmp_path, form):
    bands = np.array([abs(SLC), np.angle(SLC)])
    if form == "iceye":
        bands = np.array([bands[0] * 10, (bands[1] + np.pi) * 5000]).astype(np.uint16)
    labels = {"descriptions": ["Amplitude", "Phase"]} if form == "named" else {}
    result = denoised(save(tmp_path / ("ICEYE_X7_SLC.tif" if form == "iceye" else "a.tif"), bands, **labels))
    assert_array_equal(result[1], bands[1])
    assert_allclose((result[0] ** 2).mean(), (bands[0].astype(float) ** 2).mean(), rtol=0.02)
    assert result[0].std() < bands[0].std() / 2
