# Table 4.2: the enhanced Lee filter. Looks are measured on the flat area.
method: enhanced-lee
window: 5
noise: gamma
correlation: 0
