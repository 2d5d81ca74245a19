from dataclasses import replace

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp
from rasterio.rpc import RPC

from gambid_cli.core.window import Window
from gambid_cli.errors import GambidError, InputError
from gambid_cli.formats.encoding import cast
from gambid_cli.formats.grid import Grid
from gambid_cli.formats.options import DTYPES
from gambid_cli.formats.sink import create_like, write_raster
from gambid_cli.formats.table import open_image, read_tags
from gambid_cli.noise.options import NoiseOptions
from gambid_cli.pipeline.inspection import Inspector
from tests.raster_files import UTM, halve, inspected, load, rewrite, save, speckled

POWER = {"unit": "intensity"}
AS_STORED = NoiseOptions("gaussian", sigma=1.0)
POINTS = [GroundControlPoint(row, col, 4 + col / 90, 50 - row / 90, 7.0) for row in (0, 96) for col in (0, 128)]
RPCS = RPC(
    0, 100, 50, 1, [1] + [0] * 19, [0, 0, -1] + [0] * 17, 48, 48, 4, 1, [1] + [0] * 19, [0, 1] + [0] * 18, 64, 64
)
PLACES = {
    "map": UTM,
    "point": {**UTM, "tags": {"AREA_OR_POINT": "Point"}},
    "gcps": {"gcps": POINTS, "crs": "EPSG:4326"},
    "gcps at points": {"gcps": POINTS, "crs": "EPSG:4326", "tags": {"AREA_OR_POINT": "Point"}},
    "rpcs": {"rpcs": RPCS},
}


def grid_of(path):
    with rasterio.open(path) as dataset:
        return Grid.of(dataset)


@pytest.mark.parametrize("cog", [False, True])
@pytest.mark.parametrize("place", PLACES)
def test_georeferencing_comes_through_and_follows_a_crop(tmp_path, place, cog):
    path = save(tmp_path / "a.tif", speckled(), **PLACES[place])
    assert grid_of(rewrite(path, cog=cog)).difference(grid_of(path)) is None
    cropped = rewrite(path, read={"crop": Window(10, 30, 50, 60)}, cog=cog)
    assert grid_of(cropped).to_lonlat(1, 2) == pytest.approx(grid_of(path).to_lonlat(11, 32), abs=1e-7)
    assert_allclose(load(cropped), speckled()[10:60, 30:90], rtol=1e-6)


def test_names_and_tags_come_through_but_not_old_statistics(tmp_path):
    tags = {"ORBIT": 'a <b> & "é"', "STATISTICS_MEAN": "3", "GAMBID_OLD": "1"}
    path = save(tmp_path / "a.tif", speckled((2, 96, 128)), tags, descriptions=["VV", "VH"], **UTM)
    with rasterio.open(rewrite(path, read={"bands": ("vh", 1)})) as result:
        assert result.descriptions == ("VH", "VV")
        assert_allclose(result.read(1), load(path)[1])
        assert tags.items() & result.tags().items() == {("ORBIT", tags["ORBIT"])}
        assert result.profile["tiled"] and result.compression and result.dtypes[0] == "float32"


def test_a_result_tells_a_later_run_its_unit_and_that_it_is_filtered(tmp_path):
    (again,) = inspected(rewrite(save(tmp_path / "a_db.tif", 10 * np.log10(speckled())), unit="amplitude"))
    assert (again.unit, again.why) == ("amplitude", "gambid's tag")
    assert "already filtered" in again.describe()


def test_each_kind_of_gap_comes_out_as_it_went_in(tmp_path):
    pixels = speckled()
    pixels[:10], pixels[40, 40], pixels[50, 50], pixels[60, 60] = 0, np.nan, -9999, np.inf
    result = rewrite(save(tmp_path / "a.tif", pixels, nodata=-9999), change=halve, read=POWER)
    assert_array_equal(load(result), np.where(pixels > 0, pixels / 2, pixels))
    assert np.argwhere(load(result, masked=True).mask).tolist() == [[50, 50]]


@pytest.mark.parametrize("value", [-9999, -32768, np.finfo("f4").min, -np.inf])
def test_a_usual_nodata_value_carries_no_weight_even_if_undeclared(tmp_path, value):
    pixels = 10 * np.log10(speckled())
    pixels[:3, :5] = value
    result = rewrite(save(tmp_path / "a.tif", pixels), change=lambda power: power * 0 + 10)
    assert_allclose(load(result), np.where(pixels == value, pixels, 10))


@pytest.mark.parametrize("unit", ["amplitude", "db"])
def test_fill_is_declared_and_kept_apart_from_pixels_below_the_noise(tmp_path, unit):
    counts = np.sqrt(speckled(level=1e4)).astype(np.uint16)
    counts[:, :12] = counts[50, 50] = 0
    counts[60, 60] = 1  # 0 dB
    result = load(rewrite(save(tmp_path / "a.tif", counts), read={"unit": "amplitude"}, unit=unit), masked=True)
    assert result.mask[:, :12].all() and not result.mask[:, 12:].any()
    assert not result.data[:, :12].any() and np.isfinite(result).all()


def test_fill_is_not_declared_where_a_valid_pixel_can_be_zero(tmp_path):
    pixels = speckled()
    pixels[:12] = 0
    with rasterio.open(rewrite(save(tmp_path / "a.tif", pixels), read=POWER, dtype="uint8")) as result:
        assert result.nodata is None
    with rasterio.open(rewrite(save(tmp_path / "a.tif", pixels[12:]), read=POWER)) as result:
        assert result.nodata is None


@pytest.mark.parametrize(
    ("dtype", "nodata"), [("uint8", 0), ("uint8", 255), ("int16", -9), ("float32", 0), ("float32", -9)]
)
def test_a_valid_result_never_lands_on_the_nodata_value(tmp_path, dtype, nodata):
    path = save(tmp_path / "a.tif", speckled() + 1, nodata=nodata)
    result = load(rewrite(path, change=lambda pixels: pixels * 0 + nodata, read=POWER, dtype=dtype), masked=True)
    assert not result.mask.any()
    assert_allclose(result, nodata, atol=1)


@pytest.mark.parametrize("nodata", [None, np.nan, -9999])
def test_gaps_stay_masked_in_a_type_that_cannot_hold_their_value(tmp_path, nodata):
    pixels = speckled(level=2)
    pixels[5, 6] = nodata or np.nan
    result = rewrite(save(tmp_path / "a.tif", pixels, nodata=nodata), read=POWER, dtype="uint16")
    assert np.argwhere(load(result, masked=True).mask).tolist() == [[5, 6]]


@given(st.sampled_from([name for name in DTYPES if "int" in name]), st.floats(width=32, allow_nan=False))
def test_integers_are_rounded_and_clipped(dtype, value):
    limits = np.iinfo(dtype)
    assert cast(np.array([value], np.float32), np.dtype(dtype))[0] == round(min(max(value, limits.min), limits.max))


@pytest.mark.parametrize("cog", [False, True])
@pytest.mark.parametrize("kind", ["mask", "alpha"])
def test_masks_and_alpha_carry_no_weight_and_come_through(tmp_path, kind, cog):
    greys, opacity = (speckled() * 500).astype(np.uint8), np.full((96, 128), 255, np.uint8)
    opacity[20:30, 40:70] = 0
    if kind == "mask":
        path = save(tmp_path / "a.tif", greys, mask=opacity)
    else:
        path = save(tmp_path / "a.tif", np.stack([greys, opacity]), colorinterp=[ColorInterp.gray, ColorInterp.alpha])
    with rasterio.open(rewrite(path, change=halve, noise=AS_STORED, cog=cog)) as result:
        assert_array_equal(result.read_masks(1), opacity)
        assert_array_equal(result.read(1), np.where(opacity, greys / 2, greys))
        assert len(result.files) == 1
        if kind == "alpha":
            assert_array_equal(result.read(2), opacity)


def test_an_angle_band_passes_through_a_change_of_unit(tmp_path):
    bands = np.stack([10 * np.log10(speckled()), 30 + speckled(seed=1)])
    result = load(rewrite(save(tmp_path / "a.tif", bands, descriptions=["VV", "angle"]), unit="intensity"))
    assert_allclose(result[0], speckled(), rtol=1e-5)
    assert_array_equal(result[1], bands[1])


def test_scaled_integers_come_out_as_values_or_are_scaled_back(tmp_path):
    stored = (1000 * np.log10(speckled())).astype(np.int16)
    path = save(tmp_path / "a.tif", stored, scales=[0.01], offsets=[-1])
    with rasterio.open(rewrite(path)) as result:
        assert (result.scales, result.offsets) == ((1,), (0,))
        assert_allclose(result.read(1), stored * 0.01 - 1, atol=1e-4)
    with rasterio.open(rewrite(path, dtype="int16")) as result:
        assert (result.scales, result.offsets) == ((0.01,), (-1,))
        assert_array_equal(result.read(1), stored)


def test_power_that_is_not_above_zero_gets_a_counted_floor_in_db(tmp_path):
    pixels = speckled()
    pixels[4, 4], pixels[9, 9] = 0, -1e-3
    with open_image(save(tmp_path / "a_power.tif", pixels)) as source:
        (found,) = Inspector(source).inspect()
        with create_like(source, tmp_path / "b.tif", [replace(found, asked_unit="db")]) as sink:
            sink.write(found.layer, Window(0, 0, 96, 128), found.read(source))
    assert sink.floored[found.layer] == 2
    assert load(tmp_path / "b.tif")[[4, 9], [4, 9]] == pytest.approx(10 * np.log10(np.median(pixels)) - 50, abs=0.2)


@pytest.mark.parametrize(
    "pixels", [np.full((1, 1), 7), np.full((40, 40), 7), np.zeros((40, 40)), np.full((40, 40), np.nan)]
)
@pytest.mark.parametrize("name", ["a.tif", "a_amp.tif"])
def test_an_image_with_nothing_to_filter_is_copied(tmp_path, pixels, name):
    assert_array_equal(load(rewrite(save(tmp_path / name, pixels.astype(np.float32)), change=halve)), pixels)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_a_png_keeps_its_depth_channels_and_alpha(tmp_path, dtype, count):
    top = np.iinfo(dtype).max
    pixels = np.random.default_rng(0).integers(1, top // 2, (count, 40, 50)).astype(dtype) * 2
    result = rewrite(save(tmp_path / "a.png", pixels, driver="PNG"), change=halve, noise=AS_STORED)
    pixels[: 1 if count < 3 else 3] //= 2
    assert load(result).dtype == dtype
    assert_array_equal(load(result), pixels.squeeze())
    assert "GAMBID_VERSION" in read_tags(result)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.png", "out.png"]


def test_grey_stored_as_rgb_is_filtered_once_and_stays_grey(tmp_path):
    greys = (speckled() * 250).astype(np.uint8) * 2
    path = save(tmp_path / "a.png", np.stack([greys] * 3), driver="PNG")
    assert [layer.copied is None for layer in inspected(path)] == [True, False, False]
    assert_array_equal(load(rewrite(path, change=halve, noise=AS_STORED)), np.stack([greys // 2] * 3))


def test_a_transparent_colour_stays_transparent(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 4, (3, 40, 50)).astype(np.uint8)
    path = save(tmp_path / "a.png", pixels, {"NODATA_VALUES": "1 2 3"}, driver="PNG")
    result = rewrite(path, change=lambda values: values + 100, noise=AS_STORED)
    assert_array_equal(load(result, masked=True).mask[0], (pixels.T == [1, 2, 3]).all(-1).T)


def test_a_sidecar_follows_its_png_and_never_outlives_it(tmp_path):
    greys = (speckled() * 500).astype(np.uint8)
    placed, plain = save(tmp_path / "a.tif", greys, **UTM), save(tmp_path / "b.tif", greys)
    assert grid_of(rewrite(placed, tmp_path / "out.png")).difference(grid_of(placed)) is None
    assert not grid_of(rewrite(plain, tmp_path / "out.png")).is_georeferenced


def test_lossy_compression_is_not_inherited(tmp_path):
    path = save(
        tmp_path / "a.tif", (speckled((3, 96, 128)) * 500).astype(np.uint8), compress="jpeg", photometric="ycbcr"
    )
    assert_array_equal(load(rewrite(path, noise=AS_STORED)), load(path))


def test_a_cog_has_its_layout_and_overviews(tmp_path):
    with rasterio.open(rewrite(save(tmp_path / "a.tif", speckled((600, 600)), **UTM), tile=512, cog=True)) as result:
        assert result.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert result.overviews(1) == [2]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.tif", "out.tif"]


@pytest.mark.parametrize("cog", [False, True])
@pytest.mark.parametrize("codec", ["NONE", "lzw", "DEFLATE", "LERC"])
def test_creation_options_are_obeyed(tmp_path, codec, cog):
    path = save(tmp_path / "a.tif", speckled(), **UTM)
    with rasterio.open(rewrite(path, creation=(("compress", codec),), cog=cog, read=POWER)) as result:
        assert result.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION", "NONE") == codec.upper()
        assert_array_equal(result.read(1), speckled())


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("b.tif", {"creation": (("COMPRES", "LZW"),)}, "COMPRES"),
        ("b.tif", {"creation": (("COMPRESS", "ZIPPY"),)}, "ZIPPY"),
        ("b.tif", {"creation": (("WIDTH", "3"),)}, "WIDTH"),
        ("b.tif", {"creation": (("BLOCKXSIZE", "17"),)}, "16"),
        ("b.tif", {"unit": "db"}, "pass --unit"),
        ("b.png", {}, "cannot hold float32"),
        ("b.jpg", {}, "TIFF or PNG"),
        ("a.tif", {}, "the input itself"),
        ("a.tif/b.tif", {}, "cannot be written"),
    ],
)
def test_an_output_that_cannot_be_right_is_refused(tmp_path, name, write, cause):
    with pytest.raises(GambidError, match=cause):
        rewrite(save(tmp_path / "a.tif", speckled()), tmp_path / name, noise=AS_STORED, **write)
    assert [path.name for path in tmp_path.iterdir()] == ["a.tif"]


def test_a_new_raster_is_labelled_and_marks_its_gaps(tmp_path):
    pixels = speckled((2, 20, 30))
    pixels[1, 2, 3] = np.nan
    write_raster(tmp_path / "new" / "a.tif", pixels, Grid((20, 30), **UTM), "amplitude", {"SEED": "3"})
    assert_array_equal(load(tmp_path / "new" / "a.tif", masked=True).filled(-1), np.nan_to_num(pixels, nan=-1))
    assert read_tags(tmp_path / "new" / "a.tif").items() >= {("SEED", "3"), ("GAMBID_UNIT", "amplitude")}
    assert read_tags(tmp_path / "absent.tif") == {}


def test_a_result_with_a_tile_missing_is_never_published(tmp_path):
    with open_image(save(tmp_path / "a.tif", speckled())) as source:
        (found,) = Inspector(source).inspect()
        with pytest.raises(RuntimeError), create_like(source, tmp_path / "b.tif", [found]) as sink:
            sink.write(found.layer, Window(0, 0, 48, 128), found.read(source, Window(0, 0, 48, 128)))
    assert not (tmp_path / "b.tif").exists()


def test_a_write_that_gdal_loses_silently_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(rasterio.io.DatasetWriter, "write", lambda *args, **options: None)
    with pytest.raises(InputError, match="did not read back"):
        write_raster(tmp_path / "a.tif", speckled())
    assert not list(tmp_path.iterdir())
