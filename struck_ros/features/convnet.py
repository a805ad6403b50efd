"""Settings of the ConvNet features. This module imports without torch; `backbone` does not."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from struck_ros.features.backbone import Backbone
    from struck_ros.ops.cpu import Ops


@dataclass(frozen=True)
class ConvNet:
    """Features from the inner layers of a pretrained image classifier."""

    backbone: str = "resnet18.tv_in1k"
    """The model's name in timm."""
    weights: str = ""
    """A file with its weights. Empty means the model hub's."""
    strides: tuple[int, ...] = (16,)
    """The layers to use, by their strides in pixels. Smaller ones are finer and slower."""
    pixels: int = 161
    """The input's side. It is a multiple of the strides plus one, so a feature is at the centre."""
    span: int = 40
    """The side of the search region that the input shows, in grid cells."""

    uses_torch: ClassVar[bool] = True
    recentres: ClassVar[bool] = False

    def build(self, ops: Ops) -> Backbone:
        try:
            return self._backbone_class()(ops, **asdict(self))
        except ImportError as error:
            raise ImportError(
                f"this tracker needs torch and timm ({error}). "
                "Run: pip install torch torchvision timm"
            ) from error

    def _backbone_class(self) -> type[Backbone]:
        from struck_ros.features.backbone import Backbone

        return Backbone


@dataclass(frozen=True)
class Vgg16(ConvNet):
    """The VGG16 features of the FCNT paper."""

    backbone: str = "vgg16.tv_in1k"
    strides: tuple[int, ...] = (8, 16)
    pixels: int = 368

    def _backbone_class(self) -> type[Backbone]:
        from struck_ros.features.backbone import VggBackbone

        return VggBackbone
