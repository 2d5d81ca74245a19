# Table 4.2, levels N5 to N8: Lee's filter for both kinds of noise.
method: combined-lee
window: 5
noise: gamma-gaussian
correlation: 0
