"""The HTML page of `gambid evaluate`: its text, and what it does in a browser."""

import base64
import re
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote

import imageio.v3 as imageio
import numpy as np
import pytest
import tifffile
from pytest import approx
from scipy.ndimage import uniform_filter

from gambid_cli.metrics.names import SCORES
from gambid_cli.report.gallery import FAULT_COLOURS
from gambid_cli.report.pictures import DecibelStretch
from gambid_cli.simulate.simulation import speckle

CLEAN = np.full((128, 192), 0.1, np.float32)
CLEAN[:, :48] = 0.001
NOISY = CLEAN * speckle(CLEAN.shape, 4)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    images = {"clean": CLEAN, "noisy": NOISY, "blurred": uniform_filter(NOISY, 15)}
    for name, pixels in (images | {"wet": np.where(CLEAN < 0.01, NOISY, CLEAN)}).items():
        tifffile.imwrite(f"{name}.tif", pixels)


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.words = source, [], []
        self.feed(re.sub(r"<(style|script)>.*?</\1>", "", source, flags=re.DOTALL))
        self.text = " ".join(filter(None, self.words))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.words.append(data.strip())

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]

    def pictures(self, name):
        group = re.search(f'<g id="scene0-{name}">(.*?)</g>', self.source)[1]
        return [imageio.imread(base64.b64decode(png)) for png in re.findall(r'base64,([^"]*)', group)]


@pytest.fixture
def page(gambid):
    def run(*words):
        assert gambid("evaluate", *words, "--unit", "intensity", "-o", "page.html").exit_code == 0
        return Page(Path("page.html").read_text())

    return run


def test_the_page_loads_nothing_and_keeps_names_as_text(page):
    name = '<img src=x onerror=f()>&lt;$body".tif'
    tifffile.imwrite(name, CLEAN)
    found = page("blurred.tif", name, "--reference", "clean.tif", "--noisy", "noisy.tif")
    assert found.words.index(f"1. {name}") < found.words.index("2. blurred.tif")
    assert not found.all("img")
    links = [value for _, attributes in found.tags for key, value in attributes.items() if key in ("href", "src")]
    assert all(link.startswith(("#", "data:")) for link in links)
    assert "://" not in found.source and "url(" not in found.source


def test_the_page_speaks_in_words_and_not_in_column_names_or_coordinates(page):
    found = page("wet.tif", "clean.tif", "--noisy", "noisy.tif")
    assert "clean.tif has the least error left. It leaves little noise, removes little structure" in found.text
    assert "2. wet.tif much plainly on 25% of the image little kept" in found.text
    assert "Change of level, dB In the whole image's mean intensity 0 " in found.text
    assert not [name for name in SCORES if "_" in name and name in found.text]
    assert "[" not in found.text


def test_the_saved_regions_give_the_same_page(page):
    first = page("wet.tif", "--noisy", "noisy.tif")
    Path("regions.yaml").write_text(unquote(first.all("a")[0]["href"].partition(",")[2]))
    assert "edges: [[" in Path("regions.yaml").read_text()
    assert page("wet.tif", "--noisy", "noisy.tif", "--regions", "regions.yaml").source == first.source


def test_water_is_grey_and_the_scale_tells_its_level(page):
    found = page("clean.tif", "--noisy", "noisy.tif")
    low, *_, high = (float(word[:-3]) for word in found.words if re.fullmatch(r"-?\d+ dB", word))
    water, land = found.pictures("0")[0][0, [0, -1]]
    assert 25 < water < land < 255
    assert low + (high - low) * np.array([water, land]) / 255 == approx([-30, -10], abs=0.1)


@pytest.mark.parametrize("pixels", [[[0, -1]], [[np.nan]], [[5]], [[1e-30, np.inf]]])
def test_any_values_get_a_stretch(pixels):
    stretch = DecibelStretch.of(np.array(pixels, np.float32))
    assert -np.inf < stretch.low < stretch.high < np.inf


@pytest.mark.parametrize("tile", [48, 512])
def test_the_map_colours_the_water_that_was_left(page, tile):
    (colours,) = page("wet.tif", "--noisy", "noisy.tif", "--tile", tile).pictures("0-faults")
    np.testing.assert_array_equal(colours[..., 3] > 0, CLEAN[::16, ::16] < 0.01)
    assert (colours[:, :3, :3] == FAULT_COLOURS["noise_left"]).all()


def test_a_large_scene_gets_a_detail_at_full_resolution(page):
    tifffile.imwrite("wide.tif", np.tile(NOISY, (1, 8)))
    found = page("wide.tif", "--noisy", "wide.tif")
    assert [picture.shape for picture in found.pictures("0")] == [(43, 512), (128, 640)]
    assert "one pixel in 3" in found.text


def test_a_page_says_when_it_stops_drawing(page, monkeypatch):
    monkeypatch.setattr("gambid_cli.batch.evaluation.MAX_PICTURED", 1)
    found = page("wet.tif", "blurred.tif", "--reference", "clean.tif")
    assert "Only the first 1 of 2 results have pictures" in found.text
    assert len(found.all("image")) == 3


@pytest.mark.parametrize("shape", [(1, 1), (3, 40), (17, 17)])
@pytest.mark.parametrize("flag", ["--noisy", "--reference"])
def test_tiny_images_get_a_page(page, shape, flag):
    tifffile.imwrite("tiny.tif", NOISY[: shape[0], : shape[1]])
    assert page("tiny.tif", flag, "tiny.tif").pictures("0")[0].shape == shape


def test_regions_alone_give_scores_without_pictures(page):
    Path("regions.yaml").write_text("flat: [0, 0, 20, 20]")
    found = page("wet.tif", "blurred.tif", "--regions", "regions.yaml")
    assert "Looks (ENL)" in found.words
    assert not found.all("image")


def test_folders_are_ranked_over_all_their_scenes(page):
    for folder, pixels in (("in", NOISY), ("idle", NOISY), ("best", CLEAN)):
        Path(folder).mkdir()
        for name in "ab":
            tifffile.imwrite(f"{folder}/{name}.tif", pixels)
    words = page("idle", "best", "--noisy", "in").words
    assert words.index("Means over all scenes") < words.index("1. best") < words.index("2. idle")


def test_a_summary_has_means_and_no_pictures(page):
    found = page("wet.tif", "blurred.tif", "--noisy", "noisy.tif", "--summary")
    assert "2 results" in found.words
    assert not found.all("image")


def test_in_a_browser_any_two_results_are_compared_and_zoomed(page):
    pytest.importorskip("playwright")
    from benchmarks.browser import chromium_path, opened

    if not chromium_path():
        pytest.skip("Chromium is not installed")
    page("clean.tif", "wet.tif", "--noisy", "noisy.tif")
    with opened(Path("page.html"), 1200, 900) as tab:
        errors = []
        tab.on("pageerror", errors.append)
        stages = tab.locator(".stage")
        x, y, width, height = stages.first.bounding_box().values()

        def seen(stage, across):
            picture = imageio.imread(stages.nth(stage).screenshot())
            return picture[20:80, int(across * width) - 15 : int(across * width) + 15, :3].astype(float)

        def drag(start, end):
            tab.mouse.move(x + start * width, y + height / 2)
            tab.mouse.down()
            tab.mouse.move(x + end * width, y + height / 2, steps=2)
            tab.mouse.up()

        assert seen(0, 0.4).std() > 5 and seen(0, 0.8).std() == 0
        drag(0.5, 0.95)
        assert seen(0, 0.8).std() > 5

        tab.select_option("[name=left]", label="wet.tif")
        assert seen(0, 0.1).std() > 5 and seen(0, 0.8).std() == 0
        tab.select_option("[name=right]", label="wet.tif")
        red, _, blue = seen(1, 0.1).mean((0, 1))
        assert red > blue + 50
        tab.select_option("[name=layer]", label="Ratio image")
        assert seen(1, 0.1).std() == 0 and seen(1, 0.8).std() > 5

        tab.click("[aria-label='Zoom in']")
        drag(0.2, 0.45)
        for sheet in tab.locator(".stage svg").all():
            assert list(map(float, sheet.get_attribute("viewBox").split())) == approx([24, 32, 96, 64], abs=0.5)
        tab.click("text=Whole scene")
        assert tab.locator(".stage svg").first.get_attribute("viewBox") == "0 0 192 128"
        assert not errors
