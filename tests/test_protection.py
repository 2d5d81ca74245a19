"""Nothing of the user's is lost: inputs and their parts, sidecars, permissions. Nothing stale counts as done."""

import os
import stat
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from PIL import Image

from gambid_cli.batch import denoising
from gambid_cli.methods.table import METHODS
from tests.batch_files import QUICK, everything_in
from tests.raster_files import UTM, load, save, speckled

VRT = """<VRTDataset rasterXSize="128" rasterYSize="96"><VRTRasterBand dataType="Float32" band="1"><SimpleSource>
<SourceFilename relativeToVRT="{}">{}</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>"""
NOTE = '<PAMDataset><Metadata><MDI key="NOTE">mine</MDI></Metadata></PAMDataset>'


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(Path("a.tif"), speckled(), **UTM)
    save(Path("envi.img"), speckled(), driver="ENVI")
    Path("a.vrt").write_text(VRT.format(1, "a.tif"))
    Path("outer.vrt").write_text(VRT.format(1, "a.vrt"))
    Path("page.vrt").write_text(VRT.format(0, f"GTIFF_DIR:1:{tmp_path}/a.tif"))


def contents():
    return {name: os.path.isfile(name) and Path(name).read_bytes() for name in everything_in(Path())}


@pytest.mark.parametrize(
    "command",
    [
        "denoise a.tif -o later/../ --overwrite",
        "denoise a.tif -o later/deeper/../../a.tif --overwrite",
        "denoise a.vrt -o a.tif --overwrite",
        "denoise outer.vrt -o linked.tif --overwrite",
        "denoise page.vrt -o a.tif --overwrite",
        "denoise envi.img a.vrt -o ./ --overwrite",
        "denoise envi.img -o a.tif --overwrite --method glr --dictionary a.tif",
        "denoise shown.vrt -o b.tif --preview --overwrite",
        "denoise raw.vrt -o b.tif --report raw.bin",
        "synth a.tif -o later/../ --overwrite",
        "synth a.vrt -o a.tif --overwrite",
        "synth a.vrt -o b.tif --clean-out a.tif --overwrite",
        "match a.vrt @8,8,9,9 --score-map a.tif --overwrite",
        "match a.tif @8,8,9,9 --score-map later/../a.tif --overwrite",
        "match envi.img @8,8,9,9 -o header.txt --overwrite",
        "evaluate a.tif --noisy envi.img -o envi.hdr",
        "evaluate a.tif --noisy envi.img -o later/../envi.hdr",
    ],
)
def test_no_output_replaces_a_file_that_an_input_is_made_of(gambid, command):
    os.link("a.tif", "linked.tif")
    os.link("envi.hdr", "header.txt")
    save(Path("b.preview.png"), (speckled() * 500).astype(np.uint8), driver="PNG")
    Path("shown.vrt").write_text(VRT.format(1, "b.preview.png"))
    Path("raw.bin").write_bytes(b'{"input":' + speckled().tobytes()[9:])
    raw = VRT.replace('band="1"><SimpleSource>', 'subClass="VRTRawRasterBand">').replace("</SimpleSource>", "")
    Path("raw.vrt").write_text(raw.format(1, "raw.bin"))
    before = contents()
    result = gambid(*command.split(), *QUICK * (command.startswith("denoise") and "glr" not in command))
    assert result.exit_code == 2 and "would overwrite" in result.stderr
    assert contents() == before


@pytest.mark.parametrize("command", ["synth --scene sar --size 32 -o", "match envi.img @8,8,9,9 --score-map"])
def test_a_detour_does_not_hide_an_existing_file(gambid, command):
    before = contents()
    assert "--overwrite" in gambid(*command.split(), "later/../a.tif").stderr
    assert contents() == before


@pytest.mark.parametrize(
    "command",
    ["denoise a.tif --method lee -o out.tif", "denoise a.tif --method lee --cog -o out.tif", "synth a.tif -o out.tif"],
)
def test_a_redo_keeps_the_users_sidecars_and_permissions(gambid, command):
    gambid(*command.split())
    Path("out.tif.aux.xml").write_text(NOTE)
    Path("out.tif.ovr").write_text("mine")
    os.chmod("out.tif", 0o640)
    assert gambid(*command.split(), "--looks", 2, *["--overwrite"] * ("synth" in command)).exit_code == 0
    assert (Path("out.tif.aux.xml").read_text(), Path("out.tif.ovr").read_text()) == (NOTE, "mine")
    assert stat.S_IMODE(os.stat("out.tif").st_mode) == 0o640


def test_kept_sidecars_describe_the_new_pixels(gambid):
    gambid("denoise", "a.tif", "-o", "out.tif", *QUICK)
    Path("out.tif.aux.xml").write_text(NOTE)
    save(Path("out.tif.ovr"), load("out.tif")[::2, ::2])
    with rasterio.open("out.tif") as viewed:
        viewed.stats()
    assert "up to date" in gambid("denoise", "a.tif", "-o", "out.tif", *QUICK).stderr
    assert gambid("denoise", "a.tif", "-o", "out.tif", *QUICK, "--out-unit", "db").exit_code == 0
    with rasterio.open("out.tif") as output:
        assert output.tags()["NOTE"] == "mine" and "STATISTICS_MEAN" not in output.tags(1)
        assert output.overviews(1) == [2]
    assert load("out.tif.ovr").mean() == pytest.approx(-10, abs=0.3)


def test_a_pngs_sidecar_gets_the_new_place_and_keeps_the_users_note(gambid):
    greys = (speckled() * 500).astype(np.uint8)
    gambid("denoise", save(Path("b.tif"), greys, **UTM), "-o", "out.png", *QUICK)
    sidecar = Path("out.png.aux.xml")
    sidecar.write_text(sidecar.read_text().replace("</PAMDataset>", NOTE.removeprefix("<PAMDataset>")))
    for crs in ("EPSG:32632", None):
        save(Path("b.tif"), greys, **(UTM | {"crs": crs} if crs else {}))
        os.utime("b.tif", (bool(crs), bool(crs)))
        assert "redone" in gambid("denoise", "b.tif", "-o", "out.png", *QUICK).stderr
        with rasterio.open("out.png") as output:
            assert (output.crs, output.tags()["NOTE"]) == (crs, "mine")
    Image.open("out.png").verify()


CHANGES = {
    "outer.vrt": lambda: (save(Path("a.tif"), speckled(level=5), **UTM), os.utime("a.tif", (0, 0))),
    "envi.img": lambda: Path("envi.hdr").write_text(Path("envi.hdr").read_text() + "data ignore value = 0\n"),
    "a.tif": lambda: Path("a.tif.aux.xml").write_text(NOTE),
}


@pytest.mark.parametrize("source", CHANGES)
def test_a_change_in_any_file_of_an_input_is_noticed(gambid, source):
    commands = ("denoise", source, "-o", "out.tif", *QUICK), ("synth", source, "-o", "noisy.tif")
    for words in commands:
        assert ["up to date" in gambid(*words).stderr for _ in range(2)] == [False, True]
    CHANGES[source]()
    assert "redone, as the input has changed" in gambid(*commands[0]).stderr
    assert "--overwrite" in gambid(*commands[1]).stderr


def test_viewing_an_input_does_not_change_it(gambid):
    gambid("denoise", "a.tif", "-o", "out.tif", *QUICK)
    with rasterio.open("a.tif") as viewed:
        viewed.stats()
    assert os.path.exists("a.tif.aux.xml")
    assert "up to date" in gambid("denoise", "a.tif", "-o", "out.tif", *QUICK).stderr


def test_a_result_of_another_revision_is_redone(gambid, monkeypatch):
    gambid("denoise", "a.tif", "-o", "out.tif", *QUICK)
    monkeypatch.setitem(METHODS, "lee", replace(METHODS["lee"], own_revision=METHODS["lee"].own_revision + 1))
    assert "redone, as the method has been revised" in gambid("denoise", "a.tif", "-o", "out.tif", *QUICK).stderr


@pytest.mark.parametrize("step", ["_measures", "Preview.png"])
def test_a_failure_after_filtering_leaves_no_output(gambid, monkeypatch, step):
    before = contents()
    monkeypatch.setattr(f"{denoising.__name__}.{step}", lambda *args: bytes(1 << 62))
    assert gambid("denoise", "a.tif", "-o", "out.tif", "--preview", *QUICK).exit_code == 1
    assert contents() == before


@pytest.mark.parametrize("level", [0.02, 0.5, 200])
@pytest.mark.parametrize("flags", [(), ("--unit", "db")])
def test_hundredths_of_a_db_keep_their_power_and_their_scale(gambid, level, flags):
    power = speckled(level=level)
    save(Path("b.tif"), np.rint(1000 * np.log10(power)).astype(np.int16))
    result = gambid("denoise", "b.tif", "-o", "out.tif", *flags, "--method", "boxcar")
    assert "hundredths of a dB" in result.stderr
    assert (10 ** (load("out.tif") / 1000)).mean() == pytest.approx(power.mean(), rel=0.01)
    gambid("denoise", "b.tif", "-o", "db.tif", *flags, "--method", "boxcar", "--out-unit", "db")
    assert load("db.tif") == pytest.approx(load("out.tif") / 100, abs=1e-3)


def test_values_that_cannot_be_db_are_refused_on_every_run(gambid):
    save(Path("b.tif"), speckled(level=1e6))
    for _ in range(2):
        result = gambid("denoise", "b.tif", "-o", "out.tif", "--unit", "db", *QUICK)
        assert result.exit_code == 1 and "cannot be dB" in result.stderr
    assert not os.path.exists("out.tif")


@pytest.mark.parametrize("flags", ["", "--cog", "--dtype float64", "--co COMPRESS=LERC --co MAX_Z_ERROR=0.01"])
def test_the_checksum_is_of_pixels_and_tags_and_not_of_how_they_are_stored(gambid, flags):
    words = "denoise", "a.tif", *QUICK, "--tile", 32, *flags.split()
    gambid(*words, "-o", "out.tif")
    rasterio.shutil.copy("out.tif", "packed.tif", compress="lzw")
    assert "up to date" in gambid(*words, "-o", "packed.tif").stderr
    with rasterio.open("packed.tif", "r+") as output:
        output.write(output.read()[:, ::-1])
    assert "edited" in gambid(*words, "-o", "packed.tif", "--window", 5).stderr


def test_a_large_output_is_read_before_it_is_replaced(gambid):
    words = "denoise", save(Path("b.tif"), speckled((700, 700)), **UTM), "-o", "out.tif", *QUICK
    gambid(*words)
    assert "redone" in gambid(*words, "--window", 5).stderr
    with rasterio.open("out.tif", "r+") as output:
        output.write(np.ones((1, 1, 1), np.float32), window=((600, 601), (5, 6)))
    assert "edited" in gambid(*words).stderr
