# The default, which is told nothing about the noise.
method: gambid
