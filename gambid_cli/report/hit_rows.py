"""Hits with their place on the ground, as text."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from gambid_cli.core.window import Window
from gambid_cli.formats.grid import Grid
from gambid_cli.matching.hits import Hit
from gambid_cli.report.tables import format_rows, to_json

Row = dict[str, Any]
_COLUMNS = ["template", "row", "col", "height", "width", "score", "contrast", "gain", "misfit", "false_alarms"]
_PLACE = ["x", "y", "lon", "lat"]


def located(hit: Hit, grid: Grid, crop: Window | None) -> Row:
    """`row` and `col` count from the corner of the file, not of the crop."""
    centre = hit.row + hit.height / 2, hit.col + hit.width / 2
    row, col = hit.row + (crop.row if crop else 0), hit.col + (crop.col if crop else 0)
    x, y = grid.to_map(*centre) if grid.is_georeferenced else (col + hit.width / 2, row + hit.height / 2)
    lon, lat = grid.to_lonlat(*centre) or (None, None)
    return asdict(hit) | {"row": row, "col": col, "x": x, "y": y, "lon": lon, "lat": lat}


def format_hits(rows: Sequence[Row], style: str) -> str:
    if style == "geojson":
        points = [{"type": "Point", "coordinates": [row["lon"], row["lat"]]} for row in rows]
        features = [
            {"type": "Feature", "geometry": at, "properties": row} for at, row in zip(points, rows, strict=True)
        ]
        return to_json({"type": "FeatureCollection", "features": features}, indent=2) + "\n"
    if style != "table":
        return format_rows(rows, style, _COLUMNS + _PLACE)
    columns = [name for name in _COLUMNS if name not in ("height", "width")]
    in_degrees = all(row["lon"] is not None and abs(row["lon"] - row["x"]) < 1e-9 for row in rows)
    columns += _PLACE[2:] if in_degrees else _PLACE if rows[0]["lon"] is not None else _PLACE[:2]
    return format_rows(rows, style, columns, {"x": 1, "y": 1, "lon": 6, "lat": 6, "gain": 1, "misfit": 1})
