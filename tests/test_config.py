import json
import re

import numpy as np
import pytest

from gambid_cli import synthesize
from gambid_cli.commands.documents import load_yaml
from gambid_cli.errors import UsageError
from gambid_cli.formats.table import read_tags
from tests.batch_files import scenes
from tests.conftest import ROOT
from tests.raster_files import load, make_safe, save, speckled


@pytest.fixture
def configured(gambid, tmp_path):
    """Denoise under a config, and give the settings that the output records, or the error."""
    (scene,) = scenes(tmp_path, 1)

    def configured(text, *flags):
        (tmp_path / "c.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        result = gambid("denoise", scene, "-o", tmp_path / "out.tif", *flags, "-c", tmp_path / "c.yaml")
        if result.exit_code == 0:
            return json.loads(read_tags(tmp_path / "out.tif")["GAMBID_SETTINGS"])
        assert result.exit_code == 2 and len(result.stderr.splitlines()) == 1
        assert not (tmp_path / "out.tif").exists()
        return result.stderr

    return configured


def test_the_narrowest_place_wins(configured):
    text = "window: 3\nlooks: 2\nmethod: kuan\ndenoise:\n  window: 5\n  lee: {window: 9}\nfrost: {window: 11}\n"
    assert configured(text)["window"] == 5
    assert configured(text, "--method", "lee")["window"] == 9
    assert configured(text, "--method", "frost")["window"] == 11
    assert configured(text, "--window", 13, "--method", "lee")["window"] == 13
    assert configured(text)["looks"] == 2
    assert "looks" not in configured(text, "--looks", "auto")


def test_another_methods_section_and_another_commands_keys_are_left_alone(configured):
    settings = configured("method: lee\npeak: 255\nsynth: {level: N3}\nfrost: {strength: 2}\ncog: yes", "--no-cog")
    assert settings == {"method": "lee", "window": 7, "noise": "auto", "unit": "auto"}


CLEAN = "method: lee\nsigma: 0.001\nout-unit: db\ncorrelation: 0.1,0.2\nwindow: 11\nco: [COMPRESS=NONE, TILED=NO]\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.upper(),
        "---\n" + CLEAN.replace("0.001", "1e-3").replace("out-unit", "out_unit").replace("11", "011") + "dtype:\n",
        CLEAN.replace("0.1,0.2", "[0.1, '0.2']").replace("[COMPRESS=NONE, TILED=NO]", "{tiled: NO, compress: NONE}"),
        "synth: &shared {sigma: 0.001}\ndenoise: {<<: *shared}\n" + CLEAN.replace("sigma: 0.001\n", ""),
    ],
)
def test_a_config_as_people_save_it_means_the_same(configured, text):
    assert configured(text) == configured(CLEAN) | {"sigma": 0.001, "window": 11, "correlation": [0.1, 0.2]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lokos: 4", "unknown key 'lokos'; the nearest valid one is 'looks'"),
        ("denoise: {peak: 4}", "section denoise: unknown key 'peak'"),
        ("synth: {sceen: sar}", "the nearest valid one is 'scene'"),
        ("lee: {samples: 4}", "section lee: unknown key 'samples'"),
        ("looks: 4\nlooks: 5", "line 2: the key 'looks' is repeated"),
        ("out-unit: db\nOut_Unit: db", "'out-unit' is repeated"),
        ("looks: 4,4", "looks: expected a number above 0, not '4,4'"),
        ("looks: .nan", "looks: expected a number"),
        ("looks: {a: 1}", "looks: expected a value"),
        ("report: [a, b]", "expected one value"),
        ("cog: maybe", "cog: 'maybe' is not a valid boolean"),
        ("memory: 2", "such as 800M or 2G"),
        ("method: lee\nsamples: 9", "--samples would do nothing"),
        ("denoise: lee", "must hold indented"),
        ("looks:4", "a space after each colon"),
        ("a: [1\nb: 2", "not valid YAML"),
        ("looks: 1\n---\nlooks: 2", "2 YAML documents"),
        ("version: 2", "upgrade"),
        ("denoise:\n\tlooks: 2", "line 2: not valid YAML: it has a tab"),
        ("version:\xa01\nlooks: 2", "no-break space"),
        ("a: " + "[" * 17 + "]" * 17, "limit of 16 levels"),
        (b"looks: 4 # caf\xe9\n", "save it as UTF-8"),
    ],
)
def test_a_bad_config_is_refused_in_a_line(configured, text, message):
    assert message in configured(text)


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "limit"),
    [("a: " + "[" * 100_000, "nest"), ("#" * 300_000, "256 KiB"), (LAUGHS, "100000 values"), ("a: &a [*a]", "anchor")],
    ids=["deep", "long", "aliases", "loop"],
)
def test_a_huge_or_deep_file_is_refused(tmp_path, text, limit):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(UsageError, match=limit):
        load_yaml(tmp_path / "c.yaml")


def test_one_file_drives_all_four_commands(gambid, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "c.yaml").write_text(
        "looks: 16\nformat: json\n"
        "synth: {scene: dead-leaves, size: [96, 128], output: noisy.tif, clean-out: truth.tif}\n"
        "denoise: {method: lee, output: out.tif}\nevaluate: {reference: truth.tif}\nmatch: {top: 2}\n"
    )
    for command in (["synth"], ["denoise", "noisy.tif"]):
        assert gambid(*command, "-c", "c.yaml").exit_code == 0
    scores = json.loads(gambid("evaluate", "out.tif", "noisy.tif", "-c", "c.yaml").stdout)
    assert len(scores) == 2 and all(score["psnr"] > 10 for score in scores)
    hits = json.loads(gambid("match", "noisy.tif", "truth.tif@20,30,24,24", "-c", "c.yaml").stdout)
    assert len(hits) == 2 and (hits[0]["row"], hits[0]["col"]) == (20, 30)


def test_the_example_in_the_manual_is_valid(configured):
    (example,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "commands.md").read_text(), re.DOTALL)
    assert configured(example)["window"] == 5


def complex_speckle():
    return (np.random.default_rng(0).normal(size=(96, 128, 2)) @ [1, 1j]).astype(np.complex64)


def noisy_grey(seed=0):
    return np.random.default_rng(seed).poisson(np.repeat([20.0, 80.0], 64) * np.ones((96, 1))).astype(np.float32)


SHIPPED = {
    "sentinel1-grd": (None, "gamma", "db"),
    "sentinel1-slc": (complex_speckle, "gamma", "intensity"),
    "sentinel1-rtc": (speckled, "gamma", "db"),
    "ultrasound": (lambda: synthesize("dead-leaves", size=256, imaging="b-mode"), "ultrasound", "unknown"),
    "mri": (lambda: np.abs(np.repeat([0, 9], 64) + complex_speckle()).astype(np.float32), "rician", "unknown"),
    "microscopy": (noisy_grey, "poisson-gaussian", "unknown"),
}


@pytest.mark.parametrize("name", sorted({path.stem for path in ROOT.glob("configs/*.yaml")} - {"regions"}))
def test_each_shipped_config_works_on_its_kind_of_image(gambid, tmp_path, name):
    make, law, unit = SHIPPED[name]
    source = save(tmp_path / "in.tif", make()) if make else make_safe(tmp_path, "zip")
    config = ROOT / "configs" / f"{name}.yaml"
    result = gambid("denoise", "-c", config, source, "-o", f"{tmp_path}/out/", "--report", "-")
    assert result.exit_code == 0, result.stderr
    line = json.loads(result.stdout.splitlines()[0])
    assert (line["bands"][0]["noise"]["law"], line["bands"][0]["out_unit"]) == (law, unit)
    assert np.isfinite(load(line["output"])).all()


@pytest.mark.parametrize(
    "words", ["denoise in.tif -o out.tif --report run.json", "evaluate in.tif --noisy in.tif -o run.json"]
)
def test_a_config_written_as_json_is_not_taken_for_a_report(gambid, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    assert gambid("synth", "--scene", "sar", "--size", 64, "-o", "in.tif").exit_code == 0
    (tmp_path / "run.json").write_text('{"threads": 1}')
    result = gambid(*words.split(), "-c", "run.json")
    assert result.exit_code == 2 and ("is not a report" in result.stderr or "is an input" in result.stderr)
    assert (tmp_path / "run.json").read_text() == '{"threads": 1}'
