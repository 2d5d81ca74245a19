"""Denoising of images whose noise depends on the signal."""
