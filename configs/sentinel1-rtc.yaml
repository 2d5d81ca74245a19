# Terrain-corrected backscatter (OPERA, HyP3, SNAP, Earth Engine) to Cloud Optimized GeoTIFFs in dB:
#   gambid denoise -c configs/sentinel1-rtc.yaml rtc/ -o clean/
# Looks vary with the pixel size, so they are estimated. Add `unit` if a file is refused for not showing its own.
version: 1
denoise:
  noise: gamma
  out-unit: db
  cog: true
