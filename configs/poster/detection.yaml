# The poster's detection experiment, for python -m benchmarks.poster.detection.
atoms: 196
patch: 8
snr_db: -3    # The variance of the clean patch over that of the noise, averaged over the draws.
draws: 2000
distinct: 8   # Another atom counts as different if the clean patch's misfit against it is above this.
seed: 0
