"""Thermal noise, border noise and invalid burst samples."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
import rasterio
import yaml
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import maximum_filter, uniform_filter

from gambid_cli.batch.records import read_record
from gambid_cli.core.window import Window
from gambid_cli.errors import InputError
from gambid_cli.formats.radar.calibration import read_calibration
from gambid_cli.formats.radar.safe import Product
from gambid_cli.formats.radar.thermal import read_thermal_noise
from gambid_cli.formats.table import read_tags
from tests import sentinel_files as files
from tests.raster_files import load, save
from tests.sentinel_files import FACTOR, NAMES, SEAM, SHAPE, counts, grd_noise, make_grd, save_measurement, xml
from tests.test_stacks import statuses

SAFE = Path("product.SAFE")
SIGMA0 = "--calibrate", "sigma0"
BOXCAR = "--method", "boxcar", "--window", 25, "--looks", 4.4, "--correlation", 0
WATER = 400 / FACTOR**2
"""6 dB below the higher side of the made-up seam."""
REAL = {
    "IW": ("S1B_IW_GRDH", "vv", (16705, 26102), Window(8000, 17701 - 256, 512, 512)),
    "EW": ("S1A_EW_GRDM", "hv", (10708, 10487), Window(5000, 7084 - 256, 512, 512)),
    "EW, first seam": ("S1A_EW_GRDM", "hv", (10708, 10487), Window(5000, 3112 - 256, 512, 512)),
    "stripmap": ("S1C_S4_GRDH", "hv", (11524, 8087), Window(5000, 4000, 512, 512)),
    "old IW": ("S1A_IW_GRDH", "vh", (16712, 25560), Window(8000, 3000, 512, 512)),
}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def db(ratio):
    return 10 * np.log10(ratio)


def check_water(ratio, seam):
    """`ratio` is the result over the truth."""
    for side in ratio[:, :seam], ratio[:, seam:]:
        assert abs(db(side.mean())) < 0.3 and db(side).std() < 1
    assert abs(db(ratio[:, seam - 24 : seam + 24].reshape(len(ratio), -1, 4).mean((0, 2)))).max() < 0.5
    # A filter sees only half its neighbours at the rim of an image.
    assert db(uniform_filter(ratio, 3)[4:-4, 4:-4].min()) > -4 and np.mean(ratio < 0.5) < 0.002


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize("flags", [(), BOXCAR, (*BOXCAR, "--tile", 64, "--out-unit", "db")])
def test_water_below_the_floor_has_its_level_and_no_seam(gambid, is_old, flags):
    path = make_grd(SAFE, WATER, is_old)
    assert "thermal noise removed" in gambid("denoise", path, *SIGMA0, *flags, "-o", "out.tif").stderr
    check_water((10 ** (load("out.tif") / 10) if "db" in flags else load("out.tif")) / WATER, SEAM)


@pytest.mark.parametrize("case", REAL)
def test_so_has_water_under_the_real_tables(gambid, real_data, case):
    product, polarisation, shape, window = REAL[case]
    safe, name = files.unpack(real_data, product, "in", polarisation)
    noise, squares = files.plain_reading(safe, name, window)
    water = (noise / squares)[:, 255:257].mean(axis=0).max() / 4
    path = save_measurement(safe, name, counts(noise + water * squares), window, shape)
    assert gambid("denoise", path, *SIGMA0, "--crop", ",".join(map(str, window)), "-o", "out.tif").exit_code == 0
    check_water(load("out.tif") / water, 256)


@pytest.mark.parametrize("product", ["S1A_IW_GRDH", "S1A_EW_GRDM"])
def test_real_seams_that_wander_are_lifted_to_a_floor_without_steps(real_data, product):
    _, polarisation, shape, _ = next(case for case in REAL.values() if case[0] == product)
    safe, name = files.unpack(real_data, product, "in", polarisation)
    table = read_thermal_noise(Product(str(save_measurement(safe, name, np.ones((8, 8), "u2")))), shape)
    for row in range(500, 10000, 700):
        window = Window(row, 0, 150, shape[1])
        floor = table.at(window)
        lifted = db(floor + table.lift(window))
        assert abs(np.diff(db(floor))).max() > 0.5
        assert max(abs(np.diff(lifted, axis=axis)).max() for axis in (0, 1)) < 0.15


XARRAY_SENTINEL = """
import sys, numpy
from xarray_sentinel import sentinel1
noise, calibration, out = sys.argv[1:]
ranges, azimuth = sentinel1.open_noise_range_dataset(noise), sentinel1.open_noise_azimuth_dataset(noise)
sigma = sentinel1.open_calibration_dataset(calibration).sigmaNought
noise = ranges.noiseRangeLut
factors = numpy.interp(numpy.arange(20000), azimuth.line, azimuth.noiseAzimuthLut) if azimuth else numpy.ones(20000)
numpy.savez(out, noise=noise, lines=noise.line, pixels=noise.pixel, factors=factors,
            sigma=sigma, sigma_lines=sigma.line, sigma_pixels=sigma.pixel)
"""


@pytest.mark.parametrize(
    ("product", "name", "shape", "first_swath"),
    [
        ("S1B_IW_GRDH", "vv", (16705, 26102), 8890),  # xarray-sentinel reads only the first block's azimuth table.
        ("S1C_S4_GRDH", "hv", (11524, 8087), 8087),
        ("S1B_IW_SLC", "iw1-slc-vh", (13509, 21632), 21632),
    ],
)
def test_tables_agree_with_xarray_sentinel(real_data, product, name, shape, first_swath):
    python = os.environ.get("XARRAY_SENTINEL_PYTHON") or (pytest.importorskip("xarray_sentinel") and sys.executable)
    safe, name = files.unpack(real_data, product, "in", name)
    raster = Product(str(save_measurement(safe, name, np.ones((8, 8), "u2"))))
    subprocess.run([python, "-c", XARRAY_SENTINEL, *map(raster.path_of, ("noise", "calibration")), "x.npz"], check=True)
    ours, theirs = read_calibration(raster, shape, "sigma0", True), np.load("x.npz")
    # An SLC has a vector for each burst, from the first, whatever lines the table gives them.
    lines = np.arange(9) * 1501 + 700 if "slc" in name else theirs["lines"]
    for line, vector in zip(lines, theirs["noise"], strict=False):
        kept = (theirs["pixels"] < first_swath) & (vector > 0)
        found = ours.noise.at(Window(line, 0, 1, shape[1]))[0, theirs["pixels"][kept]]
        assert_allclose(found, vector[kept] * theirs["factors"][line], rtol=1e-5)
    for line, vector in zip(theirs["sigma_lines"], theirs["sigma"], strict=True):
        assert_allclose(ours.at(Window(line, 0, 1, shape[1]))[0, theirs["sigma_pixels"]], vector, rtol=1e-5)


def make_slc(has_bursts=True):
    """Two bursts of 128 lines, whose vectors bear the wrong line numbers. It gives the noise in each."""
    name, levels = "s1a-iw1-slc-vh-20240101t000000-001", np.repeat([400.0, 800.0], 128)[:, None]
    times = "2024-01-01T00:00:00.000000", "2024-01-01T00:00:02.550000"
    vectors = (
        xml("noiseRangeVector", azimuthTime=time, line=line, pixel=[0, 639], noiseRangeLut=[level] * 2)
        for time, line, level in zip(times, (-128, 0), (400, 800), strict=True)
    )
    valid = {"firstValidSample": [-1] * 9 + [20] * 119, "lastValidSample": [-1] * 9 + [599] * 119}
    bursts = [xml("burst", azimuthTime=time, **valid) for time in times if has_bursts]
    annotation = xml("product", *bursts, productFirstLineUtcTime=times[0], linesPerBurst=128, azimuthTimeInterval=0.01)
    files.write_tables(SAFE, name, xml("noise", *vectors, productType="SLC"), annotation=annotation)
    levels = levels if has_bursts else np.linspace(400, 800, 256)[:, None]
    parts = np.random.default_rng(0).normal(size=(2, *SHAPE)) * np.sqrt((levels + WATER * FACTOR**2) / 2)
    return save_measurement(SAFE, name, np.complex64(parts[0].round() + 1j * parts[1].round()))


@pytest.mark.parametrize("has_bursts", [True, False])
def test_an_slc_has_its_vectors_by_time_and_its_invalid_samples_as_fill(gambid, has_bursts):
    assert gambid("denoise", make_slc(has_bursts), *SIGMA0, *BOXCAR[:4], "-o", "out.tif").exit_code == 0
    result, (rows, cols) = load("out.tif", masked=True), np.indices(SHAPE)
    assert_array_equal(np.ma.getmaskarray(result), has_bursts & ((rows % 128 < 9) | (cols < 20) | (cols > 599)))
    assert_allclose([result[:128].mean(), result[128:].mean()], WATER, rtol=0.04)


@pytest.mark.parametrize("version", ["002.43", "002.70", "002.90"])
def test_old_border_noise_is_fill_in_both_polarisations_and_calm_water_is_not(gambid, version):
    (text, noise), (rows, cols) = grd_noise(is_old=True), np.indices(SHAPE)
    border = (cols < np.where(rows < 100, 30, 140)) | (cols > 600) | (rows < 12) | ((rows > 240) & (cols > SEAM))
    for name, land in (NAMES["vv"], 4e4), (NAMES["vh"], 8e3):
        files.write_tables(SAFE, name, text, version)
        pixels = counts(noise + np.where(rows < 160, land, land / 80))
        save_measurement(SAFE, name, np.where(border, np.random.default_rng(0).integers(1, 25, SHAPE, "u2"), pixels))
    command = "denoise", SAFE, *SIGMA0, "--keep-thermal-noise", *BOXCAR
    assert (
        gambid(*command, "-o", "out/").exit_code
        == gambid(*command, "--crop", "90,100,99,99", "-o", "crop/").exit_code
        == 0
    )
    vv, vh = (np.ma.getmaskarray(load(f"out/product/{name}.tiff", masked=True)) for name in NAMES.values())
    assert_array_equal(vv, vh)
    assert_array_equal(load(f"crop/product/{NAMES['vh']}.tiff") == 0, vh[90:189, 100:199])
    assert vv[border].all() if version < "002.90" else not vv.any()
    assert not (vv & ~maximum_filter(border, 33))[:-3].any() and vv[~border].mean() < 0.02


def test_keeping_the_noise_is_recorded_and_a_rerun_redoes_the_result(gambid):
    command = "denoise", make_grd(SAFE, WATER), *SIGMA0, *BOXCAR, "-o", "out.tif", "--report", "-"
    assert statuses(gambid(*command, "--keep-thermal-noise")) == ["done"]
    assert_allclose(load("out.tif").mean(), WATER + grd_noise()[1].mean() / FACTOR**2, rtol=0.01)
    assert yaml.safe_load(gambid("denoise", "--show-config", "out.tif").stdout)["denoise"]["keep-thermal-noise"]
    tags = read_tags("out.tif")
    unsaid = tags | {"GAMBID_SETTINGS": tags["GAMBID_SETTINGS"].replace(', "keep-thermal-noise": true', "")}
    assert unsaid != tags and read_record(unsaid) == read_record(tags) and "GAMBID_THERMAL_NOISE" not in tags
    assert statuses(gambid(*command)) + statuses(gambid(*command)) == ["done", "skipped"]
    assert read_tags("out.tif")["GAMBID_THERMAL_NOISE"] == "removed"
    (row,) = json.loads(gambid("evaluate", "out.tif", "--noisy", command[1], "--format", "json").stdout)
    assert abs(row["bias_db"]) < 0.02


def test_no_result_is_far_below_the_floor_and_noise_is_not_removed_twice(gambid):
    command = "denoise", make_grd(SAFE, 0), *SIGMA0, *BOXCAR, "-o", "out.tif"
    gambid(*command)
    assert_allclose((load("out.tif") * FACTOR**2 / grd_noise()[1]).min(), 0.01, rtol=1e-4)
    files.write(SAFE / f"annotation/{NAMES['vh']}.xml", xml("product", thermalNoiseCorrectionPerformed="true"))
    gambid(*command)
    assert_allclose((load("out.tif") * FACTOR**2 / grd_noise()[1]).mean(), 1, rtol=0.01)


@pytest.fixture
def served(tmp_path):
    """A process of its own, since GDAL holds the interpreter's lock while it waits for some answers."""
    script = """
import http.server, io, re
class Handler(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        asked = re.match(r"bytes=(\\d+)-(\\d+)", self.headers.get("Range", ""))
        if not asked:
            return super().send_head()
        whole, start = open(self.translate_path(self.path), "rb").read(), int(asked[1])
        part = whole[start : int(asked[2]) + 1]
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {start}-{start + len(part) - 1}/{len(whole)}")
        self.send_header("Content-Length", len(part))
        self.end_headers()
        return io.BytesIO(part)
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        server.kill()


def test_tables_are_found_behind_any_path_and_under_any_agencys_names(gambid, served, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    inside = make_grd(SAFE, WATER).as_posix()
    others = [make_grd(Path(name), WATER, names=[name]) for name in (f"{NAMES['vh']}-cog", "iw-vh")]
    shutil.make_archive("product", "zip", ".", SAFE)
    with tarfile.open("product.tar", "w") as archive:
        archive.add(SAFE)
    paths = [
        inside,
        *others,
        "product.zip",
        f"/vsitar/product.tar/{inside}",
        f"zip://{Path.cwd()}/product.zip!/{inside}",
    ]
    paths += [
        f"{served}/{inside}?sig=a/b",
        f"/vsicurl/{served}/{inside}",
        f"/vsizip//vsicurl/{served}/product.zip/{inside}",
    ]
    for number, path in enumerate(paths):
        result = gambid("denoise", path, *SIGMA0, *BOXCAR, "-o", f"{number}.tif")
        assert result.exit_code == 0, result.stderr
        assert_array_equal(load(f"{number}.tif"), load("0.tif"))


def test_a_box_keeps_the_tables_in_place(gambid):
    gambid("denoise", make_grd(SAFE, WATER), *SIGMA0, *BOXCAR, "--bbox", "10.25,45.001,10.75,45.999", "-o", "out.tif")
    with rasterio.open("out.tif") as dataset:
        left = -int(dataset.gcps[0][0].col)
    assert abs(left - 160) <= 1
    check_water(load("out.tif") / WATER, SEAM - left)


def test_the_annotation_places_a_raster_without_control_points(gambid):
    path = save(make_grd(SAFE, WATER), counts(np.full(SHAPE, 4e4)))
    corners = [
        xml("geolocationGridPoint", line=256 * y, pixel=640 * x, longitude=10 + x, latitude=46 - y, height=0)
        for y, x in np.ndindex(2, 2)
    ]
    files.write(SAFE / f"annotation/{NAMES['vh']}.xml", xml("product", *corners))
    gambid("denoise", path, *BOXCAR, "--bbox", "10.25,45.5,10.75,47", "-o", "out.tif")
    with rasterio.open("out.tif") as dataset:
        assert_allclose([*dataset.shape, dataset.gcps[0][0].col], [128, 320, -160], atol=2)


NOISE = SAFE / f"annotation/calibration/noise-{NAMES['vh']}.xml"
FAULTS = {
    "needs its Sentinel-1 noise table": lambda: NOISE.unlink(),
    "not a usable noise table": lambda: NOISE.write_text(NOISE.read_text()[:200]),
    "do not pair up": lambda: NOISE.write_text(NOISE.read_text().replace("1300.0 ", "")),
    "IPF 2.43, too old to trust": lambda: files.write_tables(SAFE, NAMES["vh"], grd_noise()[0], "002.43"),
    "scale too old to trust": lambda: NOISE.write_text(grd_noise(scale=1e-12)[0]),
    "blank": lambda: NOISE.write_text(grd_noise(scale=0)[0]),
    "wave mode": lambda: NOISE.write_text(xml("noise", mode="WV")),
    "needs its annotation": lambda: NOISE.write_text(xml("noise", grd_noise()[0], productType="SLC")),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_table_that_cannot_serve_gets_one_line_and_has_a_way_out(gambid, cause):
    command = "denoise", make_grd(SAFE, WATER), *SIGMA0, *BOXCAR, "-o", "out/"
    FAULTS[cause]()
    result = gambid(*command)
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 1 and cause in line and not Path("out").exists()
    assert "--keep-thermal-noise" in line or "download the product again" in line
    assert gambid(*command, "--keep-thermal-noise").exit_code == 0


def test_a_real_table_of_2014_is_refused(real_data):
    safe, name = files.unpack(real_data, "S1A_IW_SL1", "in", "iw1")
    for cause in "IPF 2.36", "scale too old":
        with pytest.raises(InputError, match=cause):
            read_thermal_noise(Product(str(save_measurement(safe, name, np.ones((8, 8), "u2")))), SHAPE)
        (safe / "manifest.safe").unlink(missing_ok=True)


def test_keeping_the_noise_needs_calibration(gambid):
    result = gambid("denoise", make_grd(SAFE, WATER), "--keep-thermal-noise", "-o", "out.tif")
    assert result.exit_code == 2 and "would do nothing" in result.stderr
