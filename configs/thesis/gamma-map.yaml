# Table 4.2. Looks are measured on the flat area.
method: gamma-map
window: 5
noise: gamma
correlation: 0
