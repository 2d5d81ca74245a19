"""Noise laws, their blind estimation and their simulation, on arrays."""
