"""Polarimetric matrix folders: in and out in one layout, rerun, and refused."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import uniform_filter

import gambid_cli
from gambid_cli.formats.matrix.names import RECORD, element_names
from tests.batch_files import everything_in
from tests.polarimetry import entropy_and_alpha, matrices_of, scattering_classes, two_classes
from tests.raster_files import UTM, load, save

ROWS, COLS = SHAPE = (48, 80)


def header(big_endian):
    fields = {"samples": COLS, "lines": ROWS, "bands": 1, "header offset": 0, "data type": 4, "interleave": "bsq"}
    return "ENVI\n" + "".join(f"{key} = {value}\n" for key, value in (fields | {"byte order": +big_endian}).items())


def save_folder(parent, layout, elements, letter="C"):
    folder = parent / ("scene.data" if layout == "snap" else "matrix")
    folder.mkdir(parents=True)
    names = element_names(letter, int(len(elements) ** 0.5))
    for name, element in zip(names, elements, strict=True):
        if layout == "tiff":
            save(folder / f"{name}.tif", element, **UTM)
        elif layout == "snap":
            element.astype(">f4").tofile(folder / f"{name}.img")
            (folder / f"{name}.hdr").write_text(header(True))
        else:
            element.tofile(folder / f"{name}.bin")
            if layout == "polsarpro":
                (folder / f"{name}.bin.hdr").write_text(header(False))
    if layout == "snap":
        (folder / "tie_point_grids").mkdir()
        (folder / "tie_point_grids" / "latitude.hdr").write_text("ENVI\n")
        (parent / "scene.dim").write_text('<DATA_FILE_PATH href="scene.data/C11.hdr" />')
    elif layout != "tiff":
        (folder / "config.txt").write_bytes(f"Nrow\r\n{ROWS}\r\n---------\r\nNcol\r\n{COLS}\r\n".encode())
    return folder


def load_folder(folder):
    files = [path for path in sorted(folder.iterdir()) if path.suffix in (".bin", ".img", ".tif")]
    files.sort(key=lambda path: (path.name[:3], "imag" in path.name))
    orders = {".bin": "<f4", ".img": ">f4"}
    return np.float32(
        [np.fromfile(f, orders[f.suffix]).reshape(SHAPE) if f.suffix in orders else load(f) for f in files]
    )


@pytest.mark.parametrize(
    ("layout", "letter", "size"), [("polsarpro", "C", 3), ("bare", "T", 3), ("snap", "C", 2), ("tiff", "C", 2)]
)
def test_a_folder_comes_out_in_its_own_layout(gambid, tmp_path, layout, letter, size):
    noisy = two_classes(size, 1, SHAPE)[0]
    noisy[:, :, :10] = 0
    folder = save_folder(tmp_path / "in", layout, noisy, letter)
    assert gambid("denoise", folder, "-o", f"{tmp_path}/out/").exit_code == 0
    assert everything_in(tmp_path / "out") == sorted([*everything_in(tmp_path / "in"), f"{folder.name}/{RECORD}"])
    result = load_folder(tmp_path / "out" / folder.name)
    assert_array_equal(result, gambid_cli.denoise(noisy, matrix=True))
    assert (result[:, :, :10] == 0).all()
    assert np.linalg.eigvalsh(matrices_of(result[:, :, 10:], size), UPLO="U").min() > 0


def test_a_snap_product_follows_its_new_name(gambid, tmp_path):
    save_folder(tmp_path, "snap", two_classes(2, 4, SHAPE)[0])
    for name in ("clean.data", "other.dim"):
        gambid("denoise", tmp_path / "scene.dim", "-o", tmp_path / name)
    assert (tmp_path / "clean.dim").read_text() == '<DATA_FILE_PATH href="clean.data/C11.hdr" />'
    assert (tmp_path / "other.dim").read_text() == '<DATA_FILE_PATH href="other.data/C11.hdr" />'


def test_a_snap_description_is_guarded_like_the_pixels(gambid, tmp_path):
    save_folder(tmp_path, "snap", two_classes(2, 4, SHAPE)[0])
    output = tmp_path / "clean.dim"

    def run(*flags):
        return gambid("denoise", tmp_path / "scene.dim", "-o", output, *flags).stderr

    output.write_text("mine")
    assert "clean.dim: exists, and is not a result" in run()
    run("--overwrite")
    output.unlink()
    assert "is missing" in run() and "method: gambid" in gambid("denoise", "--show-config", output).stdout
    output.write_text("edited")
    assert "has been edited" in run("--strength", 2) and output.read_text() == "edited"


def test_elements_named_one_by_one_stay_a_matrix_that_can_be_evaluated(gambid, tmp_path):
    noisy = two_classes(2, 4, SHAPE)[0]
    folder = save_folder(tmp_path, "polsarpro", noisy)
    gambid("denoise", *folder.glob("*.bin"), "-o", tmp_path / "clean")
    assert_array_equal(load_folder(tmp_path / "clean"), gambid_cli.denoise(noisy, matrix=True))
    rows = json.loads(gambid("evaluate", tmp_path / "clean", "--noisy", folder, "--format", "json").stdout)
    assert rows[0]["band"] == "C11" and abs(rows[0]["bias_db"]) < 0.1


def test_named_bands_are_a_matrix_too(gambid, tmp_path):
    noisy = two_classes(2, 4, SHAPE)[0]
    gambid("denoise", save_folder(tmp_path, "bare", noisy), "-o", tmp_path / "once.tif", "--method", "boxcar")
    assert_allclose(load(tmp_path / "once.tif"), uniform_filter(noisy, (1, 7, 7)), atol=1e-5)
    gambid("denoise", save(tmp_path / "in.tif", noisy, descriptions=element_names("C", 2)), "-o", tmp_path / "out.tif")
    assert_array_equal(load(tmp_path / "out.tif"), gambid_cli.denoise(noisy, matrix=True))


def test_reruns_keep_the_users_files_and_spare_an_edited_element(gambid, tmp_path):
    noisy = two_classes(2, 4, SHAPE)[0]
    folder, out = save_folder(tmp_path, "polsarpro", noisy), tmp_path / "clean"

    def run(*flags):
        line = json.loads(gambid("denoise", folder, "-o", out, "--report", "-", *flags).stdout)
        return line["reason"] or line["error"]

    assert [run(), run()] == ["new", "up to date"]
    (out / "entropy.bin").write_text("mine")
    (out / "C22.bin").unlink()
    assert run() == "a file of it is missing"
    (noisy[3] * 2).tofile(folder / "C22.bin")
    assert run() == "the input has changed"
    assert run("--method", "boxcar") == "the settings have changed"
    assert (out / "entropy.bin").read_text() == "mine"
    noisy[0].tofile(out / "C11.bin")
    assert "has been edited" in run()
    assert "method: boxcar" in gambid("denoise", "--show-config", out).stdout


def test_a_matrix_that_gambid_did_not_make_is_kept(gambid, tmp_path):
    noisy = two_classes(2, 4, SHAPE)[0]
    folder, other = (save_folder(tmp_path / name, "bare", noisy) for name in ("in", "out"))
    assert "is not a result" in gambid("denoise", folder, "-o", other.parent).stderr
    assert "would overwrite the input" in gambid("denoise", folder, "-o", folder.parent, "--overwrite").stderr
    assert_array_equal(load_folder(other), noisy)


@pytest.mark.parametrize(
    ("spoil", "flags", "message"),
    [
        (lambda folder: (folder / "C23_imag.bin").unlink(), "", "this C3 matrix lacks C23_imag"),
        (lambda folder: (folder / "C11.bin").unlink(), "", "lacks C11"),
        (lambda folder: (folder / "C33.bin").write_bytes(bytes(100)), "", "C33.bin: is too short"),
        (lambda folder: (folder / "config.txt").unlink(), "", "nor a config.txt"),
        (lambda folder: (folder / "T11.bin").touch(), "", "does not hold one"),
        (lambda folder: (folder / "config.txt").write_text("Nrow 40 Ncol 80"), "", "longer than config.txt"),
        (id, "--cog --dry-run", "which --cog would change"),
        (id, "--method lee", "use gambid or boxcar"),
        (id, "--out-unit db", "drop --out-unit"),
        (id, "--bands 1", "drop --bands"),
        (id, "--crop 0,0,20,20", "which --crop would change"),
        (id, "--noise poisson", "drop --noise"),
    ],
)
def test_what_would_spoil_a_matrix_is_refused(gambid, tmp_path, spoil, flags, message):
    folder = save_folder(tmp_path, "bare", two_classes(3, 4, SHAPE)[0])
    spoil(folder)
    result = gambid("denoise", folder, "-o", f"{tmp_path}/out/", *flags.split())
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 1 and message in line
    assert everything_in(tmp_path / "out") == []


@pytest.mark.parametrize("looks", [1, 4])
def test_entropy_and_alpha_are_closer_than_a_boxcars_with_sharper_edges(looks):
    noisy, truth, edges = scattering_classes(looks)
    ours, boxcar = (
        np.abs(entropy_and_alpha(gambid_cli.denoise(noisy, matrix=True, method=method)) - entropy_and_alpha(truth))
        for method in ("gambid", "boxcar")
    )
    for part in (edges, ~edges):
        assert (ours[:, part].mean(axis=1) < boxcar[:, part].mean(axis=1)).all()
