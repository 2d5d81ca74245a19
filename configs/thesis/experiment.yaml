# The simulated images of section 4.1.2, and how they are scored.
synth:
  size: 512
  seed: 0
  unit: intensity # The noise multiplies the grey level itself.
evaluate:
  peak: 255
