"""The public functions: their keywords, their examples, and that they agree with each other and with the commands."""

import doctest
import inspect
import json
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gambid_cli import InputError, UsageError, api, denoise, estimate_noise, evaluate, match, synthesize
from gambid_cli.commands.main import load_command
from gambid_cli.core.window import Window
from gambid_cli.formats.table import open_image
from gambid_cli.noise.model import Noise
from gambid_cli.pipeline.group_filter import GroupFilter
from gambid_cli.pipeline.plan import make_plan
from gambid_cli.pipeline.settings import Settings
from tests.batch_files import QUICK
from tests.raster_files import load, save, speckled

FUNCTIONS = {"denoise": denoise, "synth": synthesize, "match": match, "evaluate": evaluate}
ABOUT_FILES = {
    *("output", "clean_out", "score_map", "preview", "report", "style", "summary", "overwrite", "dry_run", "quiet"),
    *("dtype", "cog", "co", "calibrate", "keep_thermal_noise", "bbox", "only", "scheduler", "scene"),
}


@pytest.mark.parametrize("command", FUNCTIONS)
def test_a_function_has_the_keywords_of_its_command(command):
    flags = {each.name for each in load_command(command).params if each.expose_value and each.opts[0][0] == "-"}
    assert flags - set(inspect.signature(FUNCTIONS[command]).parameters) <= ABOUT_FILES


@pytest.mark.parametrize("function", [*FUNCTIONS.values(), estimate_noise])
def test_a_docstring_lists_every_parameter_and_its_example_holds(function):
    section = inspect.getdoc(function).partition("Parameters\n----------\n")[2].partition("\n\nReturns\n")[0]
    listed = [name for line in re.findall(r"^\w[\w, ]*\w", section, re.MULTILINE) for name in line.split(", ")]
    assert sorted(listed) == sorted(inspect.signature(function).parameters)
    (examples,) = doctest.DocTestFinder().find(function, globs=dict(vars(api)))
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert attempted and not failed


def test_arrays_need_neither_rasterio_nor_click():
    script = (
        "import sys, gambid_cli as g; x = g.synthesize('sar', size=96, looks=4);"
        "g.evaluate(g.denoise(x), noisy=x); g.match(x, x[:16, :16]); g.estimate_noise(x);"
        "assert not {'rasterio', 'click', 'tifffile'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_run_with_nothing_new_does_not_load_numba(gambid, tmp_path):
    words = ["denoise", str(save(tmp_path / "a.tif", speckled())), "-o", str(tmp_path / "b.tif"), *QUICK]
    assert gambid(*words).exit_code == 0
    script = (
        "import sys; from gambid_cli.commands.main import cli;"
        f"assert cli({words!r}, standalone_mode=False) == 0 and 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def patch_in_nan():
    scene = np.full((2048, 2048), np.nan, np.float32)
    scene[440:580, 950:1090] = speckled((140, 140))
    return scene


def beside_placeholders(scattered):
    scene = speckled((512, 512))
    scene[np.random.default_rng(1).random(scene.shape) < 0.02 if scattered else np.s_[:10]] = -9999
    return scene


@pytest.mark.parametrize("make", [patch_in_nan, lambda: beside_placeholders(True), lambda: beside_placeholders(False)])
def test_estimate_noise_finds_what_a_run_on_the_file_finds(gambid, tmp_path, make):
    found = estimate_noise(make())
    assert (found.law, found.looks) == ("gamma", pytest.approx(4, rel=0.1))
    run = gambid("denoise", save(tmp_path / "a.tif", make()), "-o", tmp_path / "b.tif", "--dry-run")
    assert found.describe() in run.stdout


@pytest.mark.parametrize(
    ("image", "flags"),
    [
        (speckled(), {}),
        (np.sqrt(speckled(looks=1)), {}),
        (10 * np.log10(speckled()), {}),
        (synthesize("structure", size=128, sigma=9), {}),
        (synthesize("structure", size=128, gain=4), {}),
        (synthesize("structure", size=128, noise="rician", sigma=9), {"noise": "rician"}),
    ],
    ids=["intensity", "amplitude", "db", "gaussian", "photons", "rician"],
)
def test_an_estimate_given_back_changes_nothing(image, flags):
    found = estimate_noise(image, **flags)
    assert_array_equal(denoise(image, method="lee", noise=found), denoise(image, method="lee", **flags))


def test_an_estimate_is_obeyed_on_another_image():
    image, told = speckled(), Noise("gamma", 1.0)
    flags = {"noise": "gamma", "looks": 1, "correlation": 0}
    assert_array_equal(denoise(image, noise=told), denoise(image, **flags))
    assert not np.array_equal(denoise(image, noise=told), denoise(image))
    assert match(image, image[8:24, 8:24], noise=told) == match(image, image[8:24, 8:24], **flags)
    assert_array_equal(synthesize(image, noise=told), synthesize(image, looks=1))
    assert_array_equal(denoise(image, noise=Noise("none")), image)
    with pytest.raises(UsageError, match="sets the whole noise"):
        denoise(image, noise=told, looks=2)
    with pytest.raises(UsageError, match="cannot simulate no noise"):
        synthesize(image, noise=Noise("none"))


@pytest.mark.parametrize("out_unit", ["intensity", "db"])
def test_units_bands_and_crops_are_as_in_the_command(gambid, tmp_path, out_unit):
    image = np.sqrt(speckled((3, 96, 128)))
    image[0], image[2, :20], image[2, 50, 50] = 2, 0, -9999
    words = ["--unit", "amplitude", "--out-unit", out_unit, "--bands", "3,1", "--crop", "8,4,80,100", *QUICK]
    assert gambid("denoise", save(tmp_path / "a.tif", image), "-o", tmp_path / "b.tif", *words).exit_code == 0
    result = denoise(image, method="lee", unit="amplitude", out_unit=out_unit, bands=[3, 1], crop=(8, 4, 80, 100))
    assert_array_equal(result, load(tmp_path / "b.tif"))
    assert_allclose(result[1], 4 if out_unit == "intensity" else 10 * np.log10(4), rtol=1e-6)


def test_hits_count_from_the_corner_of_the_whole_image():
    image = synthesize("dead-leaves", size=128, looks=8)
    (hit,) = match(image, image[60:84, 70:94], crop=(40, 50, 70, 70), top=1)
    assert (hit.row, hit.col) == (60, 70)


def test_evaluate_finds_the_unit_as_the_command_does():
    amplitude = np.sqrt(synthesize("sar", size=256, looks=1))
    scores = evaluate(denoise(amplitude, method="boxcar"), noisy=amplitude)
    assert scores["unit"] == "amplitude" and abs(scores["bias_db"]) < 0.05


def test_scores_beside_fill_are_those_of_the_command(gambid, tmp_path):
    noisy = speckled((128, 128))
    noisy[:24], noisy[60, 60] = 0, -9999
    result = denoise(noisy)
    paths = save(tmp_path / "r.tif", result), save(tmp_path / "n.tif", noisy)
    (row,) = json.loads(gambid("evaluate", paths[0], "--noisy", paths[1], "--format", "json").stdout)
    scores = evaluate(result, noisy=noisy)
    assert scores["pixels"] == 104 * 128 - 1
    assert all(scores[name] == row[name] for name in ("pixels", "unit", "enl", "bias_db", "ratio_error"))


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"out_unit": "db", "noise": "gaussian"}, InputError, "needs the input's unit"),
        ({"out_unit": "volts"}, UsageError, "unknown unit"),
        ({"crop": (90, 0, 10, 10)}, InputError, "does not lie within"),
        ({"bands": [0]}, InputError, "count from 1"),
        ({"window": 7.5}, UsageError, "a whole number"),
        ({"memory": 1000}, UsageError, "at least 256M"),
    ],
)
def test_a_keyword_that_cannot_be_obeyed_is_refused(keywords, error, message):
    with pytest.raises(error, match=message):
        denoise(speckled((2, 96, 128)), **keywords)


@pytest.mark.parametrize("method", ["gambid", "genlik"])
def test_a_plan_outlives_its_file_and_filters_a_padded_tile_by_itself(tmp_path, method):
    image = speckled()
    with open_image(save(tmp_path / "a.tif", image)) as source:
        plan = pickle.loads(pickle.dumps(make_plan([source], Settings(method))))
    prepared = GroupFilter.of(plan, plan.groups[0])
    (result,) = prepared.run(np.pad(image, prepared.halo, "symmetric")[None], Window.whole(image.shape))
    assert_array_equal(result.after, denoise(image, method=method))
