"""Where a product's image lies: by its map coordinates, or in radar geometry by its geolocation grid."""

import posixpath
from contextlib import suppress

import numpy as np
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS

from gambid_cli.errors import InputError
from gambid_cli.formats.arrays.coordinates import transform_of
from gambid_cli.formats.grid import Grid
from gambid_cli.formats.hdf5.container import Container

_POINTS_A_SIDE = 16


def grid_of(container: Container, image: str, shape: tuple[int, int]) -> Grid:
    if "/swaths/" in (group := posixpath.dirname(image)):
        return _in_radar_geometry(container, group, shape)
    names = ("y_coordinates", "x_coordinates") if group == "/data" else ("yCoordinates", "xCoordinates")
    ys, xs = (container.values(f"{group}/{name}").ravel() for name in names)
    crs, transform = _crs(container, f"{group}/projection") or container.crs_of(image), transform_of(ys, xs)
    if crs is None or transform is None or (len(ys), len(xs)) != shape:
        raise InputError(f"{container.path}: its projection or coordinates are missing or uneven; download it again")
    return Grid(shape, crs, transform)


def _in_radar_geometry(container: Container, group: str, shape: tuple[int, int]) -> Grid:
    """The product places its pixels for several heights. The points are for the one nearest to the ellipsoid."""
    swaths = posixpath.dirname(group)
    table = f"{posixpath.dirname(swaths)}/metadata/geolocationGrid"
    sides = container.arrays.get(f"{table}/coordinateX", ())
    in_degrees = "degree" in (container.attribute(f"{table}/coordinateX", "units") or "")
    crs = _crs(container, f"{table}/epsg") or _crs(container, f"{table}/projection")
    crs = crs or (CRS.from_epsg(4326) if in_degrees else None)
    if len(sides) != 3 or min(*sides[1:], *shape) < 2 or crs is None:
        return Grid(shape)
    heights = container.values(f"{table}/heightAboveEllipsoid").ravel()
    level = int(np.argmin(abs(heights)))
    xs, ys = (container.values(f"{table}/coordinate{axis}")[level] for axis in "XY")
    rows = _places(container, f"{table}/zeroDopplerTime", f"{swaths}/zeroDopplerTime")
    cols = _places(container, f"{table}/slantRange", f"{group}/slantRange")
    points = (
        GroundControlPoint(rows[i], cols[j], float(xs[i, j]), float(ys[i, j]), float(heights[level]), f"{i}-{j}")
        for i in _some(len(rows))
        for j in _some(len(cols))
        if np.isfinite(xs[i, j] + ys[i, j])
    )
    return Grid(shape, crs, gcps=tuple(points))


def _places(container: Container, coarse: str, fine: str) -> list[float]:
    """Where the table's times or ranges lie among the image's, which are those of its pixels' centres."""
    wanted, centres = container.values(coarse).ravel(), container.values(fine).ravel()
    return ((wanted - centres[0]) / (centres[-1] - centres[0]) * (len(centres) - 1) + 0.5).tolist()


def _some(count: int) -> list[int]:
    return np.unique(np.linspace(0, count - 1, _POINTS_A_SIDE).round().astype(int)).tolist()


def _crs(container: Container, name: str) -> CRS | None:
    with suppress(ValueError):
        return CRS.from_epsg(int(container.attribute(name, "epsg_code") or ""))
    with suppress(ValueError):
        return CRS.from_wkt(container.attribute(name, "spatial_ref") or "")
    return None
