"""Template matching under noise: the criteria, the search of a scene, and dictionaries."""

CRITERIA = ("glr", "stabilised-glr", "correlation", "stabilised-correlation")
