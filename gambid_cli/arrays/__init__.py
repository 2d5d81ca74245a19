"""Denoising arrays: in memory, lazily with Dask, and with the labels of xarray."""
