"""What comes with backscatter and is not brightness: phase, coherence, grids and browse pictures."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.batch_files import QUICK, everything_in
from tests.raster_files import inspected, load, save, snap_geotiff, snap_product, speckled

PHASE = np.random.default_rng(0).uniform(-np.pi, np.pi, (96, 128)).astype(np.float32)
COHERENCE = np.random.default_rng(0).beta(5, 3, (96, 128)).astype(np.float32)
GREYS = speckled(level=50).clip(0, 255).astype(np.uint8)
HYP3 = "S1A_IW_20200101T000000_DVP_RTC30_G_gpuned_FD6A"
INSAR = "S1AA_20200101T000000_20200113T000000_VVP012_INT80_G_ueF_0A1B"
OPERA = "OPERA_L2_RTC-S1_T069-147174-IW3_20240101T000000Z_20240102T000000Z_S1A_30_v1.0"


def test_only_the_backscatter_of_a_snap_product_is_filtered(gambid, tmp_path):
    bands = {
        "Sigma0_VV": (speckled(), "intensity"),
        "Phase_ifg_VV_02Sep2019": (PHASE, "phase"),
        "coh_IW2_VV_02Sep2019": (COHERENCE, "coherence"),
        "renamed": (PHASE, "abs_phase"),
        "displacement_VV": (PHASE / 100, "meters"),
    }
    product = snap_product(tmp_path / "x.dim", bands)
    save(tmp_path / "x.data/tie_point_grids/incident_angle.img", speckled((10, 21)), driver="ENVI")
    assert gambid("denoise", product.with_suffix(".data"), "-o", f"{tmp_path}/out/", *QUICK).exit_code == 0
    assert everything_in(tmp_path / "out") == ["x.data", "x.data/Sigma0_VV.tif"]
    for name in ("renamed", "displacement_VV", "tie_point_grids/incident_angle"):
        assert inspected(tmp_path / f"x.data/{name}.img")[0].copied


def test_snaps_header_gives_the_unit_unless_the_name_says_db(tmp_path):
    bands = {"band_1": (speckled(), "amplitude"), "Intensity_db": (10 * np.log10(speckled(level=1e4)), "intensity")}
    snap_product(tmp_path / "x.dim", bands)
    assert [inspected(tmp_path / f"x.data/{name}.img")[0].unit for name in bands] == ["amplitude", "db"]


@pytest.mark.parametrize("command", ["denoise", "synth"])
def test_bands_of_phase_and_coherence_are_copied(gambid, tmp_path, command):
    bands = {"Sigma0_VV": speckled(), "Phase_VV": PHASE, "coh_VV_01Jan2020": COHERENCE, "incident_angle": PHASE + 30}
    pixels = np.array(list(bands.values()))
    for path in (snap_geotiff(tmp_path / "a.tif", bands), save(tmp_path / "b.tif", pixels, descriptions=list(bands))):
        gambid(command, path, "-o", f"{tmp_path}/out/", *(QUICK if command == "denoise" else ()))
        result = load(tmp_path / "out" / path.name)
        assert_array_equal(result[1:], pixels[1:])
        assert (result[0] != pixels[0]).any()


def test_a_file_named_for_phase_or_coherence_is_copied_if_its_values_agree(gambid, tmp_path):
    files = {"a_phase": PHASE, "a_coh": COHERENCE, "a_unw_phase": PHASE * 9, "b_phase": GREYS, "b_gfp": GREYS}
    for name, pixels in files.items():
        save(tmp_path / "in" / f"{name}.tif", pixels)
    gambid("denoise", tmp_path / "in", "-o", f"{tmp_path}/out/", *QUICK)
    copied = [np.array_equal(load(tmp_path / f"out/in/{name}.tif"), pixels) for name, pixels in files.items()]
    assert copied == [True, True, True, False, False]


def test_the_same_words_in_other_fields_do_not_stop_the_filter(tmp_path):
    paths = [
        save(tmp_path / "heart.tif", speckled(), descriptions=["Phase 1"]),
        save(tmp_path / "cells_phase.tif", speckled() - 0.02),
        save(tmp_path / "optical_coherence_tomography.tif", speckled()),
    ]
    assert not any(inspected(path)[0].copied for path in paths)


@pytest.mark.parametrize(
    ("data", "extras"),
    [
        (f"{HYP3}_VV.tif", [f"{HYP3}.png", f"{HYP3}_rgb.png"]),
        (f"{INSAR}_amp.tif", [f"{INSAR}_{end}" for end in ("corr.tif", "lv_phi.tif", "color_phase.png")]),
        (f"{OPERA}_VV.tif", [f"{OPERA}_BROWSE.png", f"{OPERA}_BROWSE_low-res.png"]),
        ("IMG-HH-ALOS2015976960-140909-FBDR1.5GUA.tif", ["BRS-HH-ALOS2015976960-140909-FBDR1.5GUA.jpg"]),
        ("imagery_HH.tif", ["BrowseImage.tif", "quick-look.png"]),
    ],
)
def test_browse_pictures_and_extra_layers_are_left_out(gambid, tmp_path, data, extras):
    save(tmp_path / "in" / data, speckled())
    for name in extras:
        save(tmp_path / "in" / name, GREYS, driver={"png": "PNG", "jpg": "JPEG", "tif": "GTiff"}[name[-3:]])
    assert gambid("denoise", tmp_path / "in", "-o", f"{tmp_path}/out/", *QUICK).exit_code == 0
    assert everything_in(tmp_path / "out/in") == [data]
    assert gambid("match", tmp_path / "in", "@20,50,16,16").exit_code == 0


def test_a_real_alos_product_is_not_mistaken_for_its_browse_pictures(gambid, tmp_path, real_data):
    result = gambid("denoise", real_data / "products/alos2_with_browse.zip", "-o", f"{tmp_path}/out/", *QUICK)
    assert result.exit_code == 1 and "CEOS" in result.stderr and not list(tmp_path.rglob("*.png"))
