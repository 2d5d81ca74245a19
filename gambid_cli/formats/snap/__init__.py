"""SNAP's products, written so that SNAP can go on with them."""
