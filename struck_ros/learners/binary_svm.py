"""An online classification SVM, as LaRank with two outputs: a sample, and a blank."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from struck_ros.learners.larank import LaRank, LaRankSettings, SupportVector
from struck_ros.ops.kernels import GAUSSIAN, Kernel

_FAR = 1e3


class BinarySvm(LaRank):
    """The Struck paper's baseline: a classifier of boxes, trained by the same solver.

    A positive must score 1 above a blank sample and a negative 1 below, so the blank is the bias.
    """

    def __init__(
        self, kernels: Sequence[Kernel], settings: LaRankSettings, rng: np.random.Generator
    ) -> None:
        # It is like no sample under any kernel.
        self._blank = np.concatenate(
            [np.full(stop - start, _FAR * (kind == GAUSSIAN)) for kind, start, stop, _ in kernels]
        ).astype(np.float32)
        # Each sample's blank takes a slot too.
        doubled = replace(settings, budget=2 * settings.budget)
        super().__init__((1, 1, len(self._blank)), np.array([[1.0, 0.0]]), doubled, rng, kernels)
        self._is_positive: dict[int, bool] = {}

    def add_sample(self, features: np.ndarray, is_positive: bool) -> int:
        outputs = (self._blank, features) if is_positive else (features, self._blank)
        slot = self.add(np.array([outputs]))
        self._is_positive[slot] = bool(is_positive)
        return slot

    def support_vectors(self) -> list[SupportVector]:
        every = super().support_vectors()
        return [each for each, kept in zip(every, self._are_samples(), strict=True) if kept]

    def expansion(self) -> tuple[np.ndarray, np.ndarray]:
        (vectors, betas), kept = super().expansion(), self._are_samples()
        return vectors[kept], betas[kept]

    def kernel_matrix(self) -> np.ndarray:
        kept = self._are_samples()
        return super().kernel_matrix()[kept][:, kept]

    def _are_samples(self) -> np.ndarray:
        every = super().support_vectors()
        return np.array([each.column == self._is_positive[each.pattern] for each in every], bool)
