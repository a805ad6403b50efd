"""A pretrained timm backbone as a feature extractor."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import timm
import torch

from struck_ros.features import View
from struck_ros.features.convnet import ConvNet
from struck_ros.grid import Grid
from struck_ros.ops.crop import crop


class Backbone:
    """Features are a dict from stride to a float32 tensor (1, channels, side, side)."""

    def __init__(self, settings: ConvNet, device: str) -> None:
        self._settings = settings
        self._device = torch.device(device)
        self._dtype = torch.bfloat16 if device == "cpu" and _cpu_has_bfloat16() else torch.float32
        self._model = _load(settings).eval().requires_grad_(False)
        self._model.to(self._device, self._dtype, memory_format=torch.channels_last)
        self._mean, self._std = (
            255 * torch.tensor(self._model.pretrained_cfg[name], device=device).view(1, 3, 1, 1)
            for name in ("mean", "std")
        )

    def describe(self, frame: np.ndarray, grids: Sequence[Grid]) -> list[View]:
        span, pixels = self._settings.span, self._settings.pixels
        patches = [crop(frame, grid.region(span, span), (pixels, pixels)) for grid in grids]
        layers = self.run(patches)
        return [
            View(grid, patch, {stride: layer[i : i + 1] for stride, layer in layers.items()})
            for i, (grid, patch) in enumerate(zip(grids, patches, strict=True))
        ]

    def run(self, patches: Sequence[np.ndarray]) -> dict[int, torch.Tensor]:
        """The features of 8-bit BGR patches, as one batch."""
        rgb = torch.from_numpy(np.stack(patches)).to(self._device).flip(-1).permute(0, 3, 1, 2)
        layers = self._model(((rgb - self._mean) / self._std).to(self._dtype))
        strides = self._model.feature_info.reduction()
        return {stride: layer.float() for stride, layer in zip(strides, layers, strict=True)}


def _cpu_has_bfloat16() -> bool:
    """Without instructions for it, bfloat16 is far slower than float32."""
    return torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()


def _load(settings: ConvNet) -> timm.models.FeatureListNet:
    name, file = settings.backbone, settings.weights and Path(settings.weights).expanduser()
    options = {"pretrained": True, "features_only": True, "out_indices": _stages(settings)}
    if file and not file.is_file():
        raise FileNotFoundError(f"the weights file {file} does not exist")
    if file:
        options["pretrained_cfg_overlay"] = {"file": str(file)}
    try:
        return timm.create_model(name, **options)
    except Exception as error:  # The hub client, safetensors and torch share no narrower type.
        cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
        if file:
            raise ValueError(f"{file} does not hold weights for {name} ({cause})") from error
        raise OSError(
            f"could not get the weights of {name} ({cause}). Run once with internet access, or "
            f"download model.safetensors from https://huggingface.co/timm/{name} and give its "
            "path as `weights`"
        ) from error


def _stages(settings: ConvNet) -> list[int]:
    try:
        with torch.device("meta"):
            skeleton = timm.create_model(settings.backbone, features_only=True)
        return [skeleton.feature_info.reduction().index(stride) for stride in settings.strides]
    except (RuntimeError, ValueError) as error:
        raise ValueError(
            f"backbone {settings.backbone!r} is not a timm model with feature maps at strides "
            f"{settings.strides} ({error})"
        ) from error
