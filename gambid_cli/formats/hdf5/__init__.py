"""The HDF5 products of NISAR and OPERA."""
