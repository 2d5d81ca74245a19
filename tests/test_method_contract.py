"""What the pipeline relies on, for every row of the table of methods."""

import inspect
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gambid_cli.core.window import GRID
from gambid_cli.errors import InputError, UsageError
from gambid_cli.methods.table import METHODS
from gambid_cli.noise.laws import Variance
from tests.filtering import band_of, fields, run_tiles, with_holes, with_noise

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SPECKLE = Variance(speckle=1 / 4)
LAWS = {
    "speckle": SPECKLE,
    "gaussian": Variance(constant=40.0**2),
    "poisson": Variance(gain=20.0),
    "offset-poisson": Variance(gain=20.0, constant=-100.0),
    "speckle-and-gaussian": Variance(speckle=1 / 8, constant=25.0**2),
}
QUICKER = {"mulog": {"window": 13}}
# An estimator of the median or the mode lies below the mean of skewed noise. The thesis's is known to darken too.
MOST_BIAS = {"median": 0.15, "gamma-map": 0.06, "gambid-2010": 0.12}
CLEAN = fields((48, 64))
NOISY = with_noise(CLEAN, SPECKLE)


@pytest.fixture(params=[name for name, method in METHODS.items() if method.function])
def name(request):
    return request.param


def prepared(name, image, noise):
    band = band_of(image, noise)
    band = band if METHODS[name].uses_sample else replace(band, sample=None)  # Using it unasked then fails.
    return METHODS[name].prepare(band, QUICKER.get(name, {}))


def denoised(name, image, noise=SPECKLE):
    return run_tiles(prepared(name, image, noise), image)


def test_the_row_lists_the_flags_of_its_function(name):
    module, function = METHODS[name].function.split(":")
    signature = inspect.signature(getattr(import_module(f"gambid_cli.methods.{module}"), function))
    signature.bind("band", **METHODS[name].tuning)
    METHODS[name].check(name, METHODS[name].tuning)


@pytest.mark.parametrize("law", LAWS)
def test_any_law_loses_noise_and_keeps_its_level(name, law):
    clean = np.full((64, 64), 100.0)
    noisy = with_noise(clean, LAWS[law])
    if name == "mulog" and not LAWS[law].speckle:
        with pytest.raises(InputError, match="--method bm3d"):
            denoised(name, noisy, LAWS[law])
        return
    result = denoised(name, noisy, LAWS[law])
    assert result.std() < 0.6 * noisy.std()
    assert result.mean() == pytest.approx(noisy.mean(), rel=MOST_BIAS.get(name, 0.03))


@pytest.mark.parametrize("lay", [np.asarray, np.transpose], ids=["wide", "tall"])
def test_tiles_and_threads_change_no_pixel(name, lay):
    noise = Variance(1 / 4, correlation=(0.3, 0.4))
    half = GRID * (prepared(name, NOISY, noise).halo // GRID + 2)  # No tile sees the whole scene.
    noisy = lay(with_holes(with_noise(fields((29, 2 * half - 3)), SPECKLE)))
    tile_filter = prepared(name, noisy, noise)
    with ThreadPoolExecutor(2) as pool:
        whole, tiled = pool.map(lambda shape: run_tiles(tile_filter, noisy, shape), [None, (half, half)])
    assert_allclose(tiled, whole, rtol=1e-5)


def test_working_memory_is_as_declared(name):
    noisy = with_holes(with_noise(fields((128, 128)), SPECKLE))
    tile_filter = prepared(name, noisy, SPECKLE)
    tile = np.pad(noisy, tile_filter.halo, "symmetric")
    tile_filter.run(tile, (0, 0))  # Compiles.
    tracemalloc.start()
    with ThreadPoolExecutor(1) as pool:  # A new thread has no planes left from earlier tiles.
        pool.submit(tile_filter.run, tile, (0, 0)).result()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 4 * noisy.size < peak < tile_filter.bytes_per_pixel * tile.size + tile_filter.fixed_bytes + 2**20


@pytest.mark.parametrize(("law", "scale"), [("speckle", 1e-9), ("speckle-and-gaussian", 1e-9), ("speckle", 1e20)])
def test_scaling_the_input_scales_the_output(name, law, scale):
    noise = LAWS[law]
    noisy = with_noise(CLEAN, noise)
    scaled_noise = Variance(noise.speckle, noise.gain * scale, noise.constant * scale**2)
    gaps = abs(denoised(name, noisy * np.float32(scale), scaled_noise) / scale - denoised(name, noisy, noise)) / CLEAN
    # Rounding tips a few thresholds and choices of neighbours the other way.
    if name in ("gambid", "learned"):  # The network rounds to 16 bits: docs/engine.md gives this tolerance.
        assert np.sqrt(np.mean(gaps**2)) < 0.01
    else:
        assert np.median(gaps) < 2e-3
    assert np.quantile(gaps, 0.99) < 0.02


def test_nodata_has_no_weight(name):
    """The ground is far from the band's typical level, so that filling holes with that, or with 0, would show."""
    noisy = with_noise(np.full((64, 64), 100.0), Variance(1 / 100))
    holed = with_holes(noisy)
    result = run_tiles(prepared(name, noisy / 30, Variance(1 / 100)), holed)
    is_hole = np.isnan(holed)
    assert_array_equal(np.isfinite(result), ~is_hole)
    for axis in (0, 1):
        beside = ~is_hole & (np.roll(is_hole, 1, axis) | np.roll(is_hole, -1, axis))
        assert result[beside].mean() == pytest.approx(100, rel=0.015)


def test_a_lone_pixel_in_nodata_stays_near_its_value(name):
    image = np.full((20, 20), np.nan)
    assert np.isnan(denoised(name, image)).all()
    image[9, 9] = 5
    assert denoised(name, image)[9, 9] == pytest.approx(5, rel=0.2)


@pytest.mark.parametrize(("shape", "value"), [((1, 1), 7.0), ((3, 40), 7.0), ((20, 20), 0.0)])
def test_a_constant_image_stays_constant(name, shape, value):
    # Little noise, since a method that works on logarithms adds back the bias that the noise would have caused.
    assert_allclose(denoised(name, np.full(shape, value), Variance(1e-4)), value, rtol=1e-3, atol=1e-3)


def test_zeros_and_negatives_give_sane_values(name):
    noisy = NOISY.copy()
    noisy[::5, ::7], noisy[2::9, 3::8], noisy[30:, 50:] = 0, -20, 0
    result = denoised(name, noisy)
    assert result.min() > -0.05 * noisy.max()
    assert result.max() < 1.5 * noisy.max()
    assert result.mean() == pytest.approx(noisy.mean(), rel=0.1 + MOST_BIAS.get(name, 0))


def test_a_scatterer_60_db_up_spoils_nothing_far_from_it(name):
    noisy = with_noise(np.full((64, 96), 100.0), SPECKLE)
    noisy[8, 8] = 1e8
    result = denoised(name, noisy)
    assert np.isfinite(result).all()
    assert result.min() > 0
    for far in (np.s_[:16, 48:], np.s_[48:, :16], np.s_[48:, 48:]):
        assert result[far].mean() == pytest.approx(100, rel=0.06 + MOST_BIAS.get(name, 0))
        assert result[far].std() < 30


def test_undeclared_fill_at_the_end_of_float32_gives_no_nan(name):
    noisy = NOISY.copy()
    noisy[:4], noisy[20, 20] = -3.4e38, 1e30
    assert np.isfinite(denoised(name, noisy)).all()


@pytest.mark.parametrize(
    ("method", "tuning", "message"),
    [
        ("lee", {"samples": 9}, "--samples would do nothing: lee takes --window"),
        ("refined-lee", {"window": 7}, "takes no tuning flags"),
        ("lee", {"window": 6}, "must be odd and from 3 to 101, not 6"),
        ("bm3d", {"window": 7}, "from 13 to 41, not 7"),
        ("srad", {"strength": 11.0}, "to 10, not 11"),
        ("frost", {"strength": 0.0}, "not 0"),
    ],
)
def test_tuning_that_a_method_cannot_take_is_refused(method, tuning, message):
    with pytest.raises(UsageError, match=message):
        METHODS[method].check(method, tuning)


@pytest.mark.parametrize("method", ["gambid", "gambid-2010"])
@pytest.mark.parametrize(
    "tuning", [{"patch": 1}, {"patch": 31}, {"window": 3}, {"window": 101, "samples": 400}, {"samples": 1}], ids=str
)
def test_the_ends_of_the_tuning_ranges_work(method, tuning):
    METHODS[method].check(method, tuning)
    tile_filter = METHODS[method].prepare(band_of(NOISY, SPECKLE), tuning)
    result = run_tiles(tile_filter, NOISY)
    assert np.mean((result - CLEAN) ** 2) < np.mean((NOISY - CLEAN) ** 2)
    assert_allclose(run_tiles(tile_filter, NOISY, (32, 32)), result, rtol=1e-4)
