"""Write a checkpoint's network where the package finds it: `python -m training.export`."""

import io
import warnings
from pathlib import Path

import click
import numpy as np
import onnx
import torch

from gambid_cli.methods.learned.inputs import network_inputs
from gambid_cli.methods.learned.runtime import WEIGHTS
from gambid_cli.noise.laws import Variance
from gambid_cli.noise.stabilise import Stabiliser
from training.network import Network
from training.train import CHECKPOINT


def export(checkpoint: Path, target: Path) -> None:
    saved = torch.load(checkpoint)
    network = Network().eval()
    network.load_state_dict(saved["network"])
    noise = Variance(speckle=1.0)
    arrays = network_inputs(np.ones((32, 48), np.float32), noise, Stabiliser(noise, 1.0))
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            network,
            tuple(torch.from_numpy(array[None]) for array in arrays.values()),
            graph,
            input_names=list(arrays),
            output_names=["clean"],
            dynamic_axes={name: {2: f"{name}_rows", 3: f"{name}_columns"} for name in (*arrays, "clean")},
            opset_version=17,
            dynamo=False,  # The newer exporter writes the source files' paths into the model.
        )
    model = onnx.load_from_string(graph.getvalue())
    onnx.helper.set_model_props(model, {"steps": str(saved["step"]), "cpu_seconds": f"{saved['seconds']:.0f}"})
    onnx.checker.check_model(model)
    draft = target.with_suffix(".part")
    onnx.save_model(model, draft, "protobuf")
    draft.replace(target)


@click.command()
@click.option("--checkpoint", type=click.Path(exists=True, dir_okay=False, path_type=Path), default=CHECKPOINT)
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), default=WEIGHTS)
def main(checkpoint: Path, output: Path) -> None:
    """Export the trained network to ONNX, by default over the package's weights."""
    export(checkpoint, output)


if __name__ == "__main__":
    main()
