"""Where a raster's pixels lie on the ground."""

import math
from dataclasses import dataclass, replace
from typing import Any

import rasterio
from affine import Affine
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.rpc import RPC
from rasterio.transform import GCPTransformer, RPCTransformer

from gambid_cli.core.window import Window
from gambid_cli.formats.gdal.session import Dataset

_SAME_PLACE = 0.01
"""In pixels: far above the rounding of stored coordinates, far below a misregistration."""


@dataclass(frozen=True)
class Grid:
    """Positions are continuous: (0, 0) is the image's top-left corner, and (0.5, 0.5) its first pixel's centre."""

    shape: tuple[int, int]
    crs: CRS | None = None
    """Of the transform, or else of the ground control points."""
    transform: Affine | None = None
    gcps: tuple[GroundControlPoint, ...] = ()
    rpcs: RPC | None = None

    @classmethod
    def of(cls, dataset: Dataset) -> Grid:
        transform = None if dataset.transform.is_identity else dataset.transform
        gcps, gcp_crs = dataset.gcps if transform is None else ((), None)
        return cls(dataset.shape, gcp_crs if gcps else dataset.crs, transform, tuple(gcps), dataset.rpcs)

    @classmethod
    def north_up(cls, shape: tuple[int, int], epsg: int, corner: tuple[float, float], pixel: float) -> Grid:
        return cls(shape, CRS.from_epsg(epsg), Affine(pixel, 0, corner[0], 0, -pixel, corner[1]))

    @property
    def is_georeferenced(self) -> bool:
        return self.transform is not None or bool(self.gcps) or self.rpcs is not None

    def as_profile(self) -> dict[str, Any]:
        """The keywords that give a new rasterio dataset this grid."""
        profile = {"height": self.shape[0], "width": self.shape[1], "crs": self.crs, "rpcs": self.rpcs}
        if self.gcps:
            return {**profile, "gcps": list(self.gcps), "crs": self.crs or CRS()}
        return {**profile, "transform": self.transform}

    def cropped(self, window: Window) -> Grid:
        row, col, height, width = window
        grid = replace(self, shape=(height, width))
        if row == col == 0:
            return grid
        if self.transform is not None:
            x, y = self.to_map(row, col)
            a, b, _, d, e, _ = self.transform[:6]
            grid = replace(grid, transform=Affine(a, b, x, d, e, y))
        if self.rpcs is not None:
            origin = {"line_off": self.rpcs.line_off - row, "samp_off": self.rpcs.samp_off - col}
            grid = replace(grid, rpcs=RPC(**{**self.rpcs.to_dict(), **origin}))
        moved = (GroundControlPoint(p.row - row, p.col - col, p.x, p.y, p.z, p.id, p.info) for p in self.gcps)
        return replace(grid, gcps=tuple(moved))

    def to_map(self, row: float, col: float) -> tuple[float, float]:
        """(x, y) in the grid's CRS; longitude and latitude for RPCs; (col, row) without georeferencing."""
        if self.transform is not None:
            a, b, c, d, e, f = self.transform[:6]
            return a * col + b * row + c, d * col + e * row + f
        if len(self.gcps) >= 3:
            return self._between_gcps(row, col)
        if self.rpcs is not None:
            with rasterio.Env(), RPCTransformer(self.rpcs) as transformer:
                x, y = transformer.xy(row, col, zs=self.rpcs.height_off, offset="ul")
            return float(x), float(y)
        return float(col), float(row)

    def to_lonlat(self, row: float, col: float) -> tuple[float, float] | None:
        """WGS 84 longitude and latitude, or None if the file does not say where on Earth it lies."""
        if self.transform is None and len(self.gcps) < 3:
            return None if self.rpcs is None else self.to_map(row, col)
        crs = CRS.from_user_input(self.crs) if self.crs else None
        if crs is None or not (crs.is_geographic or crs.is_projected):
            return None
        from rasterio.warp import transform

        x, y = self.to_map(row, col)
        (lon,), (lat,) = transform(crs, "EPSG:4326", [x], [y])
        return lon, lat

    def difference(self, other: Grid) -> str | None:
        """What keeps the two grids' pixels from lying on each other, in words; None if nothing does."""
        if self.shape != other.shape:
            return "size ({}x{} against {}x{} pixels)".format(*self.shape, *other.shape)
        if self.crs != other.crs and _projection(self.crs) != _projection(other.crs):
            return f"CRS ({_name(self.crs)} against {_name(other.crs)})"
        if (self.transform is None) != (other.transform is None):
            return "georeferencing (only one has a map transform)"
        if self.transform is not None and other.transform is not None:
            return _transform_difference(self.transform, other.transform, max(self.shape))
        if [(p.row, p.col, p.x, p.y) for p in self.gcps] != [(p.row, p.col, p.x, p.y) for p in other.gcps]:
            return "ground control points"
        return None if self.rpcs == other.rpcs else "RPCs"

    def corner_in(self, other: Grid) -> tuple[int, int]:
        """The other grid's row and column that are nearest to this one's first. Without map transforms, (0, 0)."""
        if self.transform is None or other.transform is None or other.transform.is_degenerate:
            return 0, 0
        a, b, c, d, e, f = (~other.transform)[:6]
        x, y = self.to_map(0, 0)
        return round(d * x + e * y + f), round(a * x + b * y + c)

    def misalignment(self, other: Grid) -> str | None:
        """As `difference`, but two maps may differ in their extents by whole pixels."""
        if self.transform is None or other.transform is None:
            return self.difference(other)
        return self.difference(other.cropped(Window(*self.corner_in(other), *self.shape)))

    def overlap(self, other: Grid) -> float | None:
        """The share of their joint extent that both cover. None unless they are maps whose pixels lie on each other."""
        if self.transform is None or self.misalignment(other):
            return None
        extents = Window(*self.corner_in(other), *self.shape), Window.whole(other.shape)
        shared = extents[0].clipped(extents[1])
        return 0.0 if shared.is_empty else shared.pixels / Window.around(extents).pixels

    def _between_gcps(self, row: float, col: float) -> tuple[float, float]:
        # A spline passes through every point, where one affine fit can be hundreds of metres off.
        gcps = sorted(self.gcps, key=lambda p: math.hypot(p.row - row, p.col - col))[:64]
        wraps = bool(self.crs and self.crs.is_geographic) and max(p.x for p in gcps) - min(p.x for p in gcps) > 180
        if wraps:
            gcps = [GroundControlPoint(p.row, p.col, p.x % 360, p.y) for p in gcps]
        with rasterio.Env(), GCPTransformer(gcps, tps=True) as transformer:
            x, y = transformer.xy(row, col, offset="ul")
        return float((x + 180) % 360 - 180 if wraps else x), float(y)


def _projection(crs: CRS | None) -> str | None:
    """Without the order of the axes, which a raster's transform does not depend on."""
    if not crs:
        return None
    crs = CRS.from_user_input(crs)
    return crs.to_proj4() if crs.is_geographic else crs.to_wkt()


def _name(crs: CRS | None) -> str:
    return str(crs)[:40] if crs else "none"


def _transform_difference(one: Affine, other: Affine, side: int) -> str | None:
    tolerance = _SAME_PLACE * math.sqrt(abs(one.determinant))
    if max(abs(one.a - other.a), abs(one.e - other.e)) * side > tolerance:
        return f"pixel size ({one.a:.10g} by {one.e:.10g} against {other.a:.10g} by {other.e:.10g})"
    if max(abs(one.b - other.b), abs(one.d - other.d)) * side > tolerance:
        return "rotation"
    if math.hypot(one.c - other.c, one.f - other.f) > tolerance:
        return f"origin ({one.c:.10g}, {one.f:.10g} against {other.c:.10g}, {other.f:.10g})"
    return None
