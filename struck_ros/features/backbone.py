"""A pretrained timm backbone as a feature extractor."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from huggingface_hub import try_to_load_from_cache

from struck_ros.errors import brief
from struck_ros.features import View
from struck_ros.features.convnet import ConvNet
from struck_ros.grid import Grid
from struck_ros.ops.cpu import Ops
from struck_ros.ops.crop import crop


class Backbone:
    """Features are a dict from stride to a float32 tensor (1, channels, side, side)."""

    def __init__(self, settings: ConvNet, ops: Ops) -> None:
        self._settings, self._ops = settings, ops
        self.dtype = torch.bfloat16 if _has_bfloat16(ops.device) else torch.float32
        self._model = _load(settings).eval().requires_grad_(False)
        self._layers = self._find_layers(self._model, settings)
        self._model.to(ops.device, self.dtype).to(memory_format=torch.channels_last)
        self._mean, self._std = (
            255 * torch.tensor(self._model.pretrained_cfg[name], device=ops.device).view(3, 1, 1)
            for name in ("mean", "std")
        )
        self._network = ops.prepare(self._from_pixels)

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
        layers = self._network(self._ops.upload(np.stack(patches)))
        return dict(zip(self._settings.strides, layers, strict=True))

    def _from_pixels(self, bgr: torch.Tensor) -> list[torch.Tensor]:
        rgb = (bgr.flip(-1).permute(0, 3, 1, 2) - self._mean) / self._std
        return [layer.float() for layer in self._forward(rgb.to(self.dtype))]

    def _forward(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        return self._model.forward_intermediates(
            pixels, indices=self._layers, stop_early=True, intermediates_only=True
        )

    def _find_layers(self, model: Any, settings: ConvNet) -> list[int]:
        strides = [layer["reduction"] for layer in getattr(model, "feature_info", [])]
        if not (set(settings.strides) <= set(strides) and hasattr(model, "forward_intermediates")):
            raise ValueError(
                f"timm gives no layers at strides {settings.strides} for {settings.backbone}"
            )
        return [strides.index(stride) for stride in settings.strides]


def _has_bfloat16(device: str) -> bool:
    """Without instructions for it, bfloat16 is far slower than float32."""
    if device.startswith("cuda"):
        return torch.cuda.get_device_capability(device) >= (8, 0)
    uses_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return uses_avx512 and torch.cpu._is_avx512_bf16_supported()


def _load(settings: ConvNet) -> Any:
    """The whole classifier: timm would let any weights, or none, pass for a part of it."""
    name, file = settings.backbone, settings.weights and Path(settings.weights).expanduser()
    try:
        if not timm.is_model(name):
            raise RuntimeError("unknown name")
        hub_id = getattr(timm.get_pretrained_cfg(name), "hf_hub_id", None)
    except RuntimeError as error:
        raise ValueError(f"backbone {name!r} is not a timm model ({error})") from error
    if file and not file.is_file():
        raise FileNotFoundError(f"the weights file {file} does not exist")
    # The hub client would ask the network first, and a robot's may take long to say no.
    source = file or (hub_id and try_to_load_from_cache(hub_id, "model.safetensors"))
    try:
        overlay = {"file": str(source)} if isinstance(source, str | Path) else None
        return timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay)
    except Exception as error:  # The hub client, safetensors and torch share no narrower type.
        cause = brief(error)
        if file:
            raise ValueError(f"{file} does not hold weights for {name} ({cause})") from error
        raise OSError(
            f"could not get the weights of {name} ({cause}). Run once with internet access, or "
            f"download model.safetensors from https://huggingface.co/timm/{name} and give its "
            "path as `weights`"
        ) from error
