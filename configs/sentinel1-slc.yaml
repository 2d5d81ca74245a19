# Single-look complex data, from Sentinel-1 or any other radar, to intensity:
#   gambid denoise -c configs/sentinel1-slc.yaml product.SAFE -o clean/
# The correlation differs between range and azimuth, and is estimated for each.
version: 1
denoise:
  noise: gamma
  looks: 1
  out-unit: intensity
