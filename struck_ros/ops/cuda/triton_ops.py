"""What trackers ask of a device, as batches of Triton kernels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from struck_ros.geometry import Box
from struck_ros.ops.cpu import Described
from struck_ros.ops.cuda.batches import Batches
from struck_ros.ops.cuda.cells import cell_features
from struck_ros.ops.cuda.copies import ByArray, ModelCopies
from struck_ros.ops.cuda.correlate import correlate
from struck_ros.ops.cuda.heat import box_sums
from struck_ros.ops.cuda.integrals import box_features, corner_table, integrals
from struck_ros.ops.cuda.kernels import expansion
from struck_ros.ops.cuda.packing import joined, padded, search_region
from struck_ros.ops.cuda.torch_ops import TorchOps
from struck_ros.ops.cuda.votes import votes
from struck_ros.ops.cuda.warp import warp
from struck_ros.ops.integrals import Boxes, Layout, each_box
from struck_ros.ops.kernels import Expansion
from struck_ros.ops.threads import Later
from struck_ros.ops.votes import ForestArrays
from struck_ros.ops.warps import SIDE, Warps


class TritonOps(TorchOps):
    """Runs the features and the scores on a GPU too, with Triton kernels.

    Each public method files a job, and the private one after it runs a batch of such jobs.
    """

    def __init__(self, device: str, placement: str) -> None:
        super().__init__(device, placement)
        self._ask = Batches(self).add
        self._tables: dict[int, tuple[np.ndarray, Tensor]] = {}  # by the array's id
        self._feature_maps: ByArray[Tensor] = ByArray()  # those that `describe` has returned
        self._models = ModelCopies()

    def describe(
        self, frame: np.ndarray, region: Box, size: tuple[int, int], table: np.ndarray, gain: float
    ) -> Later[Described]:
        if id(table) not in self._tables:
            self._tables[id(table)] = table, self.upload(table)
        shared = size, id(table), gain
        later = self._ask(self._describe, shared, *search_region(frame, region, size), shared)

        def described() -> Described:
            (patch, features), (_, on_device) = later()
            self._feature_maps.put(features, on_device)
            return Described(patch, features)

        return described

    def _describe(
        self, images: Sequence[np.ndarray], matrices: Sequence[np.ndarray], shared: Sequence[Any]
    ) -> list[Tensor]:
        size, table, gain = shared[0]
        pixels, sources = map(self.upload, joined(images))
        patches = warp(pixels, sources, self._stack(matrices), size)
        return [patches, cell_features(patches, gain, self._tables[table][1])]

    def correlate(self, features: np.ndarray, weights: np.ndarray) -> Later[np.ndarray]:
        later = self._ask(self._correlate, (features.shape, weights.shape), features, weights)
        return lambda: later().arrays[0]

    def _correlate(self, maps: Sequence[np.ndarray], weights: Sequence[np.ndarray]) -> list[Tensor]:
        [stack] = self._models.stacked([[each] for each in weights], self._stack)
        return [correlate(self._stack_maps(maps), stack)]

    def votes(
        self, features: np.ndarray, window: tuple[int, int], forest: ForestArrays
    ) -> Later[np.ndarray]:
        kind = features.shape, window, forest.features.shape
        later = self._ask(self._votes, kind, features, window, forest)
        return lambda: later().arrays[0]

    def _votes(
        self,
        maps: Sequence[np.ndarray],
        windows: Sequence[tuple[int, int]],
        forests: Sequence[ForestArrays],
    ) -> list[Tensor]:
        return [
            votes(self._stack_maps(maps), windows[0], self._models.stacked(forests, self._stack))
        ]

    def warp_votes(self, warps: Warps, gain: float, forest: ForestArrays) -> Later[np.ndarray]:
        kind = len(warps.matrices), gain, forest.features.shape
        later = self._ask(self._warp_votes, kind, *warps, gain, forest)
        return lambda: later().arrays[0].ravel()

    def _warp_votes(
        self,
        greys: Sequence[np.ndarray],
        matrices: Sequence[np.ndarray],
        gains: Sequence[float],
        forests: Sequence[ForestArrays],
    ) -> list[Tensor]:
        (pixels, sources), count = joined(greys), len(matrices[0])
        uploaded = self.upload(pixels), self.upload(sources.repeat(count, axis=0))
        patches = warp(*uploaded, self._stack(matrices).flatten(0, 1), (SIDE, SIDE))
        samples = cell_features(patches, gains[0]).view(len(greys), count, 1, -1)
        return [votes(samples, (1, 1), self._models.stacked(forests, self._stack))]

    def box_scores(
        self, boxes: Boxes, layouts: Sequence[Layout], model: Expansion
    ) -> Later[np.ndarray]:
        kind = tuple(model.kernels), tuple(map(type, layouts))
        later = self._ask(self._box_scores, kind, boxes, layouts, model)
        return lambda: later().arrays[0][: boxes.runs[:, 2].sum()]

    def _box_scores(
        self,
        boxes: Sequence[Boxes],
        layouts: Sequence[Sequence[Layout]],
        models: Sequence[Expansion],
    ) -> list[Tensor]:
        greys = self._stack([np.pad(each.grey, (1, 0)) for each in boxes])
        width, scores = greys.shape[2], []
        origins = self._stack([np.dot((width, 1), each_box(each.runs)) for each in boxes])
        vectors = self._stack([each.vectors for each in models])
        betas = self._stack([each.betas for each in models])
        for kernel, own in zip(models[0].kernels, zip(*layouts, strict=True), strict=True):
            tables = zip(*(corner_table(each, width) for each in own), strict=True)
            samples = box_features(integrals(greys, own[0]), origins, *map(self._stack, tables))
            scores.append(expansion(kernel, samples, vectors, betas))
        return [torch.stack(scores).mean(dim=0)]

    def heat_sums(self, heat: Tensor, boxes: np.ndarray) -> Later[tuple[np.ndarray, np.ndarray]]:
        later = self._ask(self._heat_sums, (heat.shape, boxes.shape), heat, boxes)
        return lambda: (later().arrays[0], later().arrays[1])

    def _heat_sums(self, heats: Sequence[Tensor], boxes: Sequence[np.ndarray]) -> list[Tensor]:
        return [stack := self._stack(heats), box_sums(stack, self._stack(boxes))]

    def fetch(self, tensor: Tensor) -> Later[np.ndarray]:
        later = self._ask(self._fetch, tensor.shape, tensor)
        return lambda: later().arrays[0]

    def _fetch(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        return [self._stack(tensors)]

    def _stack_maps(self, maps: Sequence[np.ndarray]) -> Tensor:
        held = [*map(self._feature_maps.get, maps)]
        return self._stack(maps if any(each is None for each in held) else held)

    def _stack(self, items: Sequence[Any]) -> Tensor:
        """Arrays, which may differ in size, or tensors on the device."""
        if isinstance(items[0], np.ndarray):
            return self.upload(padded(items))
        return torch.stack(list(items)).contiguous()
