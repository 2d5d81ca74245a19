"""Jobs over files: finding inputs, naming outputs, provenance, reruns and workers."""
