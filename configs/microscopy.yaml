# Fluorescence microscopy: photon noise and the detector's read noise, in the detector's own units:
#   gambid denoise -c configs/microscopy.yaml cells.tif -o clean.tif
version: 1
denoise:
  noise: poisson-gaussian
  gain: auto # Grey levels for one photon, if the detector is calibrated.
  sigma: auto
  co:
    COMPRESS: DEFLATE # ImageJ and Fiji read this at any image size.
