"""Quality measures, with and without a reference, on arrays."""
