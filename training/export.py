"""Write a checkpoint's network as the package's file: `python -m training.export`."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import onnx
import torch
from onnxruntime import quantization
from torch import Tensor

from struck_ros.box_network import SEARCH_PIXELS, TRUNK_PIXELS
from struck_ros.box_network.layers import BoxNet
from struck_ros.box_network.runtime import NETWORK_FILE
from struck_ros.cli.common import PATH
from struck_ros.files import whole_file
from training.dataset import Dataset
from training.train import Batches

_OPSET = 17  # The newest that ONNX Runtime 1.12 has, which is what suits Humble's numpy.
_BATCH = 16
_RANGE_PERCENTILE = 99.999  # Larger activations are clipped, so that the others get finer steps.
_FULL_PRECISION = ["/edges/Conv"]  # Rounding its output would make the box tremble.


def export(state: dict[str, Tensor], dataset: Dataset, samples: int, path: Path) -> None:
    """Write the weights in half precision for torch, and 8-bit ONNX graphs for the CPU."""
    arrays = {
        f"weights/{name}": (each.half() if each.ndim > 1 and "weight" in name else each).numpy()
        for name, each in state.items()
    }
    network = BoxNet().eval().requires_grad_(False)
    network.load_state_dict(state)
    batch = next(iter(Batches(dataset, samples, (0,))))
    embeddings = torch.cat([network.embed(batch.first), network.embed(batch.recent)], dim=1)
    margin = (0, TRUNK_PIXELS - SEARCH_PIXELS)
    regions = np.pad(batch.search, [(0, 0), margin, margin, (0, 0)], "reflect")
    stages = {
        "forward": {"crops": batch.search, "embeddings": embeddings},
        "embed": {"crops": batch.first},
        "trunk": {"crops": torch.from_numpy(regions)},
    }
    for name, inputs in stages.items():
        network.forward = getattr(network, name)  # type: ignore[method-assign]
        arrays[f"graphs/{name}"] = np.frombuffer(_quantised_graph(network, inputs), np.uint8)
    with whole_file(path, overwrite=True) as draft, draft.open("wb") as file:
        np.savez_compressed(file, **arrays)  # type: ignore[arg-type]


class _Examples(quantization.CalibrationDataReader):
    """The inputs on which the range of each layer's activations is measured."""

    def __init__(self, inputs: dict[str, Tensor]) -> None:
        batches = zip(*(each.split(_BATCH) for each in inputs.values()), strict=True)
        self._feeds: Iterator[dict[str, np.ndarray]] = (
            {name: each.numpy() for name, each in zip(inputs, batch, strict=True)}
            for batch in batches
        )

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def _quantised_graph(network: BoxNet, inputs: dict[str, Tensor]) -> bytes:
    with TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # The new exporter needs more packages.
        exact, quantised = Path(folder, "exact.onnx"), Path(folder, "quantised.onnx")
        torch.onnx.export(
            network,
            tuple(each[:2] for each in inputs.values()),
            exact,
            input_names=list(inputs),
            output_names=["result"],
            dynamic_axes={name: {0: "batch"} for name in (*inputs, "result")},
            opset_version=_OPSET,
            dynamo=False,
        )
        quantization.quant_pre_process(exact, exact, skip_symbolic_shape=True)
        quantization.quantize_static(
            exact,
            quantised,
            _Examples(inputs),
            op_types_to_quantize=["Conv", "Relu", "Add"],
            nodes_to_exclude=_FULL_PRECISION,
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,  # With weights of 8 bits, AVX2's sums of products can overflow.
            calibrate_method=quantization.CalibrationMethod.Percentile,
            extra_options={"CalibPercentile": _RANGE_PERCENTILE},
        )
        model = onnx.load(quantised)
    # Older runtimes refuse a graph that names newer sets of operators, even unused ones.
    model.ClearField("opset_import")
    model.opset_import.add(version=_OPSET)
    model.graph.ClearField("value_info")
    for node in model.graph.node:
        node.ClearField("doc_string")  # It would hold the paths of this machine's source files.
    return bytes(model.SerializeToString())


@click.command()
@click.argument("pictures", type=PATH)
@click.argument("checkpoint", type=PATH)
@click.option("--to", type=PATH, default=NETWORK_FILE, help="The file to write.")
@click.option("--batches", default=16, show_default=True, help="Of samples, to calibrate on.")
def main(pictures: Path, checkpoint: Path, to: Path, batches: int) -> None:
    """Replace the package's box network by the one that was trained on PICTURES in CHECKPOINT."""
    student, prefix = torch.load(checkpoint, "cpu")["student"], "network."
    state = {k.removeprefix(prefix): v for k, v in student.items() if k.startswith(prefix)}
    export(state, Dataset.load(pictures), batches * _BATCH, to)


if __name__ == "__main__":
    main()
