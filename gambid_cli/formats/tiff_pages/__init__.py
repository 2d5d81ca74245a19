"""Multi-page, ImageJ and OME TIFF. GDAL decodes the pages; tifffile lists them and writes them."""
