"""GAMBID: the Monte Carlo estimate, its Wiener refinement, and the thesis's own estimator."""
