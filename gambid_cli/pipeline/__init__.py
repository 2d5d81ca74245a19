"""The four jobs on images, with their plans, tiles and threads. Nothing here knows a path or a file format."""
