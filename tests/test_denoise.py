"""`gambid denoise` as a user meets it, with the default method wherever the pixels matter."""

import re
import subprocess
import sys

import numpy as np
import pytest
import rasterio
from click.shell_completion import ShellComplete
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.control import GroundControlPoint

import gambid_cli
from gambid_cli.commands.main import COMMANDS, cli
from gambid_cli.formats.table import read_tags
from gambid_cli.methods.table import METHODS
from tests.batch_files import QUICK, everything_in, lines_of, scenes
from tests.raster_files import load, save, speckled


@pytest.fixture
def denoised(gambid, tmp_path):
    def denoised(pixels, *flags, **profile):
        source = save(tmp_path / "in.tif", pixels, **profile)
        report = tmp_path / "report.jsonl"
        result = gambid("denoise", source, "-o", tmp_path / "out.tif", "--overwrite", "--report", report, *flags)
        assert result.exit_code == 0, result.stderr
        denoised.summary, denoised.bands = result.stderr, lines_of(report)[-1]["bands"]
        return load(tmp_path / "out.tif").reshape(pixels.shape)

    return denoised


def db(value):
    return 10 * np.log10(value)


def two_fields(shape=(200, 300)):
    pixels = speckled(shape)
    pixels[60:130, 90:200] *= 8
    pixels[150:170, 20:60] = np.nan
    return pixels


def test_any_thread_count_gives_identical_pixels_and_any_tile_no_seams(denoised):
    whole = denoised(two_fields(), "--threads", 1)
    tiled = denoised(two_fields(), "--threads", 1, "--tile", 48)
    assert np.array_equal(denoised(two_fields(), "--threads", 3, "--tile", 48), tiled, equal_nan=True)
    assert_allclose(tiled, whole, rtol=1e-4)


def test_threads_do_not_change_pixels_through_the_choice_of_tiles(denoised):
    results = [denoised(two_fields((600, 700)), "--threads", threads) for threads in (1, 2, 7)]
    assert all(np.array_equal(result, results[0], equal_nan=True) for result in results)


def test_every_band_is_filtered_and_keeps_its_name_and_control_points(denoised, tmp_path):
    points = [GroundControlPoint(row, col, 5 + col / 1e3, 50 - row / 1e3) for row in (0, 96) for col in (0, 128)]
    bands = np.stack([speckled(), speckled(level=0.02, seed=1)])
    result = denoised(bands, descriptions=("VV", "VH"), gcps=points, crs="EPSG:4326")
    assert (result.std(axis=(1, 2)) < bands.std(axis=(1, 2)) / 3).all()
    with rasterio.open(tmp_path / "out.tif") as output:
        assert output.descriptions == ("VV", "VH")
        assert [(point.row, point.x) for point in output.gcps[0]] == [(point.row, point.x) for point in points]


@pytest.mark.parametrize("declared", [{"nodata": 0}, {}])
def test_a_border_carries_no_weight_and_one_nan_stays_one(denoised, declared):
    pixels = speckled((400, 128))
    pixels[:, :30], pixels[40, 80] = 0, np.nan
    result = denoised(pixels, **declared)
    assert np.array_equal(result == 0, pixels == 0) and np.array_equal(np.isnan(result), np.isnan(pixels))
    assert result[:, 30:33].mean() == pytest.approx(0.1, rel=0.03)
    assert denoised.bands[0]["valid_share"] == pytest.approx((400 * 98 - 1) / (400 * 128))


@pytest.mark.parametrize(
    ("unit", "store", "to_power"),
    [("db", db, lambda values: 10 ** (values / 10)), ("amplitude", np.sqrt, np.square), ("intensity", abs, abs)],
)
def test_the_unit_is_found_and_mean_power_is_kept(denoised, unit, store, to_power):
    power = speckled((256, 256), looks=1)
    shift = db(to_power(denoised(store(power))).mean() / power.mean())
    (band,) = denoised.bands
    assert abs(shift) < 0.1
    assert (band["unit"], band["noise"]["looks"]) == (unit, pytest.approx(1, rel=0.1))
    assert band["bias_db"] == pytest.approx(shift, abs=1e-3)


def test_the_summary_says_what_was_found_and_a_biased_filter_shows(denoised):
    pixels = speckled((256, 256), looks=1)
    shift = db(denoised(pixels, "--method", "median").mean() / pixels.mean())
    found = r"intensity \(from the values\), gamma, [\d.]+ looks?, correlation 0.0\d,0.0\d, "
    found += r"confidence \d+%, mean (\S+) dB; .* Mpx/s\n"
    assert shift < -1
    assert float(re.search(found, denoised.summary)[1]) == pytest.approx(shift, abs=0.006)
    assert len(denoised.summary.splitlines()) == 1


@pytest.mark.parametrize("flags", [(), ("--noise", "rician")])
def test_the_shift_of_magnitudes_is_in_power_whether_the_law_is_given_or_found(denoised, flags):
    body = np.pad(np.full((80, 80), 12.0), 60)
    magnitudes = np.hypot(*np.random.default_rng(0).normal([body, 0 * body])).astype(np.float32)
    shift = 2 * db(denoised(magnitudes, *flags).mean() / magnitudes.mean())
    assert denoised.bands[0]["noise"]["law"] == "rician"
    assert denoised.bands[0]["bias_db"] == pytest.approx(shift, abs=1e-3)


def test_scaling_the_input_only_scales_the_output(denoised):
    plain = denoised(two_fields())
    assert_array_equal(denoised(two_fields() * np.float32(2**-30)), plain * np.float32(2**-30))
    assert np.nanstd(denoised(two_fields() * np.float32(1e-9)) * 1e9 / plain) < 0.01  # The network rounds.


def test_negative_power_in_db_is_finite_and_counted(denoised):
    pixels = speckled()
    pixels[20:50, 20:50] = -0.01 - pixels[20:50, 20:50] / 10
    result = denoised(pixels, "--unit", "intensity", "--out-unit", "db", "--method", "boxcar")
    assert np.isfinite(result).all()
    assert denoised.bands[0]["floored"] == np.count_nonzero(result == result.min()) >= 24 * 24
    assert "at the floor" in denoised.summary


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (3, 5), (17, 13)])
def test_an_image_smaller_than_the_halo_is_no_problem(denoised, shape):
    pixels = speckled(shape)
    result = denoised(pixels, "--looks", 4, "--noise", "gamma", "--correlation", 0, "--unit", "intensity")
    assert result.mean() == pytest.approx(pixels.mean(), rel=0.15)


def test_a_bad_file_fails_alone_in_one_line(gambid, tmp_path):
    good = scenes(tmp_path / "in", 8)
    bad = [tmp_path / "in" / name for name in ("missing.tif", "empty.tif", "cut.tif", "text\x1b[2J\n.tif")]
    bad[1].touch()
    bad[2].write_bytes(good[0].read_bytes()[:20_000])
    bad[3].write_text("not a raster")
    flags = "--quiet", "--threads", 2, "--report", tmp_path / "report.jsonl"
    result = gambid("denoise", good[0], *bad, *good[1:], "-o", f"{tmp_path}/out/", *QUICK, *flags)
    assert result.exit_code == 1 and result.stdout == ""
    assert [re.search(r"in/(\w+)", line)[1] for line in result.stderr.splitlines()] == [
        "missing",
        "empty",
        "cut",
        "text",
    ]
    assert "\x1b" not in result.stderr and "unexpected" not in result.stderr
    assert everything_in(tmp_path / "out") == [path.name for path in good]
    lines = lines_of(tmp_path / "report.jsonl")
    assert [line["status"] for line in lines] == ["done", *["failed"] * 4, *["done"] * 7]
    assert all((line["error"] is None) == (line["status"] == "done") for line in lines)


def test_files_side_by_side_equal_files_one_by_one(gambid, tmp_path, monkeypatch):
    monkeypatch.setattr("gambid_cli.batch.runner.SMALL_PIXELS", 96 * 128)
    scenes(tmp_path / "in", 7)
    save(tmp_path / "in" / "scene03.tif", speckled((200, 200)))  # Too large for a worker process.
    for threads in (1, 2):
        result = gambid("denoise", tmp_path / "in", "-o", f"{tmp_path}/{threads}/", "--threads", threads, "-q")
        assert (result.exit_code, result.output) == (0, "")
    assert (
        everything_in(tmp_path / "2")
        == everything_in(tmp_path / "1")
        == ["in", *map("in/scene0{}.tif".format, range(7))]
    )
    for path in (tmp_path / "1").rglob("*.tif"):
        assert np.array_equal(load(path), load(tmp_path / "2" / "in" / path.name))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("a/x.tif b/x.tif -o out/", "would both become"),
        ("a/x.tif a/x.png -o out/ --preview", "collide"),
        ("a/x.tif a/x.png -o out.tif", "need a folder"),
        ("a/x.tif -o a/ --overwrite", "would overwrite the input"),
        ("a/x.tif -o b/x.tif/", "not a folder"),
        ("a/x.tif -o out.jpg", "TIFF or PNG"),
        ("a/x.tif -o out/ --method lee --samples 9", "--samples would do nothing"),
        ("a/x.tif -o out/ --method lee --window 4", "odd"),
        ("a/x.tif -o out/ --looks -1", "above 0"),
        ("a/x.tif -o out/ --crop 0,0,5", "ROW,COL,HEIGHT,WIDTH"),
        ("a/x.tif -o out/ --memory 1M", "at least 256M"),
        ("a/x.tif -o out/ --report a/x.tif", "not a report"),
        ("a/x.tif -o out --report out", "also an output"),
        ("a/x.tif -o out.tif --co COMPRES=NONE", "COMPRES"),
        ("a/x.tif -o out/ --lokos 2", "--looks"),
        ("a/x.tif", "--output"),
    ],
)
def test_a_usage_error_is_one_line_and_changes_nothing(gambid, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    for name in ("a/x.tif", "b/x.tif", "a/x.png"):
        save(tmp_path / name, speckled())
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    result = gambid("denoise", *words.split())
    assert result.exit_code == 2
    assert message in result.stderr and len(result.stderr.splitlines()) == 1
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


def test_nothing_new_is_a_quiet_success(gambid, tmp_path):
    result = gambid("denoise", tmp_path / "*.zip", "-o", f"{tmp_path}/out/", "--quiet")
    assert (result.exit_code, result.output) == (0, "")


def test_a_mask_beside_its_backscatter_is_left_out_and_said_so(gambid, tmp_path):
    save(tmp_path / "in" / "burst_VV.tif", speckled())
    save(tmp_path / "in" / "burst_mask.tif", np.eye(96, 128, dtype=np.uint8))
    result = gambid("denoise", tmp_path / "in", "-o", f"{tmp_path}/out/", *QUICK)
    assert re.search(r"burst_mask.tif: skipped, .*not backscatter", result.stderr)
    assert everything_in(tmp_path / "out") == ["in", "in/burst_VV.tif"]
    assert read_tags(tmp_path / "out/in/burst_VV.tif")["GAMBID_VERSION"] == gambid_cli.__version__


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from gambid_cli.__main__ import cli\n"
        f"for words in [[], *zip({COMMANDS})]: cli([*words, '--help'], standalone_mode=False)\n"
        "sys.exit(' '.join({'numpy', 'numba', 'rasterio', 'yaml'} & set(sys.modules)) or None)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert all(name in result.stdout and method.paper in result.stdout for name, method in METHODS.items())


def test_every_tuning_flag_of_the_table_reaches_the_command_and_the_function():
    tuning = {flag for method in METHODS.values() for flag in method.tuning}
    assert tuning <= {param.name for param in cli.get_command(None, "denoise").params}
    assert tuning <= set(gambid_cli.denoise.__kwdefaults__)


def test_the_shell_completes_methods():
    offers = ShellComplete(cli, {}, "gambid", "").get_completions(["denoise", "-c", "none.yaml", "--method"], "gambid")
    assert [offer.value for offer in offers] == ["gambid", "gambid-2010"]


@pytest.mark.parametrize("store", [abs, db, lambda power: np.sqrt(power) * np.complex64(0.6 + 0.8j)])
def test_the_array_function_gives_the_commands_pixels(denoised, store):
    image = store(np.stack([two_fields(), two_fields()[::-1] / 5]))
    image[..., -20:] = 0
    kept = image.copy()
    result = gambid_cli.denoise(image, threads=2)
    assert result.dtype == np.float32
    assert_allclose(result, denoised(image), rtol=1e-4)
    assert np.array_equal(image, kept, equal_nan=True)


def test_the_array_function_takes_masks_integers_and_leading_axes():
    counts = np.ma.masked_greater(speckled((2, 3, 64, 64), level=100).astype(np.uint16), 300)
    result = gambid_cli.denoise(counts, method="boxcar", window=9)
    assert np.array_equal(np.isnan(result), counts.mask)
    assert np.nanstd(result) < counts.std() / 5


@pytest.mark.parametrize(
    ("image", "keywords", "message"),
    [
        (np.ones(5), {}, "rows and columns"),
        (np.ones((64, 64, 3)), {}, "channels last"),
        (speckled(), {"method": "leee"}, "unknown method"),
        (speckled(), {"method": "lee", "refine": "none"}, "would do nothing"),
        (speckled(), {"refine": "weiner"}, "refine"),
        (speckled(), {"samples": 0}, "samples"),
        (speckled(), {"unit": "power"}, "unknown unit"),
        (speckled(), {"threads": 0}, "threads"),
    ],
)
def test_the_array_function_refuses_what_makes_no_sense(image, keywords, message):
    with pytest.raises(gambid_cli.GambidError, match=message):
        gambid_cli.denoise(image, **keywords)


def test_every_awkward_file_is_filtered_or_refused_with_a_reason(gambid, real_data, tmp_path):
    files = [path for path in sorted((real_data / "formats").iterdir()) if "fullsize" not in path.name]
    gambid("denoise", *files, "-o", f"{tmp_path}/out/", "--report", tmp_path / "report.jsonl")
    errors = {line["input"].split("/")[-1]: line["error"] for line in lines_of(tmp_path / "report.jsonl")}
    assert "palette" in errors.pop("palette.tif")
    assert errors == dict.fromkeys(everything_in(tmp_path / "out"))
