"""What the medical and microscopy formats share: their geometry, and the way to a TIFF that keeps it."""

import json
import warnings
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any

import numpy as np

from gambid_cli.core.image import Hints, Layer, Trust
from gambid_cli.core.window import Window
from gambid_cli.errors import InputError
from gambid_cli.formats.arrays.file import ArrayFile
from gambid_cli.formats.arrays.writer import ArrayWriter
from gambid_cli.formats.profile import Profile, WriterClass
from gambid_cli.formats.table import TIFFS

AFFINE_TAG = "AFFINE_RAS"
_IMAGEJ_TYPES = ("uint8", "uint16", "int16", "float32")


@dataclass(frozen=True)
class Geometry:
    voxel: tuple[float, float, float] | None = None
    """From slice to slice, row to row and column to column."""
    unit: str = "mm"
    seconds: float | None = None
    """From frame to frame."""
    affine: np.ndarray | None = None
    """From (column, row, slice) to the patient's right, front and head, as in NIfTI."""


def cropped_affine(affine: np.ndarray, window: Window) -> np.ndarray:
    return np.column_stack([affine[:, :3], affine @ (window.col, window.row, 0, 1)])


class Scan(ArrayFile):
    geometry = Geometry()
    is_inverted = False
    """Whether low values are shown as white."""

    def set_geometry(self, geometry: Geometry) -> None:
        is_sound = geometry.voxel and all(0 < side < np.inf for side in geometry.voxel)
        self.geometry = geometry if is_sound else replace(geometry, voxel=None)
        first = self.variables[0]
        if "z" in first.axes and first.array.shape[first.axes.index("z")] > 1:
            self.voxel = self.geometry.voxel

    def hints(self, layer: Layer) -> Hints:
        """In a scan's name, a word such as "power" or "amplitude" is no unit of radar's."""
        hints = super().hints(layer)
        claims = [claim for claim in hints.claims if claim.trust is not Trust.WORD or not self.modality]
        return replace(hints, claims=tuple(claims))

    def own_writer(self, profile: Profile) -> WriterClass | None:
        if profile.is_png and len(self.headers) > 1:
            raise InputError(f"{self.path}: has {len(self.headers)} pages, and a PNG holds one; name the output .tif")
        if profile.is_png and self.is_inverted:
            raise InputError(f"{self.path}: shows low values as white, which a PNG cannot; name the output .tif")
        if profile.target.suffix.lower() not in ("", *TIFFS) or len(self.variables) > 1:
            return super().own_writer(profile)
        faults = {
            "--cog": profile.options.cog,
            "--co": {f"{key}={value}".upper() for key, value in profile.creation.items()}
            - {"COMPRESS=NONE", "COMPRESS=DEFLATE"},
            f"--dtype {profile.dtype}": profile.dtype.name not in _IMAGEJ_TYPES,
        }
        for flag in (flag for flag, applies in faults.items() if applies):
            raise InputError(f"{self.path}: becomes a TIFF for ImageJ, which cannot follow {flag}; drop it")
        return partial(HyperstackWriter, source=self)


class HyperstackWriter(ArrayWriter):
    """A TIFF with ImageJ's axes and sizes, which tifffile and Bio-Formats read too."""

    source: Scan

    def _save(self) -> None:
        import tifffile

        from gambid_cli.formats.tiff_pages.writer import gdal_tags

        source, profile, geometry, variable = self.source, self.profile, self.source.geometry, self.source.variables[0]
        is_last_depth = variable.page_axes and variable.axes[variable.page_axes[-1]] != "t"
        slices, channels = variable.page_shape[-1] if is_last_depth else 1, len(source.layers) // len(source.headers)
        shape = len(source.headers) // slices, slices, channels, *source.shape
        metadata: dict[str, Any] = {"axes": "TZCYX", "mode": "composite" if channels > 1 else "grayscale"}
        tags, layout = dict(profile.tags), dict[str, Any]()
        if geometry.voxel:
            metadata |= {"spacing": geometry.voxel[0], "unit": geometry.unit}
            layout["resolution"] = 1 / geometry.voxel[2], 1 / geometry.voxel[1]
        if geometry.seconds:
            metadata["finterval"] = geometry.seconds
        if geometry.affine is not None:
            tags[AFFINE_TAG] = json.dumps(cropped_affine(geometry.affine, self.windows[variable]).tolist())
        if profile.creation.get("COMPRESS", "").upper() != "NONE":
            layout |= {"compression": "zlib", "compressionargs": {"level": 1}, "maxworkers": 1}
        with warnings.catch_warnings(action="ignore"):  # Beyond 4 GiB, ImageJ needs Bio-Formats.
            tifffile.imwrite(
                self.path,
                (self._scratch.read(index, 0, source.shape[0]) for index in range(len(source.layers))),
                shape=shape,
                dtype=profile.dtype,
                imagej=True,
                bigtiff=prod(shape) * profile.dtype.itemsize > 3.9e9,
                photometric="miniswhite" if source.is_inverted else "minisblack",
                metadata=metadata,
                extratags=gdal_tags(tags, profile.nodata, once=True),
                **layout,
            )
