"""Reading and writing rasters: units, nodata and georeferencing."""
