"""Polarimetric matrix folders as PolSARpro and SNAP write them: a file an element."""
