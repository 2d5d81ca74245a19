"""What every other package builds on: rectangles, images, units and the kernel compiler."""
