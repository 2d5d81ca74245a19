"""Small NIfTI, DICOM and OME-Zarr files."""

import numpy as np
import pydicom
import zarr
from pydicom.dataset import Dataset, FileMetaDataset

QUICK = "--method", "boxcar", "--window", 3, "--noise", "gaussian", "--sigma", 10, "--correlation", 0
PATIENT = {
    "PatientName": "Quill^Zelda",
    "PatientID": "ID7741902",
    "PatientBirthDate": "19310417",
    "SeriesDescription": "Zelda follow-up",
    "InstitutionName": "Saint Quill",
}


def noisy(*shape, seed=0):
    """Each plane has its own level, so that a mix-up of planes shows."""
    levels = 200 + 40 * np.arange(np.prod(shape[:-2], dtype=int)).reshape(*shape[:-2], 1, 1)
    return np.rint(np.random.default_rng(seed).normal(levels, 10, shape)).astype(np.uint16)


def assert_filtered(result, values):
    assert result.shape == values.shape
    assert np.allclose(result.mean((-2, -1)), values.mean((-2, -1)), rtol=0.01)
    assert (result.std((-2, -1)) < 0.6 * values.std((-2, -1))).all()


def save_dicom(path, values, photometric="MONOCHROME2", **fields):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.SOPClassUID, dataset.SeriesInstanceUID, dataset.Modality = pydicom.uid.MRImageStorage, "1.2.3", "MR"
    dataset.set_pixel_data(values, photometric, 8 * values.itemsize)
    dataset.update(PATIENT | fields)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def save_series(folder, volume, step=2.5, **fields):
    """Coronal slices, under names and numbers that say nothing of their order."""
    for number, at in enumerate(np.random.default_rng(0).permutation(len(volume)).tolist()):
        place = {"ImagePositionPatient": [-30, 10 + step * at, 50], "ImageOrientationPatient": [1, 0, 0, 0, 0, -1]}
        place |= {"PixelSpacing": [0.8, 0.5], "InstanceNumber": number}
        save_dicom(folder / f"1.2.{fields.get('InstanceNumber', 3)}.{number}", volume[at], **place | fields)
    return folder


def save_ome_zarr(path, values, version):
    """Of (time, channel, z, y, x), with a second level and labels."""
    axes = [{"name": "t", "type": "time", "unit": "second"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    scales = [[2, 1, 0.5, 0.2 * factor, 0.2 * factor] for factor in (1, 2)]
    levels = [
        {"path": str(at), "coordinateTransformations": [{"type": "scale", "scale": scale}]}
        for at, scale in enumerate(scales)
    ]

    def attrs(facts):
        return {"ome": {"version": "0.5", **facts}} if version == 3 else facts

    pyramid = {"multiscales": [{"axes": axes, "datasets": levels} | ({"version": "0.4"} if version == 2 else {})]}
    root = zarr.create_group(path, zarr_format=version, attributes=attrs(pyramid))
    labels = root.create_group("labels", attributes=attrs({"labels": ["cells"]}))
    cells = labels.create_group("cells", attributes=attrs(pyramid | {"image-label": {}}))
    layout = {"dimension_names": list("tczyx")} if version == 3 else {}
    layout |= {"chunk_key_encoding": {"name": "v2", "separator": "/"}} if version == 2 else {}
    for group, data in (root, values), (cells, values % 3):
        for name, level in ("0", data), ("1", data[..., ::2, ::2]):
            group.create_array(name, data=level, chunks=(1, 1, 2, 16, 16), **layout)
    return path
