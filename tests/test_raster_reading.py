import struct
from concurrent.futures import ThreadPoolExecutor

import imageio.v3 as iio
import numpy as np
import pytest
import rasterio
import tifffile
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS

from gambid_cli.core.fill import Fill, solid
from gambid_cli.core.window import Window, cover
from gambid_cli.errors import InputError
from gambid_cli.formats.grid import Grid
from gambid_cli.formats.options import ReadOptions
from gambid_cli.formats.table import open_image
from gambid_cli.noise.options import NoiseOptions
from gambid_cli.pipeline.inspection import Inspector
from gambid_cli.pipeline.layer_plan import LayerPlan
from tests.naive import fill as naive
from tests.raster_files import UTM, inspected, save, speckled

HYP3 = "S1A_IW_20200101T000000_DVP_RTC30_G_{}_FD6A_VV.tif"
IN_UNIT = {"intensity": lambda power: power, "amplitude": np.sqrt, "db": lambda power: 10 * np.log10(power)}


def linear(path, **read):
    with open_image(path, ReadOptions(**read)) as source:
        return Inspector(source).inspect()[0].read(source)


@pytest.mark.parametrize(
    "layout",
    [
        {"blockysize": 1},
        {"tiled": True, "blockxsize": 16, "blockysize": 32, "compress": "lzw", "predictor": 3},
        {"endianness": "big", "bigtiff": "yes", "compress": "packbits"},
        {"dtype": "float64"},
        {"driver": "ENVI"},
    ],
)
def test_any_layout_reads_the_same(tmp_path, layout):
    assert_array_equal(linear(save(tmp_path / "a.img", speckled(), **layout), unit="intensity"), speckled())


def test_integer_amplitudes_are_squared_without_wrapping(tmp_path):
    counts = np.sqrt(speckled(level=4e8)).astype(np.uint16)
    assert_allclose(linear(save(tmp_path / "a.tif", counts), unit="amplitude"), counts.astype(float) ** 2, rtol=1e-6)


@pytest.mark.parametrize("dtype", ["complex_int16", "complex64", "complex128"])
def test_complex_values_become_intensity_and_only_a_whole_zero_is_nodata(tmp_path, dtype):
    values = np.array([[3 + 4j, 30000j, 0]] * 2, np.complex64)
    assert_allclose(linear(save(tmp_path / "a.tif", values, dtype=dtype, nodata=0))[0], [25, 9e8, np.nan])


@pytest.mark.parametrize(("tag", "value"), [(-3.4e38, -3.4e38), (-3.40282e38, np.finfo("f4").min), (-9999.9, -9999.9)])
def test_nodata_is_compared_in_the_type_of_the_file(tmp_path, tag, value):
    pixels = speckled()
    pixels[3, 4] = value
    assert np.argwhere(np.isnan(linear(save(tmp_path / "a.tif", pixels, nodata=tag)))).tolist() == [[3, 4]]


def test_threads_read_the_same_pixels(tmp_path):
    pixels = speckled((256, 256))
    with open_image(save(tmp_path / "a.tif", pixels, compress="deflate")) as source, ThreadPoolExecutor(4) as pool:
        windows = list(cover(source.shape, 16, 16))
        for (row, col, _, _), tile in zip(windows, pool.map(source.read, source.layers * 256, windows), strict=True):
            assert_array_equal(tile, pixels[row : row + 16, col : col + 16])


@pytest.mark.parametrize(
    ("name", "labels", "unit", "why"),
    [
        ("a.tif", {"units": ["dB"]}, "db", "unit tag"),
        ("a.tif", {"descriptions": ["Amplitude_VV"]}, "amplitude", "band name"),
        ("a.tif", {"descriptions": ["Sigma0_VV_db"]}, "db", "band name"),
        ("Sigma0_VV.tif", {}, "intensity", "file name"),
        ("a_amp.tif", {"tags": {"GAMBID_UNIT": "intensity"}}, "intensity", "gambid's tag"),
        (HYP3.format("gpuned"), {}, "intensity", "HyP3 name"),
        (HYP3.format("gauned"), {}, "amplitude", "HyP3 name"),
        (HYP3.format("gduned"), {}, "db", "HyP3 name"),
        ("OPERA_L2_RTC-S1_T1_VV.tif", {}, "intensity", "OPERA name"),
        ("a.tif", {}, "db", "from the values"),
        ("a.tif", {}, "amplitude", "from the values"),
        ("a.tif", {}, "intensity", "from the values"),
        ("Sigma0_VV.tif", {}, "db", "from the values"),
        ("db_001.tif", {}, "intensity", "from the values"),
        ("a.tif", {"tags": {"TIFFTAG_IMAGEDESCRIPTION": "Sentinel-1A IW GRD HR L1"}}, "intensity", "from the values"),
    ],
)
def test_the_unit_comes_from_labels_unless_the_values_rule_them_out(tmp_path, name, labels, unit, why):
    power = speckled((192, 192), looks=1)
    path = save(tmp_path / name, IN_UNIT[unit](power), **labels)
    (found,) = inspected(path)
    assert (found.unit, found.why) == (unit, why)
    assert found.noise.looks == pytest.approx(1, rel=0.1)
    assert_allclose(linear(path), power, rtol=1e-4)


def test_the_flag_beats_every_label(tmp_path):
    (found,) = inspected(save(tmp_path / "a_amp.tif", speckled(), units=["amplitude"]), unit="intensity")
    assert (found.unit, found.why) == ("intensity", "--unit")


def test_a_magnitude_law_is_given_magnitudes_and_not_their_squares(tmp_path):
    amplitude = np.sqrt(speckled(looks=1))
    with open_image(save(tmp_path / "a_amp.tif", amplitude)) as source:
        assert_array_equal(Inspector(source, NoiseOptions("rayleigh")).inspect()[0].read(source), amplitude)


@pytest.mark.parametrize("name", [HYP3.format("gpufed"), "scene_Cal_Spk_TC.tif"])
def test_input_that_was_filtered_before_is_flagged(tmp_path, name):
    assert "already filtered" in inspected(save(tmp_path / name, speckled()))[0].describe()
    assert "already filtered" not in inspected(save(tmp_path / HYP3.format("gpuned"), speckled()))[0].describe()


def test_a_name_alone_does_not_make_speckle_a_mask(tmp_path):
    heights = np.add.outer(np.arange(64) ** 1.5, np.arange(64)).astype(np.float32)
    assert inspected(save(tmp_path / "a_dem.tif", heights))[0].copied == "a height model, not backscatter"
    assert inspected(save(tmp_path / "a_mask.tif", (heights > 99).astype(np.uint8)))[0].copied
    assert inspected(save(tmp_path / "with_mask.tif", speckled()))[0].copied is None


def test_a_sliver_of_data_between_the_sample_blocks_is_found(tmp_path):
    pixels = np.full((1100, 1100), np.nan, np.float32)
    pixels[:30] = speckled((30, 1100))
    (found,) = inspected(save(tmp_path / "a.tif", pixels), unit="intensity")
    assert found.noise.looks == pytest.approx(4, rel=0.15)


def ragged_zeros(shape, seed):
    rng = np.random.default_rng(seed)
    zeros = rng.random(shape) < rng.choice([0.001, 0.2, 0.55])
    zeros |= np.arange(shape[1]) < rng.integers(0, 60, (shape[0], 1))
    zeros[rng.integers(shape[0])] = True
    return zeros


@given(st.tuples(st.integers(1, 90), st.integers(1, 90)), st.integers(0, 999))
def test_fill_agrees_with_plain_morphology(shape, seed):
    zeros = ragged_zeros(shape, seed)
    assert_array_equal(solid(zeros), naive.fill(zeros))


@pytest.mark.parametrize(("seed", "tile"), [(0, 16), (1, 48), (2, 100), (3, 33), (4, 64)])
def test_fill_does_not_depend_on_the_tile(tmp_path, seed, tile):
    zeros = ragged_zeros((200, 260), seed)
    with open_image(save(tmp_path / "a.tif", (~zeros).astype(np.uint8))) as source:
        plan, fill = LayerPlan(source.layers[0], source.shape, fill=Fill(has_zeros=True)), naive.fill(zeros)
        for window in cover(source.shape, tile, tile):
            assert_array_equal(np.isnan(plan.read(source, window)), fill[window.row :, window.col :][:tile, :tile])


def test_zeros_are_data_under_photon_noise_or_another_nodata_value(tmp_path):
    counts = np.random.default_rng(0).poisson(np.linspace(1, 40, 128), (128, 128)).astype(np.uint16)
    counts[:20] = 0
    assert not np.isnan(linear(save(tmp_path / "counts.tif", counts))).any()
    radar = save(tmp_path / "radar.tif", speckled((128, 128)) * (counts > 0))
    assert np.isnan(linear(radar)[:20]).all()
    assert not np.isnan(linear(radar, nodata=-1)).any()


def test_a_grey_palette_gives_its_greys(tmp_path):
    indices = np.arange(256, dtype=np.uint8).reshape(16, 16)
    path = save(tmp_path / "a.tif", indices, palette={index: (255 - index,) * 3 for index in range(256)})
    with open_image(path) as source:
        assert_array_equal(source.read(source.layers[0]), 255 - indices)


def truncated(path, share=0.6):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    return path


def claiming(path, side):
    """A TIFF of a hundred bytes whose header claims that side."""
    fields = {256: side, 257: side, 258: 8, 259: 1, 262: 1, 273: 8, 277: 1, 278: side, 279: 1}
    entries = b"".join(struct.pack("<HHII", code, 4, 1, value) for code, value in fields.items())
    path.write_bytes(b"II*\0" + struct.pack("<IH", 8, len(fields)) + entries + bytes(4))
    return path


def written(path, data):
    path.write_bytes(data)
    return path


GREYS = (speckled() * 500).astype(np.uint8)
BAD = {
    "missing": (lambda path: path, "no such file"),
    "empty": (lambda path: written(path, b""), "empty"),
    "text": (lambda path: written(path, b"<html>Not found</html>"), "not a raster"),
    "cut tiff": (lambda path: truncated(save(path, speckled())), "truncated"),
    "cut pixels": (lambda path: truncated(save(path, speckled(), driver="COG")), "truncated or damaged"),
    "cut tags": (lambda path: truncated(save(path, speckled(), {"A": "b"}, **UTM), 0.9995), "points past"),
    "cut png": (lambda path: truncated(save(path, GREYS, driver="PNG")), "truncated"),
    "cut jpeg": (lambda path: truncated(save(path, GREYS, driver="JPEG")), "truncated"),
    "cut envi": (lambda path: truncated(save(path, speckled(), driver="ENVI")), "truncated"),
    "classes": (lambda path: save(path, GREYS % 2, palette={0: (0, 0, 255), 1: (0, 255, 0)}), "palette"),
    "huge": (lambda path: save(path, speckled().astype(float) * 1e60), "range"),
    "minute": (lambda path: save(path, speckled().astype(float) * 1e-60), "range"),
    "slices": (lambda path: tifffile.imwrite(path, speckled((16, 16, 16)), volumetric=True) or path, "slices"),
    "frames": (lambda path: iio.imwrite(path, np.stack([GREYS, ~GREYS]), extension=".png") or path, "frames"),
    "absurd": (lambda path: claiming(path, 1_000_000), "above the limit"),
    "lying": (lambda path: claiming(path, 60_000), "truncated|2 GiB"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_file_is_refused_in_one_line(tmp_path, capfd, case):
    make, cause = BAD[case]
    with pytest.raises(InputError, match=f"^{tmp_path}/bad.img: .*({cause}).*; ") as refusal:
        linear(make(tmp_path / "bad.img"))
    assert "\n" not in str(refusal.value)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("read", "cause"),
    [({"bands": ("hh",)}, r"no band hh; .* 1 \(VV\), 2 \(VH\)"), ({"crop": Window(90, 0, 10, 10)}, "96 rows")],
)
def test_a_selection_beyond_the_file_is_refused(tmp_path, read, cause):
    with pytest.raises(InputError, match=cause):
        inspected(save(tmp_path / "a.tif", speckled((2, 96, 128)), descriptions=["VV", "VH"]), **read)


def test_positions_on_a_projected_grid(tmp_path):
    with rasterio.open(save(tmp_path / "a.tif", speckled(), **UTM)) as dataset:
        grid = Grid.of(dataset)
    assert grid.cropped(Window(10, 20, 5, 5)).to_map(0.5, 0.5) == (500205, 3999895)
    assert grid.to_lonlat(0, 0) == pytest.approx((3, 36.1447), abs=1e-4)
    assert Grid((5, 5)).to_lonlat(0, 0) is None


@pytest.mark.parametrize("west", [10, 179.5])
def test_positions_follow_curved_control_points_even_across_the_date_line(west):
    def place(row, col):
        return (west + col / 100 + 180) % 360 - 180, 50 - row / 100 + (col / 300) ** 2

    points = [GroundControlPoint(row, col, *place(row, col)) for row in range(0, 101, 10) for col in range(0, 101, 10)]
    grid = Grid((100, 100), CRS.from_epsg(4326), gcps=tuple(points))
    assert grid.to_lonlat(35, 55) == pytest.approx(place(35, 55), abs=1e-4)


@pytest.mark.parametrize(
    ("other", "word"),
    [
        (Grid((9, 8), **UTM), "size"),
        (Grid((8, 8), "EPSG:32632", UTM["transform"]), "CRS"),
        (Grid((8, 8), UTM["crs"], Affine(20, 0, 500000, 0, -20, 4000000)), "pixel size"),
        (Grid((8, 8), UTM["crs"], Affine(10, 0, 500005, 0, -10, 4000000)), "origin"),
    ],
)
def test_grids_say_how_they_differ(other, word):
    grid = Grid((8, 8), **UTM)
    assert grid.difference(other).startswith(word)
    assert grid.difference(Grid((8, 8), UTM["crs"], Affine(10, 0, 500000.000001, 0, -10, 4000000))) is None


@pytest.mark.parametrize("interleave", ["pixel", "band"])
def test_many_bands_are_read_in_any_order_with_their_mask(tmp_path, monkeypatch, interleave):
    monkeypatch.setattr("gambid_cli.formats.gdal.slabs._SLAB_BYTES", 40 * 6 * 7 * 4)
    pixels, mask = speckled((300, 8, 8)), np.eye(8) == 0
    options = ReadOptions(bands=tuple(range(300, 100, -1)), crop=Window(2, 1, 6, 7))
    with open_image(save(tmp_path / "a.tif", pixels, mask=mask, interleave=interleave), options) as source:
        for layer in (source.layers[at] for at in (0, 199, 39, 40, 0)):
            expected = np.where(mask, pixels[layer.band - 1], np.nan)[3:7, 3:6]
            assert_array_equal(source.read(layer, Window(1, 2, 4, 3)), expected)
