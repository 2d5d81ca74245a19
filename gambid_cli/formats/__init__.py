"""Files: each format opens an image, and creates one like it. `table` lists them."""
