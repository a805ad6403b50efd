"""Feature types: each turns the search regions of all targets into feature maps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from struck_ros.grid import Grid
from struck_ros.ops.cpu import Ops


class View(NamedTuple):
    """One grid's region of one frame. Nothing in it shares memory with the frame."""

    grid: Grid
    patch: np.ndarray  # 8-bit BGR
    features: Any  # the feature type's own format
    on_device: Any = None  # a copy of them that a GPU holds

    @property
    def operand(self) -> Any:
        """The features, from where `Ops` gets them soonest."""
        return self.features if self.on_device is None else self.on_device


def check_cell_map(view: View) -> None:
    """For cues that slide a window over the features. numba's own errors would not say why."""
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
    """Shared by all targets on a stream."""

    def describe(self, frame: np.ndarray, grids: Sequence[Grid]) -> list[View]: ...


class FeatureType(Protocol):
    """Frozen settings. Cues with equal ones share an extractor and its views."""

    uses_torch: ClassVar[bool]
    # Whether to describe the frame again around the box that was found, in order to learn from it.
    recentres: ClassVar[bool]

    def build(self, ops: Ops) -> Extractor: ...
