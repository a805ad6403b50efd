"""The copies that a GPU holds of the CPU's arrays, so that they need not be uploaded again."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

Value = TypeVar("Value")


class ByArray(Generic[Value]):
    """A table whose keys are arrays, by identity. An entry goes when its array does."""

    def __init__(self) -> None:
        self._values: dict[int, Value] = {}

    def get(self, array: np.ndarray) -> Value | None:
        return self._values.get(id(array))

    def put(self, array: np.ndarray, value: Value) -> None:
        if id(array) not in self._values:
            weakref.finalize(array, self._values.pop, id(array))
        self._values[id(array)] = value


class _Copy(NamedTuple):
    uploaded: list[np.ndarray]  # the model's arrays as they were then
    tensors: Sequence[Tensor]


class ModelCopies:
    """Keeps the targets' models on the GPU. A model is some arrays, and is known by the first."""

    def __init__(self) -> None:
        self._copies: ByArray[_Copy] = ByArray()

    def stacked(
        self,
        models: Sequence[Sequence[np.ndarray]],
        upload_stack: Callable[[Sequence[np.ndarray]], Tensor],
    ) -> list[Tensor]:
        """Stack each array over models of one shape. Only those that have changed are uploaded."""
        tensors = [self._if_unchanged(each) for each in models]
        changed = [index for index, each in enumerate(tensors) if not each]
        uploads = map(upload_stack, zip(*(models[index] for index in changed), strict=True))
        for index, *own in zip(changed, *uploads, strict=True):
            model, tensors[index] = models[index], own
            self._copies.put(model[0], _Copy([each.copy() for each in model], own))
        return [*map(torch.stack, zip(*tensors, strict=True))]

    def _if_unchanged(self, model: Sequence[np.ndarray]) -> Sequence[Tensor]:
        copy = self._copies.get(model[0])
        return copy.tensors if copy and all(map(np.array_equal, model, copy.uploaded)) else ()
