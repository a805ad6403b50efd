"""Write a checkpoint's network as the package's file: `python -m training.export CHECKPOINT`."""

from __future__ import annotations

import io
from pathlib import Path

import click
import numpy as np
import onnx
import torch
from onnx.external_data_helper import set_external_data

from struck_ros.box_network import SEARCH_PIXELS, TEMPLATE_PIXELS, TRUNK_PIXELS
from struck_ros.box_network.layers import BoxNet
from struck_ros.box_network.runtime import NETWORK_FILE
from struck_ros.cli.common import PATH
from struck_ros.files import whole_file


def export(state: dict[str, torch.Tensor], path: Path) -> None:
    """The graphs hold no weights. They and torch all read one copy, mostly in half precision."""
    arrays = {
        f"weights/{name}": (each.half() if each.ndim > 1 and "weight" in name else each).numpy()
        for name, each in state.items()
    }
    templates = torch.zeros((2, TEMPLATE_PIXELS, TEMPLATE_PIXELS, 3), dtype=torch.uint8)
    crops = torch.zeros((2, SEARCH_PIXELS, SEARCH_PIXELS, 3), dtype=torch.uint8)
    embeddings = BoxNet().embed(templates).detach().repeat(1, 2, 1, 1)
    regions = torch.zeros((2, TRUNK_PIXELS, TRUNK_PIXELS, 3), dtype=torch.uint8)
    stages = {
        "embed": {"crops": templates},
        "forward": {"crops": crops, "embeddings": embeddings},
        "trunk": {"crops": regions},
    }
    for name, inputs in stages.items():
        network = BoxNet()
        network.load_state_dict(state)
        network.forward = getattr(network, name)  # type: ignore[method-assign]
        model = _graph(network.eval(), inputs)
        arrays[f"graphs/{name}"] = np.frombuffer(model.SerializeToString(), np.uint8)
        arrays[f"needs/{name}"] = np.array([each.name for each in model.graph.initializer])
    with whole_file(path, overwrite=True) as draft, draft.open("wb") as file:
        np.savez_compressed(file, **arrays)  # type: ignore[arg-type]


def _graph(network: BoxNet, inputs: dict[str, torch.Tensor]) -> onnx.ModelProto:
    file = io.BytesIO()
    torch.onnx.export(
        network,
        tuple(inputs.values()),
        file,  # type: ignore[arg-type]
        input_names=list(inputs),
        output_names=["result"],
        dynamic_axes={name: {0: "batch"} for name in (*inputs, "result")},
        opset_version=17,
        do_constant_folding=False,  # so that the weights keep their names
        dynamo=False,
    )
    model = onnx.load_from_string(file.getvalue())
    for weights in model.graph.initializer:
        set_external_data(weights, "network.npz")
        weights.ClearField("raw_data")
    for node in model.graph.node:
        node.ClearField("doc_string")
    return model


@click.command()
@click.argument("checkpoint", type=PATH)
@click.option("--to", type=PATH, default=NETWORK_FILE, help="The file to write.")
def main(checkpoint: Path, to: Path) -> None:
    """Replace the package's box network by the one in CHECKPOINT."""
    student = torch.load(checkpoint, "cpu")["student"]
    prefix = "network."
    export({k.removeprefix(prefix): v for k, v in student.items() if k.startswith(prefix)}, to)


if __name__ == "__main__":
    main()
