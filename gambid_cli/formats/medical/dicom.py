"""A DICOM image, cine loop or series. Only its pixels, its geometry and its modality are taken."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import numpy as np
from rasterio.enums import ColorInterp

from gambid_cli.errors import InputError
from gambid_cli.formats.arrays.variable import Region, Variable
from gambid_cli.formats.arrays.writer import check_layout_kept
from gambid_cli.formats.header import BandHeader
from gambid_cli.formats.medical.dicom_frames import Frame, frames_in, quiet_decoding
from gambid_cli.formats.medical.dicom_series import arranged
from gambid_cli.formats.medical.names import DICOM, NIFTI, dicom_files
from gambid_cli.formats.medical.scan import Scan
from gambid_cli.formats.options import ReadOptions
from gambid_cli.formats.profile import Profile, WriterClass

_MODALITIES = {"MR": "mri", "US": "ultrasound", "IVUS": "ultrasound", "SM": "microscopy", "GM": "microscopy"}
_MODALITIES |= dict.fromkeys(("CT", "CR", "DX", "MG", "XA", "RF", "PT", "NM"), "x-ray")
_COLOURS = {1: [ColorInterp.gray], 3: [ColorInterp.red, ColorInterp.green, ColorInterp.blue]}


class _Frames:
    """As an array of (time, slice, colour, row, column), to be read a frame at a time."""

    def __init__(self, frames: list[list[Frame]], name: str) -> None:
        self._frames, self._name = frames, name
        self.shape = len(frames), len(frames[0]), *frames[0][0].shape

    def __getitem__(self, region: Region) -> np.ndarray:
        return self._frames[region[0].start][region[1].start].pixels(self._name)[None, None, *region[2:]]


class DicomFile(Scan):
    def __init__(self, path: str, options: ReadOptions, frames: list[Frame]) -> None:
        with quiet_decoding(path):
            moments, geometry = arranged(frames, path)
        first, is_rescaled = frames[0], any((frame.slope, frame.intercept) != (1, 0) for frame in frames)
        dtype = np.dtype("float32") if is_rescaled else first.pixels(path).dtype.newbyteorder("=")
        bands = tuple(BandHeader(dtype, options.nodata, colour=colour) for colour in _COLOURS[first.shape[0]])
        super().__init__(path, options, [Variable(_Frames(moments, path), "tzcyx", bands, (1, 1, *first.shape))], {})
        self.set_geometry(geometry)
        self.modality, self.is_inverted = _MODALITIES.get(first.modality), first.is_inverted
        self.is_diffusion = len(moments) > 1 and any(frame.is_diffusion for frame in frames)

    def own_writer(self, profile: Profile) -> WriterClass | None:
        if profile.target.suffix.lower() in DICOM:
            raise InputError(f"{profile.target}: gambid does not write DICOM; name the output .tif or .nii.gz")
        if not profile.target.name.lower().endswith(NIFTI):
            return super().own_writer(profile)
        if len(self.variables[0].bands) > 1:
            raise InputError(f"{self.path}: is in colour, which a NIfTI file is not; name the output .tif")
        check_layout_kept(self, profile)
        from gambid_cli.formats.medical.nifti_writer import NiftiWriter

        return partial(NiftiWriter, source=self, header=self._nifti_header())

    def _nifti_header(self) -> Any:
        import nibabel

        header, geometry = nibabel.Nifti1Header(), self.geometry
        moments, slices, _, rows, cols = self.variables[0].array.shape
        header.set_data_shape((cols, rows, slices, moments)[: 3 + (moments > 1)])
        header["pixdim"][1:5] = *(geometry.voxel or (1, 1, 1))[::-1], geometry.seconds or 1
        header.set_xyzt_units("mm" if geometry.voxel else None, "sec" if geometry.seconds else None)
        if geometry.affine is not None:
            header.set_qform(geometry.affine, "scanner")
            header.set_sform(geometry.affine, "scanner")
        return header


@contextmanager
def open_file(path: str, options: ReadOptions) -> Iterator[DicomFile]:
    files = dicom_files(path) if os.path.isdir(path) else [path]
    if not (frames := [frame for file in files for frame in frames_in(file, path)]):
        raise InputError(f"{path}: is DICOM with no image, such as a report or a plan; give the scan itself")
    with closing(DicomFile(path, options, frames)) as file:
        yield file


def read_tags(path: str) -> dict[str, str]:
    return {}
