"""The ways in which other programs fail on real files, each run through `gambid denoise` with no tuning."""

import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_array_equal
from rasterio.control import GroundControlPoint

from gambid_cli.batch.inputs import find_inputs
from gambid_cli.formats.table import open_image, read_tags
from tests.raster_files import UTM, inspected, load, make_safe, save, speckled

SHAPE = (192, 192)


@pytest.fixture
def denoise(gambid, tmp_path):
    def run(path, *flags, name="out.tif"):
        result = gambid("denoise", path, "-o", tmp_path / name, "--threads", 1, *flags)
        assert result.exit_code == 0, result.output
        return tmp_path / name

    return run


def shift_db(after, before):
    return 10 * np.log10(np.mean(after, dtype=float) / np.mean(before, dtype=float))


def is_smoothed(after, before):
    return np.std(after) < np.std(before) / 2


def test_every_band_is_filtered_and_keeps_its_name(denoise, tmp_path):
    bands = np.stack([speckled(SHAPE), speckled(SHAPE, level=0.01, seed=1)])
    with rasterio.open(denoise(save(tmp_path / "a.tif", bands, descriptions=["VV", "VH"], **UTM))) as result:
        assert result.descriptions == ("VV", "VH")
        assert all(map(is_smoothed, result.read(), bands, strict=True))


@pytest.mark.parametrize("nodata", [0, None])
def test_a_border_and_a_burst_gap_keep_their_mask_and_darken_nothing(denoise, tmp_path, nodata):
    pixels = speckled((384, 192))
    pixels[:, :30] = pixels[200:203] = 0
    result = load(denoise(save(tmp_path / "a.tif", pixels, nodata=nodata)), masked=True)
    assert_array_equal(result.mask, pixels == 0)
    assert result[:, 30:33].mean() == pytest.approx(0.1, rel=0.03)
    assert result[197:206].mean() == pytest.approx(0.1, rel=0.03)


def test_one_nan_stays_one_nan(denoise, tmp_path):
    pixels = speckled(SHAPE)
    pixels[70, 80] = np.nan
    assert np.argwhere(~np.isfinite(load(denoise(save(tmp_path / "a.tif", pixels))))).tolist() == [[70, 80]]


@pytest.mark.parametrize("looks", [1, 4])
def test_untagged_db_is_filtered_as_power(denoise, tmp_path, looks):
    power = speckled(SHAPE, looks)
    result = 10 ** (load(denoise(save(tmp_path / "a.tif", 10 * np.log10(power)))) / 10)
    assert abs(shift_db(result, power)) < 0.1 and is_smoothed(result, power)


@pytest.mark.parametrize("dtype", ["float32", "uint16"])
@pytest.mark.parametrize("looks", [1, 4])
def test_untagged_amplitude_keeps_its_power(denoise, tmp_path, looks, dtype):
    amplitude = np.sqrt(speckled(SHAPE, looks, level=1e6)).astype(dtype)
    result = load(denoise(save(tmp_path / "a.tif", amplitude)))
    assert abs(shift_db(result**2, amplitude.astype(float) ** 2)) < 0.1 and is_smoothed(result, amplitude)


def test_tiny_values_keep_their_full_precision(denoise, tmp_path):
    large = load(denoise(save(tmp_path / "a.tif", speckled(SHAPE))))
    small = load(denoise(save(tmp_path / "b.tif", speckled(SHAPE) * np.float32(2**-30)), name="small.tif"))
    assert_array_equal(small * 2**30, large)


def test_zeros_in_water_are_data_and_fill_is_not(denoise, tmp_path):
    pixels = speckled(SHAPE, looks=1)
    pixels[pixels < 0.001] = 0
    pixels[:20] = 0
    result = load(denoise(save(tmp_path / "a.tif", pixels)), masked=True)
    assert result.mask[:20].all() and (result.data[24:] > 0).all()


def test_power_below_zero_gives_finite_db(denoise, tmp_path):
    pixels = speckled(SHAPE) + np.random.default_rng(1).normal(0, 0.002, SHAPE).astype(np.float32)
    pixels[:, :60] = np.random.default_rng(2).normal(-0.0005, 0.002, (192, 60))
    result = load(denoise(save(tmp_path / "a.tif", pixels), "--unit", "intensity", "--out-unit", "db"))
    assert np.isfinite(result).all() and np.median(result[:, :60]) < -30


def test_control_points_and_tags_are_copied_untouched(denoise, tmp_path):
    points = [
        GroundControlPoint(row, col, col**1.1 / 99, 50 - row / 99, 3.0) for row in (0, 191) for col in (0, 90, 191)
    ]
    tags = {"TIFFTAG_IMAGEDESCRIPTION": "Sentinel-1A IW GRD HR L1"}
    path = save(
        tmp_path / "a.tif", np.sqrt(speckled(SHAPE, level=1e4)).astype(np.uint16), tags, gcps=points, crs="EPSG:4326"
    )
    with rasterio.open(path) as source, rasterio.open(denoise(path)) as result:
        assert [point.asdict() for point in result.gcps[0]] == [point.asdict() for point in source.gcps[0]]
        assert result.gcps[1] == source.gcps[1] and result.tags().items() >= tags.items()


def test_a_zipped_product_becomes_calibrated_db_in_one_command(denoise, tmp_path):
    safe = make_safe(tmp_path, "zip")
    (tmp_path / "out").mkdir()
    results = sorted(denoise(safe, "--calibrate", "sigma0", "--out-unit", "db", name="out").rglob("*.tiff"))
    assert [read_tags(path)["GAMBID_CALIBRATION"] for path in results] == ["sigma0"] * 2
    assert np.median(load(results[0])) == pytest.approx(10 * np.log10(4e4 / 550**2), abs=1)


def test_a_page_is_filtered_as_if_it_were_alone(denoise, tmp_path):
    pages = np.stack([speckled((96, 96), looks, level=looks, seed=looks) for looks in (1, 6)])
    tifffile.imwrite(tmp_path / "stack.tif", pages)
    alone = load(denoise(save(tmp_path / "page.tif", pages[1]), name="alone.tif"))
    assert_array_equal(tifffile.imread(denoise(tmp_path / "stack.tif"))[1], alone)


def test_a_jpeg_becomes_a_png(denoise, tmp_path):
    path = save(
        tmp_path / "a.jpg", (speckled(SHAPE, level=60)).clip(0, 255).astype(np.uint8), driver="JPEG", quality=95
    )
    (tmp_path / "out").mkdir()
    (result,) = denoise(path, name="out").iterdir()
    assert result.name == "a.png" and result.read_bytes().startswith(b"\x89PNG")
    assert is_smoothed(load(result), load(path))


def test_every_awkward_real_file_keeps_its_grid_and_its_gaps(denoise, real_data):
    for item in find_inputs([real_data / "formats"]):
        if item.name.name in ("palette.tif", "fullsize_grd_blank.tif"):
            continue
        result = denoise(item.path, "--method", "boxcar", name=item.name.name)
        with open_image(item.path) as before, open_image(result) as after:
            assert (after.layers, after.grid.difference(before.grid)) == (before.layers, None), item.name
            for layer in before.layers:
                assert_array_equal(np.isnan(after.read(layer)), np.isnan(before.read(layer)), str(item.name))


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("s1_1look_amp_lely.tif", "amplitude"),
        ("tsx_1look_amp_saintgervais.tif", "amplitude"),
        ("s1_gamma_db_vv_20m.tif", "db"),
        ("s1_rtc_db_vvvh_fields.tif", "db"),
        ("s1_grd_vv_gcps_decimated.tif", "amplitude"),
    ],
)
def test_real_scenes_show_their_unit_without_their_name(real_data, tmp_path, name, unit):
    (tmp_path / "a.tif").symlink_to(real_data / "sar" / name)
    assert {layer.unit for layer in inspected(tmp_path / "a.tif")} == {unit}
