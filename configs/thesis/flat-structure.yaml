# The homogeneous area of section 4.1.1: background, at about the scene's root-mean-square grey.
flat: [180, 10, 40, 160]
edges: []
contrast: []
targets: []
