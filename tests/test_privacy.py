"""Secrets and folder names stay with the user, and a program that calls gambid keeps its own settings."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import rasterio
from rasterio.env import get_gdal_config

from gambid_cli.formats.table import open_image
from tests.batch_files import GAMBID, QUICK, everything_in
from tests.raster_files import UTM, save, speckled

# In a process of its own, since GDAL may hold the GIL while it waits for an answer.
SERVER = """
import http.server, pathlib, re, sys
class Files(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        path = pathlib.Path(self.path.partition("?")[0][1:])
        if not path.is_file():
            return self.send_error(404)
        content, asked = path.read_bytes(), re.findall(r"\\d+", self.headers.get("Range", ""))
        part = content[int(asked[0]) : int(asked[1]) + 1] if asked else content
        self.send_response(206 if asked else 200)
        if asked:
            self.send_header("Content-Range", f"bytes {asked[0]}-{int(asked[0]) + len(part) - 1}/{len(content)}")
        self.send_header("Content-Length", len(part))
        self.end_headers()
        self.wfile.write(part * (self.command == "GET"))
    do_HEAD = do_GET
server = http.server.HTTPServer(("127.0.0.1", 0), Files)
print(server.server_port, flush=True)
server.serve_forever()
"""


@pytest.fixture
def url(tmp_path, monkeypatch):
    """The signed address of a served file. Every secret has the word SECRET in it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    whole = save(tmp_path / "served/a.tif", speckled(), **UTM).read_bytes()
    (tmp_path / "served/cut.tif").write_bytes(whole[:20000])
    (tmp_path / "served/text.tif").write_text("no image")
    words = [sys.executable, "-c", SERVER]
    with subprocess.Popen(words, cwd="served", stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        host = f"127.0.0.1:{int(server.stdout.readline())}"
        yield lambda name="a.tif", query="X-Amz-Signature=SECRET1": f"http://me:SECRET0@{host}/{name}?{query}"
        server.kill()


@pytest.mark.parametrize("name", ["a.tif", "cut.tif", "text.tif", "missing.tif"])
@pytest.mark.parametrize(
    "command",
    [
        "denoise URL -o out/ --method lee --report out/report.jsonl --preview",
        "denoise URL -o out/ --dry-run",
        "denoise /vsicurl/URL -o out/ --method lee",
        "synth URL -o out/",
        "match URL URL@8,8,9,9 --score-map out/map.tif -o out/hits.csv",
        "evaluate URL --reference URL -o out/report.html",
        "evaluate URL --noisy URL --format json",
    ],
)
def test_a_urls_secrets_are_neither_stored_nor_shown(gambid, url, command, name):
    result = gambid(*command.replace("URL", url(name)).split())
    assert result.exit_code == (name != "a.tif")
    assert "SECRET" not in result.output + str(everything_in(Path()))
    assert not [path for path in Path("out").glob("*") if b"SECRET" in path.read_bytes()]
    assert name == "a.tif" or name in result.stderr


@pytest.mark.parametrize(
    "query",
    ["X-Amz-Date={0}&X-Amz-Signature=a/{0}", "sv=2&se={0}&sp=r&sig={0}", "Expires={0}&Signature={0}", "token={0}"],
)
def test_a_renewed_signature_is_the_same_source_and_another_query_is_not(gambid, url, query):
    def run(number, renewal):
        return gambid("denoise", url(query=f"id={number}&{query.format(renewal)}"), "-o", "out.tif", *QUICK)

    assert run(1, 1).exit_code == 0
    assert "up to date" in run(1, 2).stderr
    assert "holds the result of another" in run(2, 2).stderr


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://me:p@ss@h/a.tif?sig=x/y: is cut; retry", "https://h/a.tif: is cut; retry"),
        ("/vsizip/{/vsicurl/https://h/a.zip?t=x}/b.tif -> c", "/vsizip/{/vsicurl/https://h/a.zip}/b.tif -> c"),
        ("/vsicurl?header.Key=x&url=https%3A%2F%2Fh%2Fa.tif%3Fsig%3Dx&cookie=y: is", "/vsicurl/https://h/a.tif: is"),
        ("PG:dbname=d password='a b' table=t", "PG:dbname=d password=... table=t"),
        ("data/what?x=1@2.tif", "data/what?x=1@2.tif"),
    ],
)
def test_every_spelling_of_an_address_is_redacted(text, shown, capsys):
    from gambid_cli.commands.messages import say

    say(text)
    assert capsys.readouterr().err == shown + "\n"


def test_tags_hold_no_folder_names(gambid, tmp_path):
    scene, chips = save(tmp_path / "patient-x/a.tif", speckled()), [tmp_path / f"patient-{n}/chip.tif" for n in "yz"]
    with rasterio.open(scene, "r+") as swath:
        swath.update_tags(ns="GEOLOCATION", X_DATASET=f'NETCDF:"{scene.parent}/a.nc":lon', Y_DATASET=str(scene))
    for chip in chips:
        save(chip, speckled((16, 16)))
    gambid("denoise", scene, "-o", tmp_path / "lee.tif", *QUICK)
    gambid("denoise", scene, "-o", tmp_path / "glr.tif", "--method", "glr", "--dictionary", chips[0])
    gambid("synth", scene, "-o", tmp_path / "noisy.tif")
    gambid("match", scene, *chips, "--score-map", tmp_path / "map.tif")
    for name in ("lee", "glr", "noisy", "map"):
        content = (tmp_path / f"{name}.tif").read_bytes()
        assert b"GAMBID_VERSION" in content and b"patient" not in content
    with rasterio.open(tmp_path / "lee.tif") as output:
        assert output.tags(ns="GEOLOCATION") == {"X_DATASET": 'NETCDF:"a.nc":lon', "Y_DATASET": "a.tif"}


def test_a_run_writes_nothing_under_the_home_folder(tmp_path):
    script = "import gambid_cli as g; g.denoise(g.synthesize('sar', size=64), method='learned')"
    environment = {"HOME": str(tmp_path), "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    run = subprocess.run([sys.executable, "-c", script], env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, everything_in(tmp_path)) == (0, [])


def test_a_host_program_keeps_its_cache_its_warning_filters_and_its_loggers(tmp_path):
    script = """
import logging, sys, warnings
import numba, numpy, rasterio, scipy.ndimage, scipy.special, tifffile
from rasterio.env import get_gdal_config
def state():
    return get_gdal_config("GDAL_CACHEMAX"), list(warnings.filters), tifffile.logger().disabled
before = state()
import gambid_cli
from gambid_cli.formats.table import open_image
gambid_cli.denoise(numpy.random.default_rng(0).gamma(4, 1, (64, 64)), method="lee")
tifffile.imwrite("pages.tif", numpy.ones((2, 8, 8), "f4"))
with open_image("pages.tif"):
    pass
assert state() == before, state()
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")


def test_the_users_gdal_settings_stand(tmp_path, monkeypatch):
    scene = save(tmp_path / "a.tif", speckled())
    monkeypatch.setenv("GDAL_DISABLE_READDIR_ON_OPEN", "EMPTY_DIR")
    with rasterio.Env(GDAL_CACHEMAX=500 << 20), open_image(scene):
        assert get_gdal_config("GDAL_DISABLE_READDIR_ON_OPEN") == "EMPTY_DIR"
        assert get_gdal_config("GDAL_CACHEMAX") == 500 << 20


def test_a_placed_png_is_written_though_the_user_has_gdal_ignore_sidecars(tmp_path):
    scene = save(tmp_path / "a.tif", (speckled() * 500).astype("uint8"), **UTM)
    words = *GAMBID, "denoise", scene, "-o", "out.png", *QUICK
    subprocess.run(words, cwd=tmp_path, env=os.environ | {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR"}, check=True)
    with rasterio.open(tmp_path / "out.png") as output:
        assert output.crs == UTM["crs"]
