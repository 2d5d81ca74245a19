"""DICOM images, loops and series."""

import gzip
import os
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import tifffile
from pydicom.encaps import encapsulate

from tests.medical_files import PATIENT, QUICK, assert_filtered, noisy, save_dicom, save_series
from tests.test_ultrasound import screen

SHIPPED = Path(pydicom.__file__).with_name("data") / "test_files"


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_series_becomes_a_nifti_in_the_patients_frame(gambid, tmp_path):
    save_series(tmp_path / "in" / "T1", values := noisy(5, 24, 32), RescaleSlope=2, RescaleIntercept=-100)
    assert gambid("denoise", "in", "-o", "out/", *QUICK).exit_code == 0
    image = nibabel.load("out/in/T1.nii.gz")
    assert_filtered(image.get_fdata().T, values * 2.0 - 100)
    expected = [[-0.5, 0, 0, 30], [0, 0, -2.5, -10], [0, -0.8, 0, 50], [0, 0, 0, 1]]
    assert np.allclose(image.get_sform(), expected) and np.allclose(image.get_qform(), expected, atol=1e-5)


def test_repeated_positions_are_a_fourth_axis(gambid, tmp_path):
    for moment, volume in enumerate(values := noisy(2, 3, 24, 32)):
        save_series(tmp_path / "in", volume, InstanceNumber=moment)
    gambid("denoise", "in", "-o", "a.nii", *QUICK)
    assert_filtered(nibabel.load("a.nii").get_fdata().T, values)


def test_a_colour_loop_without_a_suffix_keeps_its_frames_timing_and_overlay(gambid, tmp_path):
    picture, drawn, tissue = screen()
    save_dicom(tmp_path / "exam" / "IM.001", np.stack([picture] * 2), "RGB", Modality="US", FrameTime=40)
    save_dicom(tmp_path / "exam" / "IM.002", picture[..., 0].copy(), Modality="US")
    result = gambid("denoise", "exam", "-o", "out/", "--method", "boxcar")
    assert result.stderr.count("ultrasound") >= 2 and sorted(os.listdir("out/exam")) == ["IM.001.tif", "IM.002.tif"]
    with tifffile.TiffFile("out/exam/IM.001.tif") as tiff:
        assert (tiff.series[0].axes, tiff.imagej_metadata["finterval"]) == ("TCYX", 0.04)
        frame = np.moveaxis(tiff.asarray()[1], 0, -1)
    assert np.array_equal(frame[drawn], picture[drawn]) and frame[tissue].std() < 0.7 * picture[tissue].std()


@pytest.mark.parametrize("output", ["a.nii.gz", "a.tif"])
def test_no_patient_field_reaches_an_output_a_report_or_a_message(gambid, tmp_path, output):
    folder = save_series(tmp_path / "Zelda Quill ID7741902", noisy(3, 24, 32))
    result = gambid("denoise", folder, "-o", output, "--report", "r.jsonl", "--preview", *QUICK)
    stored = Path(output).read_bytes()
    texts = [gzip.decompress(stored) if output.endswith("gz") else stored, next(Path().glob("*.png")).read_bytes()]
    texts += [gambid("denoise", "--show-config", output).output.encode()]
    texts += [text.replace(str(folder), "").encode() for text in (result.output, Path("r.jsonl").read_text())]
    assert not [word for word in ("Zelda", "Quill", *PATIENT.values()) for text in texts if word.encode() in text]


def _change(file, **fields):
    dataset = pydicom.dcmread(file)
    dataset.update(fields)
    dataset.save_as(file)


def _encode(file, syntax):
    dataset = pydicom.dcmread(file)
    dataset.file_meta.TransferSyntaxUID, dataset.PixelData = syntax, encapsulate([b"no picture"])
    dataset.save_as(file)


FAULTS = {
    "mixed sizes": lambda file: _change(file, Rows=12, Columns=64),
    "a slice is missing after number 2": lambda file: file.unlink(),
    "missing or repeated": lambda file: _change(file, ImagePositionPatient=[-30, 10, 50]),
    "2 series": lambda file: _change(file, SeriesInstanceUID="1.2.4"),
    "differ in orientation": lambda file: _change(file, ImageOrientationPatient=[1, 0, 0, 0, 1, 0]),
    "holds phase": lambda file: _change(file, ImageType=["ORIGINAL", "PRIMARY", "P", "ND"]),
    "no installed decoder": lambda file: _encode(file, pydicom.uid.JPEGLosslessSV1),
    "has no decoder": lambda file: _encode(file, pydicom.uid.MPEG4HP41),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_series_gets_one_line_and_nothing_is_written(gambid, tmp_path, fault):
    files = save_series(tmp_path / "in", noisy(5, 24, 32)).iterdir()
    FAULTS[fault](next(file for file in files if pydicom.dcmread(file).ImagePositionPatient[1] == 15))
    result = gambid("denoise", "in", "-o", "out/", *QUICK)
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 1 and fault in line and os.listdir() == ["in"]


@pytest.mark.parametrize("name", ["MR_small_RLE", "MR_small_bigendian", "MR_small_jp2klossless"])
def test_each_encoding_gives_the_same_result(gambid, name):
    for each in name, "MR_small":
        gambid("denoise", SHIPPED / f"{each}.dcm", "-o", "out/", *QUICK)
    assert np.array_equal(tifffile.imread(f"out/{name}.tif"), tifffile.imread("out/MR_small.tif"))


def test_the_modality_rules_out_other_laws(gambid, tmp_path):
    speckle = np.random.default_rng(0).gamma(4, 100, (96, 96)).astype(np.uint16)
    laws = {"MR": ("rician", "gaussian"), "US": ("ultrasound",)}
    for modality, allowed in laws.items():
        save_dicom(tmp_path / "a.dcm", speckle, Modality=modality)
        assert any(f", {law}," in gambid("denoise", "a.dcm", "-o", "b.tif", "--dry-run").output for law in allowed)


@pytest.mark.parametrize("syntax", ["ImplicitVRLittleEndian", "DeflatedExplicitVRLittleEndian", "RLELossless"])
def test_the_frames_of_a_file_share_one_reading_of_its_header(gambid, tmp_path, monkeypatch, syntax):
    dataset = pydicom.dcmread(save_dicom(tmp_path / "a.dcm", values := noisy(20, 24, 32)))
    if (uid := getattr(pydicom.uid, syntax)).is_compressed:
        dataset.compress(uid)
    dataset.file_meta.TransferSyntaxUID = uid
    dataset.save_as("a.dcm", enforce_file_format=True)
    reads, read = [], pydicom.dcmread
    monkeypatch.setattr(pydicom, "dcmread", lambda *args, **options: reads.append(1) or read(*args, **options))
    assert gambid("denoise", "a.dcm", "-o", "b.tif", *QUICK).exit_code == 0
    assert_filtered(tifffile.imread("b.tif"), values)
    assert uid.is_deflated or len(reads) < len(values)


def test_a_report_among_an_exams_images_is_skipped(gambid, tmp_path):
    save_dicom(tmp_path / "exam" / "IM1", noisy(24, 32), Modality="US")
    shutil.copy(SHIPPED / "test-SR.dcm", "exam/SR1")
    result = gambid("denoise", "exam", "-o", "out/", *QUICK)
    assert result.exit_code == 0 and "1 done, 1 skipped" in result.stderr
    assert "no image" in gambid("denoise", "exam/SR1", "-o", "out/").stderr


def test_a_zipped_series_without_suffixes_is_to_be_unpacked(gambid, tmp_path):
    shutil.make_archive("exam", "zip", ".", save_series(tmp_path / "in", noisy(3, 24, 32)).name)
    (line,) = gambid("denoise", "exam.zip", "-o", "out/").stderr.splitlines()
    assert "unpack it, and give its folder" in line and not os.path.exists("out")


@pytest.mark.parametrize("b", [0, 1000])
@pytest.mark.parametrize(
    ("vendor", "tag", "kind", "rest"),
    [("SIEMENS", 0x0019100C, "IS", []), ("GE MEDICAL", 0x00431039, "IS", [8, 0]), ("Philips", 0x20011003, "FL", [])],
)
def test_each_vendors_diffusion_series_is_known(gambid, tmp_path, vendor, tag, kind, rest, b):
    for moment, volume in enumerate(noisy(2, 2, 24, 32)):
        save_series(tmp_path / "in", volume, InstanceNumber=moment, Manufacturer=vendor)
    for file in (tmp_path / "in").iterdir():
        dataset = pydicom.dcmread(file)
        dataset.add_new(tag, kind, [b * dataset.InstanceNumber, *rest])
        dataset.save_as(file)
    assert ("dwidenoise" in gambid("denoise", "in", "-o", "a.nii", *QUICK).stderr) == bool(b)


def test_a_dicom_output_is_refused_with_the_formats_that_serve(gambid, tmp_path):
    result = gambid("denoise", save_dicom(tmp_path / "a.dcm", noisy(24, 32)), "-o", "b.dcm", *QUICK)
    assert "does not write DICOM" in result.stderr and os.listdir() == ["a.dcm"]


def test_an_inverted_radiograph_is_never_shown_as_its_negative(gambid, tmp_path):
    save_dicom(tmp_path / "a.dcm", noisy(24, 32), "MONOCHROME1")
    assert "name the output .tif" in gambid("denoise", "a.dcm", "-o", "b.png", *QUICK).stderr
    gambid("denoise", "a.dcm", "-o", "b.tif", *QUICK)
    with tifffile.TiffFile("b.tif") as tiff:
        assert tiff.pages[0].photometric == tifffile.PHOTOMETRIC.MINISWHITE
