"""The trained network, run by onnxruntime."""

import os
from functools import cache
from pathlib import Path

from gambid_cli.core.arrays import Pixels

WEIGHTS = Path(__file__).with_name("network.onnx")


class Runtime:
    """One loaded network. Threads may share it: each call runs on the caller's thread alone."""

    def __init__(self, weights: Path) -> None:
        # onnxruntime reads this as it loads. Otherwise it saves an identifier and reports to Microsoft.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # Windows' own builds, and a program that loaded it before us.
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # It would keep a block of memory for each shape of tile.
        self._session = onnxruntime.InferenceSession(weights.read_bytes(), options, ["CPUExecutionProvider"])

    def __call__(self, inputs: dict[str, Pixels]) -> Pixels:
        return self._session.run(None, {name: array[None] for name, array in inputs.items()})[0][0, 0]


@cache
def shipped_network() -> Runtime:
    return Runtime(WEIGHTS)
