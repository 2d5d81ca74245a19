"""The classical filters, which work from the statistics of a small window."""
