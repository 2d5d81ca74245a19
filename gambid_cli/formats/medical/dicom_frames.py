"""The frames of DICOM files. No library's message is passed on, since it may quote a patient's field."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pydicom
from pydicom import uid
from pydicom.pixels import apply_color_lut, get_decoder, pixel_array

from gambid_cli.errors import GambidError, InputError
from gambid_cli.formats.archives import open_bytes

_SIEMENS_B_VALUE = 0x0019100C
_CENTIMETRES = 3


@dataclass(frozen=True)
class Frame:
    path: str
    index: int | None
    """None if it is its file's only one."""
    series: str
    modality: str
    order: tuple[int, int]
    shape: tuple[int, int, int]
    """Colours, rows and columns."""
    is_inverted: bool
    is_diffusion: bool
    slope: float
    intercept: float
    position: tuple[float, ...] | None
    orientation: tuple[float, ...] | None
    spacing: tuple[float, ...] | None
    """From row to row and from column to column, in millimetres."""
    thickness: float
    seconds: float | None

    def pixels(self, name: str) -> np.ndarray:
        """As (colour, row, column), in the file's own type unless it rescales them."""
        with quiet_decoding(name), open_bytes(self.path) as stream:
            dataset = _read(stream, stop_before_pixels=self.index is not None)
            syntax, _ = dataset.file_meta.TransferSyntaxUID, stream.seek(0)
            source = dataset if self.index is None else _read(stream) if syntax.is_deflated else stream
            try:
                values = pixel_array(source, index=self.index)
            except RuntimeError:
                raise _no_decoder(name, syntax) from None
            if dataset.PhotometricInterpretation == "PALETTE COLOR":
                values = apply_color_lut(values, dataset)[..., :3]
                values = (values >> 8 * (values.itemsize - 1) * bool(values.max() > 255)).astype(np.uint8)
            values = np.moveaxis(np.atleast_3d(values), -1, 0).reshape(self.shape)
        return values if (self.slope, self.intercept) == (1, 0) else np.float32(values * self.slope + self.intercept)


def frames_in(path: str, name: str) -> list[Frame]:
    """None for a report or another file without pixels. Messages give `name`, which may be the folder's."""
    with quiet_decoding(name), open_bytes(path) as stream:
        dataset = _read(stream, stop_before_pixels=True)
        if "Rows" not in dataset:
            if "SOPClassUID" not in dataset or "Image Storage" in dataset.SOPClassUID.name:
                raise EOFError
            return []
        _check(dataset, name)
        count = int(dataset.get("NumberOfFrames") or 1)
        return [_frame(dataset, path, index if count > 1 else None) for index in range(min(count, 1 << 17))]


@contextmanager
def quiet_decoding(name: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (GambidError, MemoryError):
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or "its DICOM data is truncated or damaged"
        raise InputError(f"{name}: {cause}; copy or export it again") from None


def _read(stream: Any, stop_before_pixels: bool = False) -> Any:
    """Old scanners write no preamble, and so do not name their encoding."""
    dataset = pydicom.dcmread(stream, stop_before_pixels=stop_before_pixels, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        is_implicit, is_little = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if is_little else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if is_implicit else explicit
    return dataset


def _check(dataset: Any, name: str) -> None:
    syntax = dataset.file_meta.TransferSyntaxUID
    try:
        is_decodable = get_decoder(syntax).is_available
    except NotImplementedError:
        kind = syntax.name if syntax.keyword else "a private encoding"
        raise InputError(f"{name}: its pixels are in {kind}, which has no decoder; export it uncompressed") from None
    if not is_decodable:
        raise _no_decoder(name, syntax)
    if dataset.get("Modality") == "SEG" or dataset.get("BitsAllocated") == 1:
        raise InputError(f"{name}: is a segmentation, so averaging has no meaning; give the scan itself")
    if "MOSAIC" in (dataset.get("ImageType") or ()):
        raise InputError(f"{name}: is a mosaic of slices; convert it to NIfTI with dcm2niix")


def _no_decoder(name: str, syntax: Any) -> InputError:
    return InputError(
        f"{name}: no installed decoder reads its {syntax.name} pixels; "
        "run pip install 'pylibjpeg[all]', or export it uncompressed"
    )


def _frame(dataset: Any, path: str, index: int | None) -> Frame:
    own = dataset.get("PerFrameFunctionalGroupsSequence")
    groups = [*([own[index or 0]] if own else []), *(dataset.get("SharedFunctionalGroupsSequence") or [])]

    def numbers(keyword: str, sequence: str = "") -> tuple[float, ...] | None:
        """An enhanced file keeps them in a sequence, for each frame or for all."""
        places = [*(group[sequence][0] for group in groups if sequence and group.get(sequence)), dataset]
        value = next((place.get(keyword) for place in places if place.get(keyword) not in (None, "")), None)
        return None if value is None else tuple(map(float, np.atleast_1d(value)))

    def number(keyword: str, sequence: str = "", default: float = 0.0) -> float:
        return (numbers(keyword, sequence) or (default,))[0]

    position = numbers("ImagePositionPatient", "PlanePositionSequence")
    spacing = numbers("PixelSpacing", "PixelMeasuresSequence") or numbers("ImagerPixelSpacing")
    has_colours = dataset.get("SamplesPerPixel") == 3 or dataset.PhotometricInterpretation == "PALETTE COLOR"
    siemens = dataset.get(_SIEMENS_B_VALUE) if "SIEMENS" in str(dataset.get("Manufacturer")).upper() else None
    return Frame(
        path,
        index,
        str(dataset.get("SeriesInstanceUID")),
        str(dataset.get("Modality")),
        (int(number("InstanceNumber")), index or 0),
        (3 if has_colours else 1, int(dataset.Rows), int(dataset.Columns)),
        dataset.PhotometricInterpretation == "MONOCHROME1",
        number("DiffusionBValue", "MRDiffusionSequence") > 0 or siemens is not None,
        number("RescaleSlope", "PixelValueTransformationSequence", 1.0) or 1.0,
        number("RescaleIntercept", "PixelValueTransformationSequence"),
        position,
        numbers("ImageOrientationPatient", "PlaneOrientationSequence"),
        spacing or _ultrasound_spacing(dataset),
        number("SliceThickness", "PixelMeasuresSequence", 1.0) or 1.0,
        number("FrameTime") / 1000 or None,
    )


def _ultrasound_spacing(dataset: Any) -> tuple[float, ...] | None:
    for region in dataset.get("SequenceOfUltrasoundRegions") or ():
        if region.get("PhysicalUnitsXDirection") == region.get("PhysicalUnitsYDirection") == _CENTIMETRES:
            return 10 * abs(region.PhysicalDeltaY), 10 * abs(region.PhysicalDeltaX)
    return None
