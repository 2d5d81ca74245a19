# Terrain-corrected backscatter (OPERA, HyP3, SNAP, Earth Engine) to Cloud Optimized GeoTIFFs in dB:
#   gambid denoise -c configs/sentinel1-rtc.yaml rtc/ -o clean/
# The noise varies with the pixel size and the processing, so it is estimated.
# Add `unit` if a file is refused for not showing its own.
version: 1
denoise:
  out-unit: db
  cog: true
