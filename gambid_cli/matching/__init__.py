"""Template matching by likelihood ratios, on arrays."""
