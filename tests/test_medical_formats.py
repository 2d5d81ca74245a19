"""NIfTI, OME-Zarr and NumPy files, in and out."""

import gzip
import json
import os
import sys

import imageio.v3 as iio
import nibabel
import numpy as np
import pytest
import tifffile
import zarr
from scipy import ndimage

from gambid_cli.formats.medical.label_maps import is_label_map
from tests.medical_files import QUICK, assert_filtered, noisy, save_dicom, save_ome_zarr, save_series
from tests.test_recipes import blocks
from tests.test_ultrasound import screen

AFFINE = np.array([[0, -0.8, 0, 20], [0.5, 0, 0, -30], [0, 0, 2.5, 7], [0, 0, 0, 1]])


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_nifti(name, values, kind=nibabel.Nifti1Image, scaling=(1, 0), order="<"):
    image = kind(values.T, AFFINE, kind.header_class(endianness=order), dtype=values.dtype)
    image.set_qform(AFFINE, "scanner")
    image.header["descrip"] = b"TE=30"
    image.header.set_slope_inter(*scaling)
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension(6, b"my note"))
    image.to_filename(name)


@pytest.mark.parametrize(
    ("name", "shape", "kind", "order"),
    [
        ("a.nii", (3, 24, 32), nibabel.Nifti1Image, ">"),
        ("a.NII.GZ", (2, 3, 24, 32), nibabel.Nifti1Image, "<"),
        ("a.nii.gz", (24, 32), nibabel.Nifti2Image, "<"),
    ],
)
def test_nifti_keeps_its_affine_scaling_and_header(gambid, name, shape, kind, order):
    save_nifti(name, values := noisy(*shape), kind, (0.5, -20), order)
    assert gambid("denoise", name, "-o", "out/", *QUICK).exit_code == 0
    before, after = nibabel.load(name), nibabel.load(f"out/{name}")
    assert_filtered(after.get_fdata().T, values * 0.5 - 20)
    assert type(after) is kind and after.header.extensions[0].content == b"my note"
    changed = {key for key in before.header if before.header[key].tobytes() != after.header[key].tobytes()}
    assert changed == {"datatype", "bitpix"}


def test_a_scaled_nifti_keeps_its_masked_background_and_can_keep_its_type(gambid):
    values = noisy(2, 48, 48)
    values[:, :16] = 40
    save_nifti("a.nii", values, scaling=(0.5, -20))
    for name, flags in ("b.nii", ()), ("c.nii", ("--dtype", "uint16")):
        gambid("denoise", "a.nii", "-o", name, *QUICK, *flags)
        assert not nibabel.load(name).get_fdata().T[:, :16].any()
    assert (nibabel.load("c.nii").dataobj.slope, nibabel.load("c.nii").dataobj.inter) == (0.5, -20)


def test_a_crop_of_a_nifti_stays_in_place_as_nifti_or_tiff(gambid):
    save_nifti("a.nii", values := noisy(3, 40, 48))
    for name in "b.nii", "b.tif":
        gambid("denoise", "a.nii", "-o", name, "--crop", "4,8,30,32", *QUICK)
    expected, header = nibabel.load("a.nii").slicer[8:40, 4:34].affine, nibabel.load("b.nii").header
    assert np.allclose(header.get_sform(), expected) and np.allclose(header.get_qform(), expected, atol=1e-5)
    with tifffile.TiffFile("b.tif") as tiff:
        assert_filtered(tiff.asarray(), values[:, 4:34, 8:40])
        assert (tiff.series[0].axes, tiff.imagej_metadata["spacing"]) == ("ZYX", 2.5)
        assert tiff.pages.first.resolution == pytest.approx((2, 1.25))
        assert np.allclose(json.loads(tiff.pages.first.tags[42112].value.split('RAS">')[1].split("<")[0]), expected)


@pytest.mark.parametrize("layout", ["plane", "volume", "fortran", "colours last"])
def test_npy_keeps_its_axes(gambid, layout):
    values = noisy(24, 32) if layout == "plane" else noisy(2, 3, 24, 32)
    stored = np.moveaxis(values, 1, -1) if layout == "colours last" else values
    np.save("a.npy", np.asfortranarray(stored, ">f8") if layout == "fortran" else stored)
    assert gambid("denoise", "a.npy", "-o", "out/", *QUICK).exit_code == 0
    result = np.load("out/a.npy", mmap_mode="r" if layout == "volume" else None)
    assert_filtered(np.moveaxis(result, -1, 1) if layout == "colours last" else result, values)


@pytest.mark.parametrize("version", [2, 3])
def test_ome_zarr_keeps_its_axes_levels_and_labels(gambid, tmp_path, version):
    save_ome_zarr(tmp_path / "a.ome.zarr", values := noisy(2, 2, 3, 24, 33), version)
    for output in "out/", "a.tif":
        assert gambid("denoise", "a.ome.zarr", "-o", output, *QUICK).exit_code == 0
    before, after = zarr.open_group("a.ome.zarr"), zarr.open_group("out/a.ome.zarr")
    assert_filtered(result := after["0"][:], values)
    assert all(after.attrs[key] == value for key, value in before.attrs.items())
    assert np.allclose(after["1"][..., :16], result[..., :32].reshape(2, 2, 3, 12, 2, 16, 2).mean((4, 6)))
    assert np.array_equal(after["labels/cells/0"], values % 3)
    with tifffile.TiffFile("a.tif") as tiff:
        assert np.array_equal(tiff.asarray(), result.swapaxes(1, 2)) and tiff.series[0].axes == "TZCYX"
        assert [tiff.imagej_metadata[key] for key in ("spacing", "unit", "finterval")] == [0.5, "um", 2]


MAKERS = {
    "a.nii": lambda path: save_nifti(path, noisy(3, 24, 32)),
    "a.nii.gz": lambda path: save_nifti(path, noisy(3, 24, 32)),
    "a.npy": lambda path: np.save(path, noisy(3, 24, 32)),
    "a.zarr": lambda path: save_ome_zarr(path, noisy(1, 2, 2, 24, 32), 2),
    "a.dcm": lambda path: save_dicom(path, noisy(3, 24, 32)),
    "series": lambda path: save_series(path, noisy(3, 24, 32)),
}


def _edit(path):
    if path.suffix == ".zarr":
        zarr.open_group(path)["0"][0, 0, 0, 0, 0] = 1
    elif path.suffix == ".npy":
        np.load(path, mmap_mode="r+")[0, 0, 0] = 1
    elif path.suffix == ".tif":
        tifffile.imwrite(path, tifffile.imread(path) + 1, photometric="minisblack")
    else:
        image = nibabel.load(path, mmap=False)
        nibabel.Nifti1Image(image.get_fdata(), np.eye(4), image.header).to_filename(path)


@pytest.mark.parametrize("name", MAKERS)
def test_an_output_has_a_record_and_neither_it_nor_its_input_is_lost(gambid, tmp_path, name):
    MAKERS[name](tmp_path / name)
    command = "denoise", name, "-o", "out/", *QUICK
    assert gambid(*command).exit_code == 0 and "up to date" in gambid(*command).output
    (output,) = (tmp_path / "out").iterdir()
    assert "method: boxcar" in gambid("denoise", "--show-config", output).output
    assert "the settings have changed" in gambid(*command, "--window", 5).output
    _edit(output)
    assert "--overwrite" in gambid(*command).stderr
    own = next((tmp_path / name).iterdir()) if name == "series" else name
    assert "the input" in gambid("denoise", name, "-o", own, "--overwrite", *QUICK).stderr


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.npy", "a.dcm"])
@pytest.mark.parametrize("kept", [0.02, 0.9])
def test_a_truncated_file_gets_one_line(gambid, tmp_path, name, kept):
    MAKERS[name](tmp_path / name)
    os.truncate(name, int(os.path.getsize(name) * kept))
    (line,) = gambid("denoise", name, "-o", "b.tif", *QUICK).stderr.splitlines()
    assert name in line and "truncated" in line and os.listdir() == [name]


@pytest.mark.parametrize("name", ["a.nii.gz", "a.dcm", "series", "a.zarr"])
def test_a_missing_extra_gets_one_line(gambid, tmp_path, monkeypatch, name):
    MAKERS[name](tmp_path / name)
    for module in [each for each in sys.modules if each.startswith("gambid_cli.formats.medical.")]:
        monkeypatch.delitem(sys.modules, module)
    for library in "nibabel", "pydicom", "zarr":
        monkeypatch.setitem(sys.modules, library, None)
    (line,) = gambid("denoise", name, "-o", "out/").stderr.splitlines()
    assert "pip install 'gambid[medical]'" in line and os.listdir() == [name]


def test_complex_mri_is_not_taken_for_radar(gambid):
    save_nifti("a.nii", noisy(2, 24, 32).astype(np.complex64))
    assert "give its magnitude" in gambid("denoise", "a.nii", "-o", "b.nii").stderr


def test_a_pickle_in_an_npy_is_not_loaded(gambid):
    np.save("a.npy", np.full((8, 8), None))
    assert "give plain numbers" in gambid("denoise", "a.npy", "-o", "b.npy").stderr


def test_a_compressed_output_is_plain_gzip(gambid, tmp_path):
    save_nifti("a.nii", noisy(2, 24, 32))
    gambid("denoise", "a.nii", "-o", "b.nii.gz", *QUICK)
    assert gzip.decompress((tmp_path / "b.nii.gz").read_bytes())[344:347] == b"n+1"


def test_a_diffusion_series_is_sent_to_another_tool(gambid, tmp_path):
    save_nifti("a.nii.gz", noisy(3, 2, 24, 32))
    (tmp_path / "a.bval").write_text("0 1000 1000")
    assert "dwidenoise" in gambid("denoise", "a.nii.gz", "-o", "b.nii", "--volume").stderr
    assert gambid("denoise", "a.nii.gz", "-o", "b.nii", "--no-volume", *QUICK).exit_code == 0


@pytest.mark.parametrize(("values", "is_refused"), [("0 1000 1000", True), ("0 1000", False)])
def test_so_is_one_with_fsls_list_of_b_values_beside_it(gambid, tmp_path, values, is_refused):
    save_nifti("data.nii", noisy(3, 2, 24, 32))
    (tmp_path / "bvals").write_text(values)
    assert ("dwidenoise" in gambid("denoise", "data.nii", "-o", "b.nii", *QUICK).stderr) == is_refused


@pytest.mark.parametrize(
    ("name", "is_kept"),
    [
        *((name, True) for name in ("sub-1_dseg", "aparc+aseg", "t1_mask", "sub-1_part-phase_T2starw", "gre_e2_ph")),
        *((name, False) for name in ("brainmask", "t1_masked", "arterial_phase", "sub-1_part-mag_T2starw")),
    ],
)
def test_labels_and_phase_are_not_averaged(gambid, name, is_kept):
    save_nifti(f"{name}.nii.gz", values := noisy(2, 24, 32))
    assert gambid("denoise", f"{name}.nii.gz", "-o", "b.nii", *QUICK).exit_code == 0
    assert np.array_equal(nibabel.load("b.nii").get_fdata().T, values) == is_kept


def blobs():
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(6, 96, 96)), 3)
    return field / field.std()


@pytest.mark.parametrize("steps", [[-1, -0.3, 0.4, 1.2], [1.0]], ids=["atlas", "lesions"])
def test_a_segmentation_of_any_name_is_not_averaged(gambid, steps):
    labels = np.int16(7 * np.digitize(blobs(), steps))
    labels[0] = 7 * (np.random.default_rng(0).random((96, 96)) < 0.001)  # A slice that only grazes a region.
    save_nifti("a.nii", labels)
    result = gambid("denoise", "a.nii", "-o", "b.nii", "--no-volume", *QUICK)
    assert "labels, by its values" in result.stderr
    assert np.array_equal(nibabel.load("b.nii").get_fdata().T, labels)


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: rng.poisson(0.05, (6, 96, 96)),
        lambda rng: np.rint(rng.normal(3 * blobs(), 0.6)),
        lambda rng: np.rint(rng.normal(100 * blobs(), 10)).clip(-20, 20),
        lambda rng: noisy(6, 24, 24).repeat(4, 1).repeat(4, 2),
    ],
    ids=["few photons", "faint noise", "clipped at both ends", "enlarged"],
)
def test_a_scan_with_many_equal_pixels_is_no_segmentation(make):
    assert not is_label_map(np.float32(make(np.random.default_rng(0))))


def test_a_pet_scan_loses_no_rician_bias(gambid):
    save_nifti("sub-01_pet.nii", counts := np.float32(3 * np.random.default_rng(0).poisson(30 * np.exp(blobs()))))
    result = gambid("denoise", "sub-01_pet.nii", "-o", "b.nii", "--no-volume", "--method", "boxcar")
    assert "poisson" in result.stderr
    assert nibabel.load("b.nii").get_fdata().mean() == pytest.approx(counts.mean(), rel=0.005)


def test_a_nifti_pair_is_told_how_to_become_one_file(gambid):
    nibabel.Nifti1Pair(noisy(2, 24, 32), AFFINE).to_filename("a.img")
    assert "nib-convert" in gambid("denoise", "a.img", "-o", "b.nii").stderr


def test_the_manuals_first_steps(gambid, tmp_path):
    save_nifti("t1.nii.gz", noisy(4, 48, 48))
    save_series(tmp_path / "series", noisy(4, 48, 48))
    save_dicom(tmp_path / "echo.dcm", screen()[0], "RGB", Modality="US")
    iio.imwrite("echo.png", screen()[0])
    tifffile.imwrite("cells.tif", noisy(5, 48, 48), imagej=True, metadata={"axes": "ZYX"})
    save_ome_zarr(tmp_path / "cells.ome.zarr", noisy(1, 1, 2, 32, 48), 3)
    commands = [line.split() for block in blocks("medical.md", "sh") for line in block.splitlines()]
    assert len(commands) > 5
    for command in commands:
        assert gambid(*command[1:]).exit_code == 0 and os.path.exists(command[command.index("-o") + 1])


def test_the_summary_gives_the_noise_of_a_volume_that_starts_blank(gambid):
    save_nifti("a.nii", noisy(8, 24, 32) * np.uint16(np.arange(8) > 1)[:, None, None])
    assert "sigma" in gambid("denoise", "a.nii", "-o", "b.nii", "--method", "boxcar").stderr
