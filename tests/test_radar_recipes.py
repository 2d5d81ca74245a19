"""The manual's two radar analyses, from the download to the map."""

import re
from pathlib import Path

import numpy as np
import rasterio

from tests.conftest import ROOT
from tests.raster_files import load
from tests.sentinel_files import CLEARING, LAKE, SHAPE, make_flooded_product, save_forest_date
from tests.test_recipes import shell


def recipe(heading):
    section = (ROOT / "docs/recipes.md").read_text().partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)


def test_the_flood_map_shows_the_water_on_both_sides_of_the_seam(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_flooded_product(tmp_path)
    command, script = recipe("A flood map from a GRD")
    assert shell(command).returncode == 0
    exec(script, {})
    with rasterio.open("water.tif") as dataset:
        water = dataset.read(1)
        lon, lat = np.reshape(dataset.xy(*np.indices(water.shape).reshape(2, -1)), (2, *water.shape))
    rows, cols = (46 - lat) * SHAPE[0], (lon - 10) * SHAPE[1]
    truth = (LAKE.row < rows) & (rows < LAKE.bottom) & (LAKE.col < cols) & (cols < LAKE.right)
    assert ((water == 1) & truth).sum() / ((water == 1) | truth).sum() > 0.93


def test_the_night_after_a_clearing_writes_one_date_and_finds_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command, script = recipe("Nightly forest loss")
    for day in range(6):
        save_forest_date(tmp_path, day)
    assert shell(command).stderr.endswith("12 done\n")
    save_forest_date(tmp_path, 6, is_cleared=True)
    assert shell(command).stderr.endswith("12 skipped, 2 done\n")
    exec(script, {})
    (loss,) = (load(path) == 1 for path in Path().glob("loss-*.tif"))
    assert loss[CLEARING.slices].mean() > 0.8 and loss.sum() < 1.2 * CLEARING.pixels
