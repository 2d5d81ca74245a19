"""A small network that has learned the Bayesian least-squares estimate from simulated noise."""
