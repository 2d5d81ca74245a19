# Magnitude MRI from one coil, with the Rician bias removed:
#   gambid denoise -c configs/mri.yaml slices.tif -o clean.tif
version: 1
denoise:
  noise: rician
  sigma: auto # The deviation in each of the real and imaginary parts, if you know it.
