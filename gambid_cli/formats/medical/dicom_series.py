"""How DICOM frames line up in time and space."""

from collections.abc import Sequence

import numpy as np

from gambid_cli.errors import InputError
from gambid_cli.formats.medical.dicom_frames import Frame
from gambid_cli.formats.medical.scan import Geometry

_SAME_PLACE = 0.01
"""In millimetres."""
_UNEVEN = 0.1
_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
_APART = "put each series in a folder of its own, or give the files themselves"


def arranged(frames: Sequence[Frame], name: str) -> tuple[list[list[Frame]], Geometry]:
    """As [time][slice]. Frames without a position, or all with the same, are a loop in time."""
    _check_alike(frames, name)
    frames, first = sorted(frames, key=lambda frame: frame.order), frames[0]
    down, across = first.spacing or (1.0, 1.0)
    if not (first.orientation and all(frame.position for frame in frames)):
        voxel = (first.thickness, down, across) if first.spacing else None
        return [[frame] for frame in frames], Geometry(voxel, seconds=first.seconds)

    along_row, along_column = np.reshape(first.orientation, (2, 3))
    normal, positions = np.cross(along_row, along_column), np.array([frame.position for frame in frames])
    order = np.argsort(depths := positions @ normal, kind="stable")
    places = [np.sort(same) for same in np.split(order, 1 + np.flatnonzero(np.diff(depths[order]) > _SAME_PLACE))]
    corners = positions[[same[0] for same in places]]
    _check_whole([len(same) for same in places], np.linalg.norm(np.diff(corners, axis=0), axis=1), name)
    step = (corners[-1] - corners[0]) / (len(places) - 1) if len(places) > 1 else normal * first.thickness
    affine = np.eye(4)
    affine[:3] = np.column_stack([along_row * across, along_column * down, step, corners[0]])
    geometry = Geometry((float(np.linalg.norm(step)), down, across), "mm", first.seconds, _LPS_TO_RAS @ affine)
    return [[frames[at] for at in moment] for moment in zip(*places, strict=True)], geometry


def _check_alike(frames: Sequence[Frame], name: str) -> None:
    if (count := len({frame.series for frame in frames})) > 1:
        raise InputError(f"{name}: holds {count} series; {_APART}")
    if len(shapes := sorted({frame.shape for frame in frames})) > 1:
        sizes = " and ".join(f"{rows}x{cols}{' in colour' * (colours > 1)}" for colours, rows, cols in shapes[:2])
        raise InputError(f"{name}: its slices have mixed sizes, {sizes}; {_APART}")
    for trait in ("spacing", "orientation"):
        values = [getattr(frame, trait) or () for frame in frames]
        if len(set(map(len, values))) > 1 or np.ptp(values, axis=0).max(initial=0) > 1e-3:
            raise InputError(f"{name}: its slices differ in {trait}, so they make no volume; {_APART}")


def _check_whole(counts: Sequence[int], steps: np.ndarray, name: str) -> None:
    if min(counts) < max(counts):
        raise InputError(
            f"{name}: a slice is missing or repeated, since some positions have {min(counts)} images and others "
            f"{max(counts)}; copy the whole series again"
        )
    if steps.size and steps.max() > (1 + _UNEVEN) * steps.min():
        raise InputError(
            f"{name}: a slice is missing after number {steps.argmax() + 1}, where the gap is {steps.max():.3g} mm, "
            f"not {steps.min():.3g}; copy the whole series again, or give the files themselves"
        )
