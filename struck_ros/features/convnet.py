"""ConvNet features: the box network's own trunk, or a pretrained image classifier.

This module imports without torch; `backbone` does not.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from struck_ros.box_network import TRUNK_PIXELS
from struck_ros.box_network.runtime import NETWORK_FILE, load_stage
from struck_ros.errors import install_advice
from struck_ros.features import View
from struck_ros.grid import Grid
from struck_ros.ops.cpu import Ops
from struck_ros.ops.crop import crop

if TYPE_CHECKING:
    from struck_ros.features.backbone import Backbone

STRIDE = 16  # The pixels from one cell of the features to the next.
SPAN = 40  # The side of the search region that a ConvNet sees, in grid cells.


class ConvNetExtractor(ABC):
    """Runs a ConvNet on search regions."""

    pixels: int

    def describe(self, frame: np.ndarray, grids: Sequence[Grid]) -> list[View]:
        patches = [crop(frame, grid.region(SPAN, SPAN), (self.pixels,) * 2) for grid in grids]
        return [*map(View, grids, patches, self.features(patches))]

    @abstractmethod
    def features(self, patches: Sequence[np.ndarray]) -> np.ndarray:
        """Return the features of 8-bit BGR patches, as (patches, side, side, channels)."""


@dataclass(frozen=True)
class Trunk:
    """Features from the trunk of the box network, which needs no torch and no download."""

    network: Path = NETWORK_FILE
    """The box network. `TrackerSettings` sets it to its own."""

    uses_torch: ClassVar[bool] = False
    recentres: ClassVar[bool] = False

    def build(self, ops: Ops) -> ConvNetExtractor:
        return _TrunkExtractor(ops, self.network)


class _TrunkExtractor(ConvNetExtractor):
    pixels = TRUNK_PIXELS

    def __init__(self, ops: Ops, network: Path) -> None:
        self._stage = load_stage(ops, network, "trunk")

    def features(self, patches: Sequence[np.ndarray]) -> np.ndarray:
        return self._stage(np.stack(patches))


@dataclass(frozen=True)
class ConvNet:
    """Features from an inner layer of a pretrained image classifier."""

    backbone: str = "resnet18.tv_in1k"
    """The model's name in timm."""
    weights: str = ""
    """A file with its weights. Empty means the model hub's."""
    pixels: int = 161
    """The input's side. It is a multiple of the stride plus one, so a feature is at the centre."""

    uses_torch: ClassVar[bool] = True
    recentres: ClassVar[bool] = False

    def build(self, ops: Ops) -> Backbone:
        try:
            return self._backbone_class()(ops, **asdict(self))
        except ImportError as error:
            advice = install_advice("convnet", "torch torchvision timm")
            raise ImportError(f"this tracker needs torch and timm ({error}). {advice}") from error

    def _backbone_class(self) -> type[Backbone]:
        from struck_ros.features.backbone import Backbone

        return Backbone


@dataclass(frozen=True)
class Vgg16(ConvNet):
    """The VGG16 features of the FCNT paper."""

    backbone: str = "vgg16.tv_in1k"
    pixels: int = 368

    def _backbone_class(self) -> type[Backbone]:
        from struck_ros.features.backbone import VggBackbone

        return VggBackbone
