"""From a box in longitude and latitude to the window of a raster that holds it."""

import math
from collections.abc import Iterator

import numpy as np
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.transform import GCPTransformer
from rasterio.warp import transform, transform_bounds

from gambid_cli.core.window import Window
from gambid_cli.errors import InputError, OutsideBox
from gambid_cli.formats.gdal.session import explained
from gambid_cli.formats.grid import Grid
from gambid_cli.formats.options import Box

_DEGREES = "EPSG:4326"
_POINTS_A_SIDE = 128
_MOST_GCPS = 400
_LATTICE = 6
_ROUNDING = 1e-4
"""In pixels, so that a box on the pixels' own edges gains no row."""


def window_of(box: Box, grid: Grid, path: str) -> Window:
    """The smallest window that holds all of the raster's part of the box."""
    with explained(path, "cannot be placed in longitude and latitude", "choose the area with --crop"):
        if grid.to_lonlat(grid.shape[0] / 2, grid.shape[1] / 2) is None:
            raise InputError(f"{path}: does not say where on Earth it lies, which --bbox needs; use --crop")
        grid = grid if grid.transform else _in_metres(grid)
        outlines = [_clipped(_outline(part, grid), grid.shape) for part in _near(box, grid)]
    if corners := [corner for outline in outlines for corner in outline]:
        top, left = (math.floor(each + _ROUNDING) for each in np.min(corners, axis=0))
        bottom, right = (math.ceil(each - _ROUNDING) for each in np.max(corners, axis=0))
        if not (window := Window(top, left, bottom - top, right - left)).is_empty:
            return window
    raise OutsideBox(f"{path}: lies outside --bbox")


def _in_metres(grid: Grid) -> Grid:
    """With control points on a plane that touches the scene, where neither a pole nor the antimeridian is special."""
    rows, cols = grid.shape
    crs, points = grid.crs, [(p.row, p.col, p.x, p.y) for p in grid.gcps[:: len(grid.gcps) // _MOST_GCPS + 1]]
    if len(points) < 3:  # It has RPCs.
        lattice = [(row, col) for row in np.linspace(0, rows, _LATTICE) for col in np.linspace(0, cols, _LATTICE)]
        crs, points = _DEGREES, [(row, col, *grid.to_map(row, col)) for row, col in lattice]
    lon, lat = grid.to_lonlat(rows / 2, cols / 2) or (0, 0)
    plane = CRS.from_dict(proj="aeqd", lon_0=lon, lat_0=lat, datum="WGS84")
    point_rows, point_cols, xs, ys = zip(*points, strict=True)
    gcps = map(GroundControlPoint, point_rows, point_cols, *transform(crs, plane, xs, ys), strict=True)
    return Grid(grid.shape, plane, gcps=tuple(gcps))


def _near(box: Box, grid: Grid) -> Iterator[Box]:
    """The parts of the box that are near the raster. Far from it, projections and splines mean nothing."""
    rows, cols = grid.shape
    corners = [grid.to_map(row, col) for row in (0, rows / 2, rows) for col in (0, cols / 2, cols)]
    bounds = *np.min(corners, axis=0), *np.max(corners, axis=0)
    west, south, east, north = transform_bounds(grid.crs, _DEGREES, *bounds, densify_pts=_POINTS_A_SIDE)
    east += 360 * (east < west)
    across, down = (east - west) / 100, (north - south) / 100
    west, south, east, north = west - across, south - down, east + across, north + down
    for turn in (-360, 0, 360):
        part = Box(max(box.west + turn, west), max(box.south, south), min(box.east + turn, east), min(box.north, north))
        if part.west < part.east and part.south < part.north:
            yield part


def _outline(box: Box, grid: Grid) -> list[np.ndarray]:
    """Points around the box, as (row, column)."""
    corners = [(box.west, box.south), (box.east, box.south), (box.east, box.north), (box.west, box.north)]
    sides = [np.linspace(corners[at - 1], corners[at], _POINTS_A_SIDE, endpoint=False) for at in range(4)]
    xs, ys = map(np.array, transform(_DEGREES, grid.crs, *np.concatenate(sides).T))
    if grid.transform:
        a, b, c, d, e, f = (~grid.transform)[:6]
        rows, cols = d * xs + e * ys + f, a * xs + b * ys + c
    else:
        with GCPTransformer(list(grid.gcps), tps=True) as transformer:
            rows, cols = transformer.rowcol(xs, ys, op=float)
    return [point for point in np.transpose([rows, cols]) if np.isfinite(point).all()]


def _clipped(polygon: list[np.ndarray], shape: tuple[int, int]) -> list[np.ndarray]:
    """The part of a polygon that lies in the raster, by Sutherland and Hodgman's method."""
    for axis, limit, sign in (0, 0, 1), (0, shape[0], -1), (1, 0, 1), (1, shape[1], -1):
        depths, kept = [sign * (point[axis] - limit) for point in polygon], []
        for at, point in enumerate(polygon):
            if (depths[at] >= 0) != (depths[at - 1] >= 0):
                kept.append(point + (polygon[at - 1] - point) * depths[at] / (depths[at] - depths[at - 1]))
            if depths[at] >= 0:
                kept.append(point)
        polygon = kept
    return polygon
