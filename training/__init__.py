"""The recipe for the weights of `--method learned`. The product never imports it."""
