import csv
import io
import json

import imageio.v3 as imageio
import numpy as np
import pytest
import rasterio
from rasterio.control import GroundControlPoint
from rasterio.warp import transform

from gambid_cli import match
from tests.planting import RING, SHIP, places_of, planted, speckle
from tests.raster_files import UTM, load, save

PLACES = [(30, 200), (250, 40)]
POWER = planted(np.full((300, 280), 0.02), SHIP, PLACES, [0.02, 2.0], [1.2, 0.8]) * speckle((300, 280), 4)


@pytest.fixture
def scene(tmp_path):
    return save(tmp_path / "scene.tif", POWER, **UTM)


@pytest.fixture
def ship(tmp_path):
    return save(tmp_path / "shapes" / "ship.tif", SHIP)


@pytest.fixture
def hits(gambid):
    def run(*args):
        result = gambid("match", *args, "--format", "json")
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    return run


def test_hits_have_pixel_and_map_coordinates_and_agree_with_the_array_function(hits, scene, ship):
    found = hits(scene, ship)
    assert [hit["score"] for hit in found] == [hit.score for hit in match(POWER, SHIP)]
    best = found[0]
    assert (best["template"], best["row"], best["col"]) == ("ship.tif", 30, 200)
    assert (best["x"], best["y"]) == (500000 + 10 * 212, 4000000 - 10 * 42)
    assert best["contrast"] == pytest.approx(1.2, abs=0.1)


def test_every_format_holds_the_same_hits(gambid, scene, ship, tmp_path):
    table = gambid("match", scene, ship, "--top", 2, "-q")
    assert table.stderr == ""
    assert table.stdout.splitlines()[1].split()[:3] == ["ship.tif", "30", "200"]
    rows = csv.DictReader(io.StringIO(gambid("match", scene, ship, "--top", 2, "--format", "csv").stdout))
    assert [(int(row["row"]), int(row["col"])) for row in rows] == PLACES
    assert gambid("match", scene, ship, "--top", 2, "-o", tmp_path / "hits.GeoJSON").stdout == ""
    features = json.loads((tmp_path / "hits.GeoJSON").read_text())["features"]
    assert places_of(feature["properties"] for feature in features) == PLACES
    (lon,), (lat,) = transform(UTM["crs"], "EPSG:4326", [502120], [3999580])
    assert features[0]["geometry"] == {"type": "Point", "coordinates": pytest.approx([lon, lat], abs=1e-9)}


@pytest.mark.parametrize("style", ["table", "json", "csv", "geojson"])
def test_no_hit_is_not_an_error(gambid, ship, tmp_path, style):
    result = gambid("match", save(tmp_path / "flat.tif", np.ones((50, 50), "f4"), **UTM), ship, "--format", style)
    assert (result.exit_code, "no hits" in result.stderr, "ship" in result.stdout) == (0, True, False)


def test_a_scene_with_ground_control_points_is_located_by_them(hits, ship, tmp_path):
    gcps = [
        GroundControlPoint(r, c, 10 + c / 1e3 + r / 1e4, 50 - r / 1e3) for r in (0, 150, 300) for c in (0, 140, 280)
    ]
    path = save(tmp_path / "grd.tif", POWER, gcps=gcps, crs="EPSG:4326")
    (hit,) = hits(path, ship, "--top", 1, "--score-map", tmp_path / "map.tif")
    assert (hit["x"], hit["y"], hit["lon"], hit["lat"]) == pytest.approx((10.2162, 49.958) * 2)
    with rasterio.open(tmp_path / "map.tif") as written:
        assert len(written.gcps[0]) == 9


def test_the_score_map_peaks_on_the_centre_of_each_hit(hits, scene, ship, tmp_path):
    found = hits(scene, ship, "--top", 2, "--score-map", tmp_path / "map.tif", "--preview", tmp_path / "hits.png")
    with rasterio.open(tmp_path / "map.tif") as written:
        assert (written.crs, written.transform, written.shape) == (UTM["crs"], UTM["transform"], POWER.shape)
        scores = written.read(1)
        assert [scores[written.index(hit["x"], hit["y"])] for hit in found] == pytest.approx(
            [h["score"] for h in found]
        )
    assert np.nanmax(scores) == pytest.approx(found[0]["score"])
    assert np.isfinite(scores).sum() == 277 * 257
    picture = imageio.imread(tmp_path / "hits.png")
    is_marked = picture[..., 0] > picture[..., 2].astype(int) + 100
    assert is_marked[3 * 30 - 2, 3 * 200 : 3 * 224].all()
    assert not is_marked[400:600, :840].any()


@pytest.mark.parametrize(("name", "stored"), [("amplitude", np.sqrt), ("db", lambda power: 10 * np.log10(power))])
def test_the_unit_changes_no_hit(hits, scene, ship, tmp_path, name, stored):
    image = save(tmp_path / "other.tif", stored(POWER))
    cut = save(tmp_path / "cut.tif", stored(SHIP / 50))
    expected, found = hits(scene, ship, "--top", 2), hits(image, cut, "--top", 2)
    assert places_of(found) == PLACES
    for key in ("score", "contrast"):
        assert [hit[key] for hit in found] == pytest.approx([hit[key] for hit in expected], rel=0.02)
    drawing = save(tmp_path / "drawn.png", np.uint16(65535 * (SHIP > 1)), driver="PNG")
    assert places_of(hits(image, drawing, "--top", 2, "--unit", name)) == PLACES


def test_templates_may_be_folders_and_windows(hits, scene, ship, tmp_path):
    save(ship.with_name("ring.tif"), RING)
    assert {hit["template"] for hit in hits(scene, ship.parent, "--top", 2)} == {"ship.tif"}
    own = hits(scene, "@30,200,24,24", "--top", 2)
    assert (places_of(own), own[0]["misfit"]) == (PLACES, pytest.approx(0, abs=0.01))
    other = save(tmp_path / "earlier.tif", 10 * np.log10(POWER[:100]))
    assert places_of(hits(scene, f"{other}@30,200,24,24", "--top", 2)) == PLACES


def test_a_crop_limits_the_search_but_positions_stay_those_of_the_file(hits, scene):
    (hit,) = hits(scene, "@30,200,24,24", "--crop", "200,10,100,100", "--top", 1)
    assert (hit["row"], hit["col"], hit["x"], hit["y"]) == (250, 40, 500520, 3997380)


def test_bands_fill_and_a_config_are_honoured(gambid, hits, ship, tmp_path):
    bands = np.stack([speckle(POWER.shape, 4, seed=1), POWER])
    bands[:, :, :30] = 0
    path = save(tmp_path / "dual.tif", bands, descriptions=("VV", "VH"))
    (tmp_path / "recipe.yaml").write_text("window: 7\nmatch:\n  bands: vh\n  top: 40\n")
    found = hits(path, ship, "-c", tmp_path / "recipe.yaml")
    assert (places_of(found[:2]), len(found)) == (PLACES, 40)
    assert min(hit["col"] for hit in found) >= 28
    assert "dual.tif, VV:" in gambid("match", path, ship).stderr


def test_transparent_pixels_of_a_template_are_left_out(hits, scene, tmp_path):
    picture = np.uint8(np.dstack([SHIP * 25, np.full(SHIP.shape, 255)]))
    picture[:5] = (255, 0)
    imageio.imwrite(tmp_path / "ship.png", picture)
    found = hits(scene, tmp_path / "ship.png", "--top", 2, "--unit", "intensity")
    assert (places_of(found), found[0]["contrast"]) == (PLACES, pytest.approx(1.2, abs=0.1))


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        ("scene.tif flat.tif", 1, "flat.tif: the template is flat"),
        ("scene.tif void.tif", 1, "void.tif: the template is all nodata"),
        ("shapes/ship.tif scene.tif", 1, "scene.tif: the template is 300x280 pixels, larger than the 24x24 image"),
        ("void.tif shapes", 1, "void.tif: has nothing to search"),
        ("scene.tif missing.tif", 1, "missing.tif: no such file"),
        ("scene.tif empty", 1, "empty: no template there"),
        ("scene.tif @290,0,24,24", 1, "does not lie within"),
        ("flat.tif shapes --format geojson", 1, "use --format json"),
        ("scene.tif @1,2,3", 2, "@ROW,COL,HEIGHT,WIDTH"),
        ("scene.tif shapes --bands 1,2", 2, "one band"),
        ("scene.tif shapes --score-map ./scene.tif --overwrite", 2, "would overwrite the input"),
        ("scene.tif shapes -o shapes/ship.tif --format csv --overwrite", 2, "would overwrite the input"),
        ("scene.tif shapes --score-map flat.tif", 2, "pass --overwrite"),
        ("scene.tif shapes --score-map a.png", 2, ".tif file"),
        ("scene.tif shapes -o a.png --format csv --preview a.png", 2, "a file each"),
        ("scene.tif shapes --score-map map.tif -o flat.tif/hits.csv", 1, "cannot be written"),
    ],
)
def test_a_refusal_is_one_line_and_leaves_every_file_as_it_was(gambid, scene, ship, monkeypatch, words, code, message):
    monkeypatch.chdir(scene.parent)
    save(scene.with_name("flat.tif"), np.ones((30, 30), "f4"))
    save(scene.with_name("void.tif"), np.full((30, 30), -9999, "f4"), nodata=-9999)
    scene.with_name("empty").mkdir()
    before = {path: path.read_bytes() for path in scene.parent.rglob("*") if path.is_file()}
    result = gambid("match", *words.split())
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (code, "", 1)
    assert message in result.stderr
    assert {path: path.read_bytes() for path in scene.parent.rglob("*") if path.is_file()} == before


def test_a_window_of_one_real_date_is_found_in_another(hits, real_data):
    first, second = sorted((real_data / "sar" / "stack_s1_1look_lely").glob("*.tif"))[:2]
    power = load(first)[12:-12, 12:-12]
    row, col = np.unravel_index(power.argmax(), power.shape)
    (hit,) = hits(second, f"{first}@{row},{col},24,24", "--top", 1)
    assert (hit["row"], hit["col"]) == pytest.approx((row, col), abs=1)
