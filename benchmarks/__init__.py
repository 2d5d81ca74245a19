"""Speed comparisons with peers, and the two papers' experiments."""
