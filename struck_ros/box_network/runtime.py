"""Running the box network on the boxes of a frame: with ONNX Runtime, or with torch on a GPU."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from struck_ros.box_network import BOX_PIXELS, SEARCH_PIXELS, TEMPLATE_PIXELS
from struck_ros.geometry import Box
from struck_ros.ops.cpu import Ops
from struck_ros.ops.crop import crop
from struck_ros.ops.fallback import OnDevice
from struck_ros.ops.threads import spread

if TYPE_CHECKING:
    import torch

# Otherwise ONNX Runtime stores an id for the machine, and reports its use to its maker.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

NETWORK_FILE = Path(__file__).with_name("network.npz")

_CPU_BATCH = 2  # The CPU's threads take crops in batches of this size, which fit in its cache.
_GPU_BATCH = 32  # A GPU takes up to this many crops in one launch.
_MIN_GROWTH = 0.3  # A fitted side is at least this share of the given box's.

# One part of the network. It takes and returns arrays whose first axis is the batch.
Stage = Callable[..., np.ndarray]


class FitRequest(NamedTuple):
    """A box near which the network is to look for a target."""

    box: Box
    first: np.ndarray
    """The target's first template, from `BoxNetwork.templates`."""
    recent: np.ndarray
    """A later template."""


class Fit(NamedTuple):
    """What the network finds. The three scores are in log odds."""

    box: Box
    presence: float
    """That the target is in the crop at all."""
    overlap: float
    """The box's expected overlap with the target, if the target is there."""
    visibility: float
    """The share of the target that nothing covers."""


class BoxNetwork:
    """The trained network on one device. All targets on a stream share it."""

    def __init__(self, ops: Ops, file: Path) -> None:
        self._embed, self._search = (load_stage(ops, file, name) for name in ("embed", "forward"))

    def templates(self, image: np.ndarray, boxes: Sequence[Box]) -> list[np.ndarray]:
        """Describe the object in each box, so that it can be found again."""
        return list(self._embed(_crops(image, boxes, TEMPLATE_PIXELS)))

    def fit(self, image: np.ndarray, requests: Sequence[FitRequest]) -> list[Fit]:
        boxes = [each.box for each in requests]
        templates = np.array([np.concatenate([each.first, each.recent]) for each in requests])
        answers = self._search(_crops(image, boxes, SEARCH_PIXELS), templates)
        return [_fit(box, *answer) for box, answer in zip(boxes, answers.tolist(), strict=True)]


def _crops(image: np.ndarray, boxes: Sequence[Box], side: int) -> np.ndarray:
    growth = side / BOX_PIXELS
    return np.array([crop(image, box.scaled(growth, growth), (side, side)) for box in boxes])


def _fit(given: Box, left: float, top: float, right: float, bottom: float, *scores: float) -> Fit:
    moved = given.moved(given.width * (left + right) / 2, given.height * (top + bottom) / 2)
    box = moved.scaled(max(right - left, _MIN_GROWTH), max(bottom - top, _MIN_GROWTH))
    return Fit(box, *scores)


def torch_weights(file: Path) -> dict[str, torch.Tensor]:
    """Return the file's weights as a state for `layers.BoxNet`."""
    import torch

    with np.load(file) as stored:
        keys = (key for key in stored if key.startswith("weights/"))
        return {key.removeprefix("weights/"): torch.from_numpy(stored[key]) for key in keys}


def load_stage(ops: Ops, file: Path, name: str) -> Stage:
    """Return the method of `layers.BoxNet` that has this name, ready to run on the device."""
    stage = OnDevice(ops, partial(_stage, file, name))
    return lambda *inputs: stage.use(lambda run: run(*inputs))


def _stage(file: Path, name: str, ops: Ops) -> Stage:
    if not ops.has_gpu:
        return _onnx_stage(file, name)
    from struck_ros.box_network.layers import BoxNet

    network = BoxNet()
    network.load_state_dict(torch_weights(file))
    method = getattr(network.eval().requires_grad_(False).to(ops.device), name)
    prepared = ops.prepare(lambda *inputs: [method(*inputs)], _GPU_BATCH)
    return lambda *inputs: ops.fetch(prepared(*map(ops.upload, inputs))[0])()


@cache
def _onnx_stage(file: Path, name: str) -> Stage:
    with np.load(file) as stored:
        return _OnnxStage(stored[f"graphs/{name}"].tobytes())


class _OnnxStage:
    """An ONNX graph on the CPU. Its convolutions work on 8-bit integers."""

    def __init__(self, graph: bytes) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # The runtime's own threads would spin between frames, and would not survive a fork.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._names = [each.name for each in self._session.get_inputs()]

    def __call__(self, *inputs: np.ndarray) -> np.ndarray:
        def run(start: int) -> np.ndarray:
            pieces = (each[start : start + _CPU_BATCH] for each in inputs)
            return self._session.run(None, dict(zip(self._names, pieces, strict=True)))[0]

        return np.concatenate(spread(run, range(0, len(inputs[0]), _CPU_BATCH)))
