"""Jobs over files: planning, tiles, threads and reports."""
