# The poster's denoising experiment: grey levels are amplitudes, under white speckle of 10 looks.
# The same file adds the noise (gambid synth -c) and removes it (gambid denoise -c).
version: 1
noise: gamma
looks: 10
unit: amplitude

denoise:
  method: glr
  correlation: 0
