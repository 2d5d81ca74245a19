"""A format is one module and one row. This module is one: a band as JSON, with its tags."""

import json
from contextlib import nullcontext
from pathlib import Path

import numpy as np
from numpy.testing import assert_array_equal

from gambid_cli import denoise
from gambid_cli.formats.file import ImageFile
from gambid_cli.formats.header import BandHeader, Header
from gambid_cli.formats.table import FORMATS, Format
from tests.batch_files import QUICK
from tests.raster_files import load, speckled

ROW = Format(__name__, (".pixels",), f"{__name__}:JsonWriter", (".pixels",))


class JsonFile(ImageFile):
    def __init__(self, path, options):
        self._pixels = pixels_in(path)
        header = Header(self._pixels.shape, (BandHeader(nodata=options.nodata),), self._pixels.shape)
        super().__init__(path, options, [header], read_tags(path))

    def _read_numbers(self, layer, window):
        return self._pixels[window.slices].copy()


class JsonWriter:
    def __init__(self, path, profile):
        self._path, self._tags, self._pixels = path, profile.tags, np.empty(profile.grid.shape, profile.dtype)

    def write(self, index, window, stored):
        self._pixels[window.slices] = stored

    def finish(self, hidden):
        self._path.write_text(json.dumps({"tags": self._tags, "pixels": self._pixels.tolist()}))

    def close(self):
        pass


def open_file(path, options):
    return nullcontext(JsonFile(path, options))


def read_tags(path):
    return json.loads(Path(path).read_text())["tags"]


def pixels_in(path):
    return np.float32(json.loads(Path(path).read_text())["pixels"])


def test_a_new_format_is_found_filtered_written_skipped_and_scored(gambid, tmp_path, monkeypatch):
    monkeypatch.setitem(FORMATS, "JSON", ROW)
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    Path("in/a.pixels").write_text(json.dumps({"tags": {}, "pixels": speckled().tolist()}))
    assert gambid("denoise", "in", "-o", "out/", *QUICK).exit_code == 0
    assert_array_equal(pixels_in("out/in/a.pixels"), denoise(speckled(), method="lee"))
    assert "up to date" in gambid("denoise", "in", "-o", "out/", *QUICK).stderr
    assert gambid("denoise", "in/a.pixels", "-o", "a.tif", "--crop", "8,8,64,64", *QUICK).exit_code == 0
    assert_array_equal(load("a.tif"), denoise(speckled()[8:72, 8:72], method="lee"))
    (row,) = json.loads(gambid("evaluate", "out/in/a.pixels", "--noisy", "in/a.pixels", "--format", "json").stdout)
    assert row["method"] == "lee" and row["enl"] > 4 * row["enl_noisy"]
