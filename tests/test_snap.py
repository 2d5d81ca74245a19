"""SNAP's products and GeoTIFFs, and the way back to SNAP."""

import json
import os
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_array_equal

from gambid_cli import denoise
from tests.batch_files import everything_in, one_line
from tests.cube_files import FLAGS, GIVEN
from tests.raster_files import speckled

POWER = speckled(level=1e4)
AMPLITUDE = np.sqrt(POWER).astype(np.uint16)
SLC = (np.sqrt(POWER) * np.exp(1j * speckled(level=100, seed=1))).astype(np.complex64)
GRD = {
    "Amplitude_VV": (AMPLITUDE, "amplitude"),
    "Intensity_VV": ("Amplitude_VV * Amplitude_VV", "intensity"),
    "Sigma0_VH": (POWER, "intensity"),
    "elevation": (POWER / 2, "meters"),
    "my_index": (POWER / 3, ""),
}
COMPLEX = {
    "i_VV": (SLC.real, "real"),
    "q_VV": (SLC.imag, "imaginary"),
    "Intensity_VV": ("i_VV * i_VV + q_VV * q_VV", "intensity"),
    "Phase_VV": ("atan2(q_VV, i_VV)", "phase"),
    "coh_VV": (POWER / POWER.max(), "coherence"),
}
NOISE = FLAGS[:-1]


@pytest.fixture(autouse=True)
def in_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def header(bands, name="x"):
    files = infos = ""
    for index, (band, (pixels, unit)) in enumerate(bands.items()):
        facts = {"BAND_INDEX": index, "BAND_NAME": band, "PHYSICAL_UNIT": unit, "NO_DATA_VALUE_USED": "true"}
        if isinstance(pixels, str):
            facts |= {"NO_DATA_VALUE": 0, "DATA_TYPE": "float32", "VIRTUAL_BAND": "true", "EXPRESSION": pixels}
        else:
            facts |= {"NO_DATA_VALUE": 0, "DATA_TYPE": pixels.dtype}
            link = f'<DATA_FILE_PATH href="{name}.data/{band}.hdr"/>'
            files += f"<Data_File>{link}<BAND_INDEX>{index}</BAND_INDEX></Data_File>"
        infos += f"<Spectral_Band_Info>{''.join(f'<{k}>{v}</{k}>' for k, v in facts.items())}</Spectral_Band_Info>"
    link = f'<TIE_POINT_GRID_FILE_PATH href="{name}.data/tie_point_grids/latitude.hdr"/>'
    return f"""<?xml version="1.0" encoding="ISO-8859-1"?>
    <Dimap_Document name="{name}.dim"><Raster_Dimensions><NBANDS>{len(bands)}</NBANDS></Raster_Dimensions>
    <Data_Access>{files}<Tie_Point_Grid_File>{link}</Tie_Point_Grid_File></Data_Access>
    <Image_Interpretation>{infos}</Image_Interpretation><Dataset_Sources><MDElem name="Abstracted_Metadata">
    <MDATTR name="SAMPLE_TYPE">COMPLEX</MDATTR><MDATTR name="place">Genève</MDATTR></MDElem></Dataset_Sources>
    </Dimap_Document>""".encode("latin-1")


def save_band(stem, pixels):
    Path(stem).parent.mkdir(parents=True, exist_ok=True)
    pixels.astype(pixels.dtype.newbyteorder(">")).tofile(f"{stem}.img")
    facts = {"samples": pixels.shape[1], "lines": len(pixels), "bands": 1, "interleave": "bsq", "byte order": 1}
    facts |= {"data type": 12 if pixels.dtype == np.uint16 else 4}
    Path(f"{stem}.hdr").write_text("ENVI\n" + "".join(f"{key} = {value}\n" for key, value in facts.items()))


def product(bands, stem="x"):
    for name, (pixels, _) in bands.items():
        if not isinstance(pixels, str):
            save_band(f"{stem}.data/{name}", pixels)
    save_band(f"{stem}.data/tie_point_grids/latitude", POWER[:4, :5])
    Path(f"{stem}.dim").write_bytes(header(bands, Path(stem).name))
    return f"{stem}.dim"


def as_snap_reads(dim):
    """Each band's unit, and its pixels or expression, by the header alone."""
    root, bands = ElementTree.parse(dim).getroot(), {}
    files = {file.findtext("BAND_INDEX"): file[0].get("href") for file in root.iter("Data_File")}
    assert all(Path(dim).parent.joinpath(each.get("href")).exists() for each in root.iterfind(".//*[@href]"))
    for index, info in enumerate(root.iter("Spectral_Band_Info")):
        assert info.findtext("BAND_INDEX") == str(index)
        content = info.findtext("EXPRESSION")
        if content is None:
            file = Path(dim).parent / files.pop(str(index)).replace(".hdr", ".img")
            content = np.fromfile(file, np.dtype(info.findtext("DATA_TYPE")).newbyteorder(">"))
        bands[info.findtext("BAND_NAME")] = content, info.findtext("PHYSICAL_UNIT")
    assert not files and root.findtext("Raster_Dimensions/NBANDS") == str(len(bands))
    return bands, {each.get("name"): each.text for each in root.iter("MDATTR")}


def assert_bands(found, wanted):
    assert list(found) == list(wanted)
    for name, (content, unit) in wanted.items():
        assert_array_equal(found[name][0], np.ravel(content))
        assert found[name][1] == unit


@pytest.mark.parametrize(("source", "output", "dim"), [("in/x.dim", "y.dim", "y.dim"), ("in", "out/", "out/in/x.dim")])
def test_only_the_backscatter_of_a_product_changes(gambid, source, output, dim):
    product(GRD, "in/x")
    assert gambid("denoise", source, "-o", output, *NOISE).exit_code == 0
    bands, metadata = as_snap_reads(dim)
    results = {
        "Amplitude_VV": (denoise(AMPLITUDE, **GIVEN | {"unit": "amplitude"}), "amplitude"),
        "Sigma0_VH": (denoise(POWER, **GIVEN), "intensity"),
    }
    assert_bands(bands, GRD | results)
    assert metadata["place"] == "Genève"
    with rasterio.open(dim.replace(".dim", ".data/Amplitude_VV.img")) as envi:
        assert_array_equal(envi.read(1), results["Amplitude_VV"][0])


def test_decibels_end_the_bands_that_were_computed_from_the_old_unit(gambid):
    assert gambid("denoise", product(GRD), "-o", "y.dim", "--out-unit=db", "--bands=VV", *NOISE).exit_code == 0
    wanted = GRD | {
        "Amplitude_VV": (denoise(AMPLITUDE, **GIVEN | {"unit": "amplitude"}, out_unit="db"), "intensity_db")
    }
    del wanted["Intensity_VV"]
    assert_bands(as_snap_reads("y.dim")[0], wanted)


def test_the_intensity_takes_the_place_of_i_and_q(gambid):
    assert gambid("denoise", product(COMPLEX), "-o", "y.dim", *NOISE).exit_code == 0
    bands, metadata = as_snap_reads("y.dim")
    assert_bands(bands, {"Intensity_VV": (denoise(SLC, **GIVEN), "intensity"), "coh_VV": COMPLEX["coh_VV"]})
    assert metadata["SAMPLE_TYPE"] == "DETECTED" and not list(Path("y.data").glob("[iq]_*"))
    (row,) = json.loads(gambid("evaluate", "y.dim", "--noisy", "x.dim", "--format", "json").stdout)
    assert abs(row["bias_db"]) < 0.1


def test_reruns_and_the_guards(gambid):
    run = "denoise", product(GRD), "-o", "y.dim", *NOISE
    assert gambid(*run).exit_code == 0 and "up to date" in gambid(*run).stderr
    assert "method: lee" in gambid("denoise", "--show-config", "y.dim").stdout
    save_band("x.data/elevation", POWER)
    assert "the input has changed" in gambid(*run).stderr
    assert_array_equal(as_snap_reads("y.dim")[0]["elevation"][0], POWER.ravel())
    save_band("y.data/my_index", POWER)
    assert "has been edited" in one_line(gambid(*run, "--window=5"))
    for output in ("x.dim", "./", "x.data/Sigma0_VH.img"):
        assert "would overwrite" in one_line(gambid("denoise", "x.dim", "-o", output, "--overwrite", *NOISE))


@pytest.mark.parametrize(
    ("harm", "flags", "cause"),
    [
        (lambda: os.truncate("x.dim", 900), (), "truncated"),
        (lambda: os.truncate("x.data/elevation.img", 900), (), "truncated"),
        (lambda: os.remove("x.data/Sigma0_VH.img"), (), "lacks the band Sigma0_VH"),
        (lambda: None, ("--crop", "0,0,64,64"), "Subset in SNAP"),
    ],
)
def test_one_line_and_no_output(gambid, tmp_path, harm, flags, cause):
    product(GRD)
    harm()
    before = everything_in(tmp_path)
    assert cause in one_line(gambid("denoise", "x.dim", "-o", "y.dim", *NOISE, *flags))
    assert everything_in(tmp_path) == before


def test_a_geotiff_of_a_product_holds_its_backscatter(gambid):
    assert gambid("denoise", product(GRD), "-o", "y.tif", "--crop", "0,0,64,64", *NOISE).exit_code == 0
    with rasterio.open("y.tif") as output:
        assert output.descriptions == ("Amplitude_VV", "Sigma0_VH") and output.shape == (64, 64)


def exported_bands(path):
    with tifffile.TiffFile(path) as tiff:
        root = ElementTree.fromstring(tiff.pages.first.tags[65000].value)
    return [(info.findtext("BAND_NAME"), info.findtext("DATA_TYPE")) for info in root.iter("Spectral_Band_Info")]


@pytest.mark.parametrize("flags", [(), ("--co", "BIGTIFF=YES"), ("--co", "ENDIANNESS=BIG")])
def test_a_geotiffs_header_comes_through(gambid, flags):
    pixels = np.array([content for content, _ in COMPLEX.values() if not isinstance(content, str)])
    layout = {"photometric": "minisblack", "planarconfig": "separate", "metadata": None}
    tifffile.imwrite("x.tif", pixels, extratags=[(65000, "s", 0, header(COMPLEX), True)], **layout)
    run = "denoise", "x.tif", "-o", "y.tif", *NOISE, *flags
    assert gambid(*run).exit_code == 0 and "up to date" in gambid(*run).stderr
    assert exported_bands("y.tif") == [("Intensity_VV", "float32"), ("coh_VV", "float32")]
    with rasterio.open("y.tif") as output:
        assert output.descriptions == ("Intensity_VV", "coh_VV")
        assert_array_equal(output.read(), [denoise(SLC, **GIVEN), pixels[2]])


def test_a_real_export_keeps_its_header(gambid, real_data):
    assert gambid("denoise", real_data / "products/snap_export.tif", "-o", "y.tif", *NOISE).exit_code == 0
    assert exported_bands("y.tif") == [(name, "float32") for name in ("red", "green", "blue", "gray")]


def test_a_real_header_keeps_all_of_its_metadata(gambid, real_data):
    with zipfile.ZipFile(real_data / "products/snap_dim_header.zip") as archive:
        Path("x.dim").write_bytes(archive.read(archive.namelist()[0]))
    old = ElementTree.parse("x.dim")
    names = [each.text for each in old.iter("BAND_NAME")]
    for name in names:
        save_band(f"x.data/{name}", 10 * np.log10(POWER) if name.endswith("_db") else POWER)
    assert gambid("denoise", "x.dim", "-o", "y.dim", *NOISE).exit_code == 0
    bands, _ = as_snap_reads("y.dim")
    assert [name for name, (pixels, _) in bands.items() if np.array_equal(pixels, POWER.ravel())] == names[2:]
    assert len({ElementTree.tostring(each.find("Dataset_Sources")) for each in (old, ElementTree.parse("y.dim"))}) == 1
