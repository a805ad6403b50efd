"""The two VGG-16 layers that FCNT uses."""

from __future__ import annotations

from typing import Any

import torch
from torch.nn import functional

from struck_ros.features.backbone import Backbone
from struck_ros.features.convnet import ConvNet

_ENDS = 23, 30  # of conv4_3 and conv5_3 with their ReLUs, among the model's features


class VggBackbone(Backbone):
    """conv4_3 is at stride 8. conv5_3, at 16, is enlarged to the same size."""

    def _find_layers(self, model: Any, settings: ConvNet) -> list[int]:
        if not settings.backbone.startswith("vgg16.") and settings.backbone != "vgg16":
            raise ValueError(f"this tracker needs a vgg16 backbone; got {settings.backbone}")
        del model.pre_logits, model.head  # nine tenths of the weights
        return list(_ENDS)

    def _forward(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        specific = self._model.features[: self._layers[0]](pixels)
        general = self._model.features[slice(*self._layers)](specific)
        return [specific, functional.interpolate(general, specific.shape[2:], mode="bilinear")]
