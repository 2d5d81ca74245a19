# Made by gambid 0.1.0 from "/tmp/format1/scene.tif"
# Found {"page": 1, "band": 1, "name": "band 1", "unit": "intensity", "why": "from the values", "noise": {"law": "gamma", "looks": 3.9996764522756454, "correlation": [0.0, 0.0]}, "copied": null, "notes": []}
version: 1
denoise:
  method: lee
  noise: auto
  unit: auto
  lee:
    window: 5
