# Section 3.5. Looks are measured on the flat area.
method: gambid-2010
samples: 200
patch: 9
window: 21
noise: gamma
correlation: 0
