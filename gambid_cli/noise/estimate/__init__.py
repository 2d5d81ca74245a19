"""Measuring the noise of an image from its own pixels. docs/noise.md tells how it works."""
