"""NIfTI 1 and 2, plain or compressed. Its first axis gives the columns, its second the rows, its third the slices."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.window import Window
from gambid_cli.errors import InputError
from gambid_cli.formats.archives import open_bytes
from gambid_cli.formats.arrays.file import decoding
from gambid_cli.formats.arrays.variable import Variable
from gambid_cli.formats.arrays.writer import check_layout_kept
from gambid_cli.formats.checksums import CHECKSUM_TAG
from gambid_cli.formats.header import BandHeader
from gambid_cli.formats.medical.bare_array import BareArray, inflated
from gambid_cli.formats.medical.label_maps import is_label_map
from gambid_cli.formats.medical.names import NIFTI
from gambid_cli.formats.medical.nifti_writer import GZIP_WITH_COMMENT, TAGS_MARK, NiftiWriter
from gambid_cli.formats.medical.scan import Geometry, Scan
from gambid_cli.formats.options import ReadOptions
from gambid_cli.formats.parts import digest
from gambid_cli.formats.profile import Profile, WriterClass

_HEADER_TAG = "GAMBID_HEADER"
"""A digest that is never stored. With it, an output's checksum also shows an edit of the header."""
_LABELS, _FIRST_CIFTI = (1002, 1003), 3000
_UNITS, _SECONDS = {1: "m", 3: "um"}, {8: 1, 16: 1e-3, 24: 1e-6}
"""By the codes in `xyzt_units`. nibabel's own reading of them fails on the stray ones that some programs write."""
_NOT_BRIGHTNESS = {
    "labels": r"(?<![a-z])([ad]?seg|probseg|segmentation|mask|labels?)$",
    "phase": r"_part-phase_|_ph$|_phasediff$|^sub-.*_phase[12]?$",
}
"""As BIDS, dcm2niix and FreeSurfer name them. Few programs say it in the header."""
_DIFFUSION = re.compile(r"(?<![a-z])(dwi|dti|dki|dmri|hardi|ep2d_diff|diffusion)(?![a-z])")
_PHOTONS = re.compile(r"(?<![a-z])(pet|spect|ct)(?![a-z])")
_JUDGED_SLICES, _JUDGED_SIDE = 16, 512


class NiftiFile(Scan):
    def __init__(self, path: str, options: ReadOptions, header: Any, array: BareArray, tags: dict[str, str]) -> None:
        if header["intent_code"] in _LABELS or header["intent_code"] >= _FIRST_CIFTI:
            raise InputError(f"{path}: holds labels or a surface, so averaging has no meaning; give the scan itself")
        if array.dtype.kind == "c":
            raise InputError(f"{path}: is complex, which gambid would take for radar; give its magnitude")
        scale, offset = header.get_slope_inter()
        band = BandHeader(array.dtype.newbyteorder("="), options.nodata, scale or 1.0, offset or 0.0)
        super().__init__(path, options, [Variable(array, "oootzyx"[-len(array.shape) :], (band,))], tags)
        self._header, space, time = header, int(header["xyzt_units"]) & 0x07, int(header["xyzt_units"]) & 0x38
        across, down, deep, step = map(float, abs(header["pixdim"][1:5]))
        seconds = step * _SECONDS.get(time, 0) if len(array.shape) > 3 else None
        self.set_geometry(Geometry((deep, down, across), _UNITS.get(space, "mm"), seconds, header.get_best_affine()))
        stem = re.sub(r"(?i)\.nii(\.gz)?$", "", path)
        name, volumes = os.path.basename(stem).lower(), array.shape[-4] if len(array.shape) > 3 else 1
        self.is_diffusion = volumes > 1 and bool(_DIFFUSION.search(name) or _has_gradients(stem, volumes))
        self.modality = "x-ray" if _PHOTONS.search(name) else "mri"  # The header does not say.
        self._role = next((role for role, pattern in _NOT_BRIGHTNESS.items() if re.search(pattern, name)), None)

    def role_shown_by(self, sample: Pixels) -> str | None:
        if self._role:
            return f"{self._role}, by its name"
        return "labels, by its values" if not self.unit and self._holds_labels else None

    @cached_property
    def _holds_labels(self) -> bool:
        """Judged once for the file, since a slice that only grazes a region could pass for a scan."""
        spread = self.layers[:: -(-len(self.layers) // _JUDGED_SLICES)]
        rows, cols = self.shape_of(spread[0])
        height, width = min(rows, _JUDGED_SIDE), min(cols, _JUDGED_SIDE)
        middle = Window((rows - height) // 2, (cols - width) // 2, height, width)
        return is_label_map(np.stack([self.read(layer, middle) for layer in spread]))

    def own_writer(self, profile: Profile) -> WriterClass | None:
        if not profile.target.name.lower().endswith(NIFTI):
            return super().own_writer(profile)
        check_layout_kept(self, profile)
        return partial(NiftiWriter, source=self, header=self._header)


@contextmanager
def open_file(path: str, options: ReadOptions) -> Iterator[NiftiFile]:
    header, tags = _read_head(path)
    with decoding(path):
        array = BareArray(path, header.get_data_offset(), header.get_data_shape()[::-1], header.get_data_dtype())
        file = NiftiFile(path, options, header, array, tags)
    with closing(array), closing(file):
        yield file


def read_tags(path: str) -> dict[str, str]:
    with suppress(InputError):
        return _read_head(path)[1]
    return {}


def _has_gradients(stem: str, volumes: int) -> bool:
    """Under its own name, or as FSL keeps them: in a `bvals` that serves any scan of that length in the folder."""
    if any(os.path.exists(stem + suffix) for suffix in (".bval", ".bvals", ".bvec", ".bvecs")):
        return True
    with suppress(OSError):
        return len(Path(stem).with_name("bvals").read_bytes().split()) == volumes
    return False


def _read_head(path: str) -> tuple[Any, dict[str, str]]:
    with decoding(path):
        with inflated(path) as stream:
            start, _ = stream.read(nibabel.Nifti2Header.sizeof_hdr), stream.seek(0)
            kind = nibabel.Nifti1Header if nibabel.Nifti1Header.may_contain_header(start) else nibabel.Nifti2Header
            if not kind.may_contain_header(start):
                raise ValueError("it has no NIfTI header")
            header = kind.from_fileobj(stream, check=False)
            header.check_fix(logger=_Silence())
        with open_bytes(path) as stream:
            start = stream.read(128)
    tags = {_HEADER_TAG: digest(header.binaryblock.hex())}
    for content in (each.content for each in header.extensions if each.content.startswith(TAGS_MARK)):
        with suppress(ValueError, AttributeError):
            tags |= {key: str(value) for key, value in json.loads(content.removeprefix(TAGS_MARK)).items()}
    if start.startswith(GZIP_WITH_COMMENT):
        tags[CHECKSUM_TAG] = start.removeprefix(GZIP_WITH_COMMENT).partition(b"\0")[0].decode("latin-1")
    return header, tags


class _Silence:
    """nibabel would print each small fault of a header that it mends."""

    def log(self, *message: object) -> None:
        pass
