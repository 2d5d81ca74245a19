# Section 3.5, levels N5 to N8: the smoothing factor takes in the additive noise.
method: gambid-2010
samples: 200
patch: 9
window: 21
noise: gamma-gaussian
correlation: 0
