"""NISAR's and OPERA's products, opened by the name of their file."""

import os
import subprocess
import sys

import h5py
import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal

from gambid_cli import denoise
from tests.batch_files import QUICK, everything_in, one_line
from tests.cube_files import FLAGS, GIVEN
from tests.raster_files import save, speckled

SHAPE = 96, 128
HH, HV = speckled(SHAPE), speckled(SHAPE, seed=1)
SLC = (np.sqrt(HH) * np.exp(100j * HV)).astype(np.complex64)
MASK = np.ones(SHAPE, np.uint8)
MASK[:10], MASK[:, :7], MASK[50:] = 0, 255, 2
GCOV = "NISAR_L2_PR_GCOV_001_005_A_219_4020_DHDH_A_20260101T000000_20260101T000030_P01101_F_N_J_001"


@pytest.fixture(autouse=True)
def in_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mapped(path, group, arrays, coordinates="{}Coordinates", pixel=20):
    with h5py.File(path, "a") as file:
        for name, values in arrays.items():
            file.create_dataset(f"{group}/{name}", data=values, chunks=(32, 32), compression="gzip")
            file[f"{group}/{name}"].attrs["grid_mapping"] = np.bytes_("projection")
        rows, cols = values.shape
        file[f"{group}/{coordinates.format('y')}"] = 4e6 - pixel * (np.arange(rows) + 0.5)
        file[f"{group}/{coordinates.format('x')}"] = 5e5 + pixel * (np.arange(cols) + 0.5)
        file[f"{group}/projection"] = 32611
        file[f"{group}/projection"].attrs["epsg_code"] = 32611
    return path


def gcov(path=f"{GCOV}.h5"):
    grids = "science/LSAR/GCOV/grids"
    mapped(path, f"{grids}/frequencyA", {"HHHH": HH, "HVHV": HV, "HHHV": SLC, "mask": MASK, "numberOfLooks": HH})
    return mapped(path, f"{grids}/frequencyB", {"HHHH": HV[:48, :64]}, pixel=40)


def result_of(gambid, path, *flags):
    run = gambid("denoise", path, "-o", "out.tif", "--overwrite", *FLAGS, *flags)
    assert run.exit_code == 0, run.stderr
    return rasterio.open("out.tif")


def masked(pixels):
    return np.where((MASK == 0) | (MASK == 255), np.nan, pixels)


def test_a_gcov_gives_its_powers_on_its_map_without_what_its_mask_hides(gambid):
    with result_of(gambid, gcov()) as output:
        assert output.descriptions == ("HHHH", "HVHV") and np.isnan(output.nodata)
        assert (output.crs.to_epsg(), output.transform[:6]) == (32611, (20, 0, 5e5, 0, -20, 4e6))
        assert_array_equal(output.read(), denoise([masked(HH), masked(HV)], **GIVEN))
        assert "without HHHV B/HHHH" in output.tags()["GAMBID_FOUND"]


def test_bands_chooses_a_polarisation_or_the_other_frequency(gambid):
    with result_of(gambid, path := gcov(), "--bands", "hv", "--crop", "16,16,64,64") as output:
        assert output.descriptions == ("HVHV",) and output.transform.c == 5e5 + 320
    with result_of(gambid, path, "--bands", "B/HH") as output:
        assert output.shape == (48, 64) and output.res == (40, 40)
    assert "different grids" in one_line(gambid("denoise", path, "-o", "x.tif", "--bands", "HH,B/HH"))
    assert "from HHHH, HVHV, B/HHHH" in one_line(gambid("denoise", path, "-o", "x.tif", "--bands", "VV"))


@pytest.mark.parametrize(
    ("group", "arrays", "coordinates"),
    [
        ("science/LSAR/GSLC/grids/frequencyA", {"HH": SLC, "mask": MASK}, "{}Coordinates"),
        ("data", {"VV": masked(SLC), "flattening_phase": HH}, "{}_coordinates"),
        ("data", {"VV": masked(SLC)}, "{}_coordinates"),
    ],
)
def test_a_geocoded_slc_gives_intensity(gambid, group, arrays, coordinates):
    with result_of(gambid, mapped("a.h5", group, arrays, coordinates)) as output:
        assert (output.count, output.crs.to_epsg(), output.transform.f) == (1, 32611, 4e6)
        assert_array_equal(output.read(1), denoise(masked(SLC), **GIVEN))


def test_an_rslc_has_control_points_and_loses_its_invalid_samples(gambid):
    with h5py.File("a.h5", "w") as file:
        swaths, table = (
            file.create_group(f"science/LSAR/RSLC/{name}") for name in ("swaths", "metadata/geolocationGrid")
        )
        swaths["frequencyA/HH"] = SLC
        swaths["frequencyA/validSamplesSubSwath1"], swaths["frequencyA/validSamplesSubSwath2"] = (
            [[5, 60]] * 96,
            [[70, 128]] * 96,
        )
        swaths["zeroDopplerTime"], swaths["frequencyA/slantRange"] = 50 + np.arange(96) / 8, 8e5 + 4.0 * np.arange(128)
        table["zeroDopplerTime"], table["slantRange"] = [50.0, 62.0], [8e5, 8e5 + 256, 8e5 + 512]
        table["heightAboveEllipsoid"] = heights = np.array([-500.0, 0, 500])
        table["coordinateX"] = np.broadcast_to([10, 10.1, 10.2], (3, 2, 3)) + heights[:, None, None] / 1e4
        table["coordinateY"] = np.broadcast_to([[45], [45.1]], (3, 2, 3))
        table["coordinateX"].attrs["units"] = "degree_east"
    valid = SLC.copy()
    valid[:, :5] = valid[:, 60:70] = np.nan
    with result_of(gambid, "a.h5") as output:
        assert_array_equal(output.read(1), denoise(valid, **GIVEN))
        (*_, last), crs = output.gcps
        assert crs.to_epsg() == 4326
        assert_allclose([last.row, last.col, last.x, last.y], [96.5, 128.5, 10.2, 45.1])


def test_a_table_that_leaves_no_sample_valid_is_not_believed(gambid):
    with h5py.File("a.h5", "w") as file:
        file["science/LSAR/SLC/swaths/frequencyA/HH"] = SLC
        file["science/LSAR/SLC/swaths/frequencyA/validSamplesSubSwath1"] = [[128, 128]] * 96
    with result_of(gambid, "a.h5") as output:
        assert_array_equal(output.read(1), denoise(SLC, **GIVEN))


def test_a_download_gives_the_product_without_its_browse_picture_and_statistics(gambid, tmp_path):
    save(tmp_path / "in" / f"{GCOV}.png", MASK, driver="PNG")
    gcov(f"in/{GCOV}.h5")
    h5py.File(f"in/{GCOV}_QA_STATS.h5", "w").close()
    assert gambid("denoise", "in", "-o", "out/", *FLAGS).exit_code == 0
    assert everything_in(tmp_path / "out/in") == [f"{GCOV}.tif"]
    assert "up to date" in gambid("denoise", f"in/{GCOV}.h5", "-o", "out/in/", *FLAGS).stderr


def test_a_truncated_or_unknown_product_gets_one_line_and_no_output(gambid):
    os.truncate(gcov("cut.h5"), 100_000)
    mapped("gunw.h5", "science/LSAR/GUNW/grids/frequencyA", {"unwrappedPhase": HH, "coherence": HV})
    with h5py.File(gcov("unplaced.h5"), "a") as file:
        del file["science/LSAR/GCOV/grids/frequencyA/projection"]
    for name, cause in {"cut.h5": "truncated", "gunw.h5": "none of its arrays", "unplaced.h5": "projection"}.items():
        assert cause in one_line(gambid("denoise", name, "-o", "out.tif", *FLAGS))
    assert sorted(os.listdir()) == ["cut.h5", "gunw.h5", "unplaced.h5"]


@pytest.mark.parametrize(
    ("pattern", "bands", "epsg"),
    [("OPERA*.h5", ("VV",), 32605), ("calib_RSLC*.h5", ("HH", "HV", "VH", "VV"), None), ("SanAnd*.h5", ("HH",), None)],
)
def test_real_products(gambid, real_data, pattern, bands, epsg):
    path = next((real_data / "products").glob(pattern))
    assert gambid("denoise", path, "-o", "out.tif", "--crop", "0,0,100,50", *QUICK).exit_code == 0
    with rasterio.open("out.tif") as output:
        assert output.descriptions == bands and (output.crs and output.crs.to_epsg()) == epsg
        assert output.transform[:6] == (5, 0, 157320, 0, -10, 2172300) if epsg else (output.read() > 0).all()


def test_hdf5_prints_nothing_of_its_own_about_a_truncated_file():
    """In a process of its own, since the first NetCDF file that is opened silences HDF5 too."""
    os.truncate(gcov("cut.h5"), 100_000)
    command = [sys.executable, "-m", "gambid_cli", "denoise", "cut.h5", "-o", "out.tif"]
    (line,) = subprocess.run(command, capture_output=True, text=True, check=False).stderr.splitlines()
    assert "truncated" in line


def test_a_truncated_zip_is_no_browse_picture(gambid, tmp_path):
    (tmp_path / "with_browse.zip").write_bytes(b"PK\3\4 and no more")
    result = gambid("denoise", "with_browse.zip", gcov("a.h5"), "-o", "out/", *FLAGS)
    assert result.exit_code == 1 and "with_browse.zip: is not a raster, or is truncated" in result.stderr
