"""Whether a GPU gives the CPU's results."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch.nn import functional

from struck_ros.geometry import Box
from struck_ros.ops.colour import LEVELS
from struck_ros.ops.cpu import Ops
from struck_ros.ops.votes import LEAF, ForestArrays

Trials = Callable[[Ops], Iterator[tuple[str, np.ndarray]]]

_TOLERANCE = 0.02  # of the mean error, as a share of the mean value; rounding stays far below it


def first_difference(ops: Ops, trials: Trials) -> str:
    """The name of a trial whose result is not the CPU's, or nothing."""
    with ops.in_use():
        for (name, found), (_, right) in zip(trials(ops), trials(Ops()), strict=True):
            if not np.abs(found - right).mean() <= _TOLERANCE * np.abs(right).mean():
                return name
    return ""


def network_trials(ops: Ops) -> Iterator[tuple[str, np.ndarray]]:
    rng = np.random.default_rng(0)
    weights = ops.upload(rng.standard_normal((8, 3, 3, 3), np.float32))

    def network(batch: torch.Tensor) -> list[torch.Tensor]:
        return [functional.conv2d(batch, weights).relu()]

    prepared = ops.prepare(network, max_batch=4)
    for batch in rng.standard_normal((2, 3, 3, 9, 9), np.float32):  # The second is a replay.
        yield "convolution", ops.fetch(prepared(ops.upload(batch))[0])()


def kernel_trials(ops: Ops) -> Iterator[tuple[str, np.ndarray]]:
    rng = np.random.default_rng(0)
    frame = rng.integers(0, 256, (37, 45, 3), np.uint8)
    table = rng.random((LEVELS, LEVELS, LEVELS, 13), np.float32)
    patch, features = ops.describe(frame, Box(-3.3, 5.1, 40.7, 35.3), (36, 28), table, 0.5)()
    yield "crop", patch.astype(np.float32)
    yield "HOG", features[..., :-13]
    yield "colour map", features[..., -13:]
    features = rng.standard_normal(features.shape, np.float32)
    yield "score map", ops.correlate(features, features[:3, :4].copy())()
    children = np.tile([1, LEAF, 3, LEAF, LEAF], (4, 1))
    reads, planes = rng.integers(0, features[:3, :4].size, (4, 5, 9)), rng.normal(size=(4, 5, 10))
    forest = ForestArrays(reads, planes, children, rng.random((4, 5), np.float32))
    yield "vote", ops.votes(features, (3, 4), forest)()
