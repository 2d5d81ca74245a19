"""BM3D (Dabov et al. 2007), with the exact coefficient variances of Makinen et al. 2020 for correlated noise."""
