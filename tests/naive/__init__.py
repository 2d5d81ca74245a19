"""Slow twins of the fast kernels, written from the formulas and sharing no code with them."""
