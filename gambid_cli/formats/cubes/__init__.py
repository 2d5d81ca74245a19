"""Cubes in NetCDF and Zarr: named variables along named dimensions."""
