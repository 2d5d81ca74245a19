"""The frames of DICOM files. No library's message is passed on, since it may quote a patient's field."""

import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import pydicom
from pydicom import uid
from pydicom.datadict import keyword_for_tag
from pydicom.pixels import apply_color_lut, as_pixel_options, get_decoder, pixel_array

from gambid_cli.errors import GambidError, InputError
from gambid_cli.formats.archives import open_bytes
from gambid_cli.formats.medical.names import is_document

_PRIVATE_B_VALUES = {"SIEMENS": 0x0019100C, "GE": 0x00431039, "PHILIPS": 0x20011003}
_CENTIMETRES = 3


@dataclass(frozen=True)
class _Header:
    """What the frames of one file share. Parsing it again for each would take far longer than filtering them."""

    dataset: Any
    end: int

    def decode(self, stream: IO[bytes], index: int) -> np.ndarray:
        syntax = self.dataset.file_meta.TransferSyntaxUID
        if syntax.is_deflated:
            return pixel_array(_read(stream), index=index)
        stream.seek(self.end)
        group, element, kind, _ = struct.unpack("<HH2sH" if syntax.is_little_endian else ">HH2sH", stream.read(8))
        options = as_pixel_options(self.dataset, pixel_keyword=keyword_for_tag(group << 16 | element))
        if not syntax.is_implicit_VR:
            options["pixel_vr"], _ = kind.decode(), stream.read(4)
        return get_decoder(syntax).as_array(stream, index=index, **options)[0]  # type: ignore[arg-type]


@dataclass(frozen=True)
class Frame:
    path: str
    index: int
    header: _Header | None
    """None if it is its file's only frame."""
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
            dataset = self.header.dataset if self.header else _read(stream)
            try:
                values = self.header.decode(stream, self.index) if self.header else pixel_array(dataset)
            except RuntimeError:
                raise _no_decoder(name, dataset.file_meta.TransferSyntaxUID) from None
            if dataset.PhotometricInterpretation == "PALETTE COLOR":
                values = apply_color_lut(values, dataset)[..., :3]
                values = (values >> 8 * (values.itemsize - 1) * bool(values.max() > 255)).astype(np.uint8)
            values = np.moveaxis(np.atleast_3d(values), -1, 0).reshape(self.shape)
        if (self.slope, self.intercept) == (1, 0):
            return values
        return (values * self.slope + self.intercept).astype(np.float32)


def frames_in(path: str, name: str) -> list[Frame]:
    """None for a report or another file without pixels. Messages give `name`, which may be the folder's."""
    with quiet_decoding(name), open_bytes(path) as stream:
        dataset = _read(stream, stop_before_pixels=True)
        if is_document(dataset):
            return []
        if "Rows" not in dataset:
            raise EOFError
        _check(dataset, name)
        count = int(dataset.get("NumberOfFrames") or 1)
        header = _Header(dataset, stream.tell()) if count > 1 else None
        return [_frame(dataset, path, index, header) for index in range(min(count, 1 << 17))]


@contextmanager
def quiet_decoding(name: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except GambidError, MemoryError:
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
    kinds = {*np.atleast_1d(dataset.get("ImageType") or []).tolist(), dataset.get("ComplexImageComponent")}
    is_phase = kinds & {"P", "PHASE", "PHASE MAP"} or dataset.get("ComplexImageComponent") == "MIXED"
    if dataset.get("Modality") == "MR" and is_phase:
        raise InputError(f"{name}: holds phase, whose wraps averaging would spoil; give the magnitude images alone")
    if "MOSAIC" in kinds:
        raise InputError(f"{name}: is a mosaic of slices; convert it to NIfTI with dcm2niix")


def _no_decoder(name: str, syntax: Any) -> InputError:
    return InputError(
        f"{name}: no installed decoder reads its {syntax.name} pixels; "
        "run pip install 'pylibjpeg[all]', or export it uncompressed"
    )


def _frame(dataset: Any, path: str, index: int, header: _Header | None) -> Frame:
    own = dataset.get("PerFrameFunctionalGroupsSequence")
    groups = [*([own[index]] if own else []), *(dataset.get("SharedFunctionalGroupsSequence") or [])]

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
    return Frame(
        path,
        index,
        header,
        str(dataset.get("SeriesInstanceUID")),
        str(dataset.get("Modality")),
        (int(number("InstanceNumber")), index),
        (3 if has_colours else 1, int(dataset.Rows), int(dataset.Columns)),
        dataset.PhotometricInterpretation == "MONOCHROME1",
        number("DiffusionBValue", "MRDiffusionSequence") > 0 or _vendor_says_diffusion(dataset),
        number("RescaleSlope", "PixelValueTransformationSequence", 1.0) or 1.0,
        number("RescaleIntercept", "PixelValueTransformationSequence"),
        position,
        numbers("ImageOrientationPatient", "PlaneOrientationSequence"),
        spacing or _ultrasound_spacing(dataset),
        number("SliceThickness", "PixelMeasuresSequence", 1.0) or 1.0,
        number("FrameTime") / 1000 or None,
    )


def _vendor_says_diffusion(dataset: Any) -> bool:
    if "DIFFUSION" in (dataset.get("ImageType") or ()):
        return True
    with suppress(LookupError, ValueError, TypeError):
        vendor = str(dataset.get("Manufacturer")).upper().split()[0]
        return float(np.atleast_1d(dataset[_PRIVATE_B_VALUES[vendor]].value)[0]) > 0
    return False


def _ultrasound_spacing(dataset: Any) -> tuple[float, ...] | None:
    for region in dataset.get("SequenceOfUltrasoundRegions") or ():
        if region.get("PhysicalUnitsXDirection") == region.get("PhysicalUnitsYDirection") == _CENTIMETRES:
            return 10 * abs(region.PhysicalDeltaY), 10 * abs(region.PhysicalDeltaX)
    return None
