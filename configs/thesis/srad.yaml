# Table 4.2: steps of 0.5 until it settles. Looks are measured on the flat area.
method: srad
noise: gamma
correlation: 0
