# B-mode ultrasound as the scanner displays it, log-compressed:
#   gambid denoise -c configs/ultrasound.yaml scans/ -o clean/
version: 1
denoise:
  preview: true
gambid:
  strength: 1.0 # Lower it to keep more of the tissue's texture.
