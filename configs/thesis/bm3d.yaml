# Table 4.2: on the image itself, with no logarithm. Sigma is measured on the flat area.
method: bm3d
noise: gaussian
correlation: 0
