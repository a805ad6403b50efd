"""Settings of the ConvNet features. This module imports without torch; `backbone` does not."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from struck_ros.features.backbone import Backbone
    from struck_ros.ops.cpu import Ops


@dataclass(frozen=True)
class ConvNet:
    backbone: str = "resnet18.tv_in1k"  # a timm model name
    weights: str = ""  # a file; empty means the model hub's
    strides: tuple[int, ...] = (16,)  # the layers to use
    pixels: int = 161  # one more than a multiple of the strides, so a feature sits on the centre
    span: int = 40  # the input's side, in grid cells

    uses_torch: ClassVar[bool] = True
    recentres: ClassVar[bool] = False

    def build(self, ops: Ops) -> Backbone:
        try:
            return self._backbone_class()(self, ops)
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
    """As FCNT uses it."""

    backbone: str = "vgg16.tv_in1k"
    strides: tuple[int, ...] = (8, 16)
    pixels: int = 368

    def _backbone_class(self) -> type[Backbone]:
        from struck_ros.features.vgg import VggBackbone

        return VggBackbone
