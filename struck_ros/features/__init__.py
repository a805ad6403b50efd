"""Feature types: each turns the search regions of all targets into feature maps."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from struck_ros.grid import Grid
from struck_ros.ops.cpu import Ops
from struck_ros.ops.threads import Later


class View(NamedTuple):
    """The pixels and the features of one search region. It shares no memory with the frame."""

    grid: Grid
    patch: np.ndarray
    """The region, resampled to a fixed size, in 8-bit BGR."""
    features: Any
    """The features, in the feature type's own format."""


def check_cell_map(view: View) -> None:
    """Refuse features that a window cannot slide over. numba's own errors would not say why."""
    features, shape = view.features, view.grid.extent[::-1]
    rules = {
        f"have the shape ({shape[0]}, {shape[1]}, channels)": features.shape[:-1] == shape,
        "be float32": features.dtype == np.float32,
        "be contiguous; see np.ascontiguousarray": features.flags.c_contiguous,
        "be finite": np.isfinite(features).all(),
    }
    if broken := [rule for rule, holds in rules.items() if not holds]:
        raise ValueError(f"a view's features must {' and '.join(broken)}")


class Extractor(Protocol):
    """Computes one type of features. All targets on a stream share it."""

    def describe(self, frame: np.ndarray, grids: Sequence[Grid]) -> list[View]:
        """Return a view of each grid's search region in the image."""


class FeatureType(Protocol):
    """The frozen settings of an extractor. Cues with equal ones share an extractor and views."""

    uses_torch: ClassVar[bool]
    recentres: ClassVar[bool]
    """Whether the features are cheap enough to make again around the new box, for learning."""

    def build(self, ops: Ops) -> Extractor: ...


Views = Mapping[FeatureType, View]


class Extractors:
    """The extractor of each feature type that a tracker uses."""

    def __init__(self, kinds: Iterable[FeatureType], ops: Ops) -> None:
        self.ops = ops
        self._extractors = {kind: kind.build(ops) for kind in kinds}
        self.recentring = [kind for kind in self._extractors if kind.recentres]

    def __getitem__(self, kind: FeatureType) -> Extractor:
        return self._extractors[kind]

    def describe(
        self, image: np.ndarray, grids: Sequence[Grid], kinds: Iterable[FeatureType] | None = None
    ) -> list[Views]:
        """Return each grid's views. Each feature type, by default all of them, makes one batch."""
        kinds = self._extractors if kinds is None else kinds
        asked = {kind: _ask(self[kind], image, grids) for kind in kinds if grids}
        batches = {kind: later() for kind, later in asked.items()}
        return [{kind: views[i] for kind, views in batches.items()} for i in range(len(grids))]


def _ask(extractor: Extractor, image: np.ndarray, grids: Sequence[Grid]) -> Later[list[View]]:
    """An extractor with a `describe_later` shares its wait for a GPU with the one before it."""
    ask = getattr(extractor, "describe_later", None)
    return ask(image, grids) if ask else partial(extractor.describe, image, grids)
