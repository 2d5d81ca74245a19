"""A small cube of two polarisations, with what analysts keep beside them."""

import warnings

import numpy as np
import xarray as xr
from rasterio.crs import CRS

from tests.raster_files import speckled

GIVEN = {"method": "lee", "looks": 4, "correlation": 0, "unit": "intensity"}
FLAGS = [f"--{name}={value}" for name, value in GIVEN.items()]


def cube(dates=3, shape=(80, 112)):
    def series(seed):
        return np.stack([speckled(shape, seed=seed + date) for date in range(dates)])

    rng, mapped = np.random.default_rng(0), {"grid_mapping": "spatial_ref"}
    vv = series(0)
    vv[:, :9, :20] = np.nan
    place = {"crs_wkt": CRS.from_epsg(32633).to_wkt(), "GeoTransform": "500000.0 10.0 0.0 4000000.0 0.0 -10.0"}
    return xr.Dataset(
        {
            "vv": (("time", "y", "x"), vv, {"long_name": "gamma0, VV", **mapped}),
            "vh": (("time", "y", "x"), series(100), mapped),
            "mask": (("time", "y", "x"), rng.integers(0, 3, (dates, *shape), np.uint8)),
            "rain": (("y", "x"), rng.gamma(2, size=shape)),
            "orbit": ("time", [f"ascending {date}" for date in range(dates)]),
        },
        {
            "time": np.datetime64("2024-01-01", "ns") + np.arange(dates) * np.timedelta64(12, "D"),
            "y": 3999995.0 - 10 * np.arange(shape[0]),
            "x": 500005.0 + 10 * np.arange(shape[1]),
            "spatial_ref": ((), 0, place),
        },
        {"title": "Forêt", "track": 44},
    )


def save_cube(data, path, **options):
    with warnings.catch_warnings(action="ignore"):
        data.to_netcdf(path, **options) if str(path).endswith(".nc") else data.to_zarr(path, **options)
    return path


def load_cube(path, **options):
    with warnings.catch_warnings(action="ignore"):
        return xr.load_dataset(path, engine="netcdf4" if str(path).endswith(".nc") else "zarr", **options)


def without_record(data):
    data = data.copy()
    for each in data, *data.variables.values():
        each.attrs = {key: value for key, value in each.attrs.items() if not key.startswith("GAMBID_")}
    return data
