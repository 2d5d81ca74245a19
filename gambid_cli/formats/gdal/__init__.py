"""Everything that GDAL reads, and the GeoTIFF, COG and PNG that it writes."""
