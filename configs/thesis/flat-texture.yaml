# The homogeneous area of section 4.1.1: the clean scene's smoothest square of this size.
flat: [91, 79, 24, 24]
edges: []
contrast: []
targets: []
