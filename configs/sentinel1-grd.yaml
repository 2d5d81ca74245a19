# Sentinel-1 GRD, from the zip or SAFE folder to despeckled sigma0 in dB:
#   gambid denoise -c configs/sentinel1-grd.yaml 'downloads/*.zip' -o clean/
version: 1
denoise:
  calibrate: sigma0
  out-unit: db
  memory: 1.5G
