"""Denoising methods, as functions of arrays. `table` lists them."""
