# Where `gambid evaluate --regions` measures. Rows come first and count from 0.
# A key that is left out is chosen on the noisy image; [] turns its scores off.
version: 1
flat: [8, 8, 32, 32] # ROW, COL, HEIGHT, WIDTH
edges: [[60, 64], [90, 64]] # ROW, COL
contrast: [[60, 10, 20, 20], [60, 90, 20, 20]]
targets: []
