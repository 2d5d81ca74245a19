"""Formats whose image is one or more N-dimensional arrays with named axes."""
