"""Pretrained timm backbones as feature extractors. Importing this module imports torch."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import cache, partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import numpy as np
import timm
import torch
from huggingface_hub import get_session, hf_hub_url, try_to_load_from_cache
from torch.nn import functional

from struck_ros.errors import brief
from struck_ros.features.convnet import STRIDE, ConvNetExtractor
from struck_ros.ops.cpu import Ops
from struck_ros.ops.fallback import OnDevice

_ENDS = 23, 30  # Where conv4_3 and conv5_3 end, with their ReLUs, among VGG's layers.
_WEIGHTS_FILES = "model.safetensors", "pytorch_model.bin"
_HUB_TIMEOUT = 3.0  # seconds


class _Placed(NamedTuple):
    """A backbone on one device."""

    ops: Ops
    dtype: torch.dtype
    network: Callable[[torch.Tensor], list[torch.Tensor]]

    def run(self, patches: Sequence[np.ndarray]) -> list[torch.Tensor]:
        return self.network(self.ops.upload(np.stack(patches)))

    def features(self, patches: Sequence[np.ndarray]) -> np.ndarray:
        return self.ops.fetch(self.run(patches)[0].permute(0, 2, 3, 1))()


class Backbone(ConvNetExtractor):
    """Runs a pretrained ConvNet on search regions. `convnet.ConvNet` explains the arguments."""

    _MAX_BATCH = 8

    def __init__(self, ops: Ops, backbone: str, weights: str, pixels: int) -> None:
        _use_one_thread_after_fork()
        self.pixels = pixels
        model = _load(backbone, weights).eval().requires_grad_(False)
        self._placed = OnDevice(
            ops, partial(self._place, model, self._find_layers(model, backbone))
        )

    @property
    def dtype(self) -> torch.dtype:
        return self._placed.use(lambda placed: placed.dtype)

    def features(self, patches: Sequence[np.ndarray]) -> np.ndarray:
        return self._placed.use(lambda placed: placed.features(patches))

    def run(self, patches: Sequence[np.ndarray]) -> list[torch.Tensor]:
        """Return each layer on the device, as float32 (patches, channels, side, side)."""
        return self._placed.use(lambda placed: placed.run(patches))

    @classmethod
    def _place(cls, model: Any, layers: list[int], ops: Ops) -> _Placed:
        dtype = torch.bfloat16 if _has_bfloat16(ops.device) else torch.float32
        model = deepcopy(model) if ops.has_gpu else model  # The CPU's serves if the GPU fails.
        model.to(ops.device, dtype).to(memory_format=torch.channels_last)
        mean, std = (
            255 * torch.tensor(model.pretrained_cfg[name], device=ops.device).view(3, 1, 1)
            for name in ("mean", "std")
        )

        def network(bgr: torch.Tensor) -> list[torch.Tensor]:
            rgb = (bgr.flip(-1).permute(0, 3, 1, 2) - mean) / std
            return [layer.float() for layer in cls._forward(model, layers, rgb.to(dtype))]

        return _Placed(ops, dtype, ops.prepare(network, cls._MAX_BATCH))

    @staticmethod
    def _forward(model: Any, layers: list[int], pixels: torch.Tensor) -> list[torch.Tensor]:
        return model.forward_intermediates(
            pixels, indices=layers, stop_early=True, intermediates_only=True
        )

    def _find_layers(self, model: Any, name: str) -> list[int]:
        strides = [layer["reduction"] for layer in getattr(model, "feature_info", [])]
        if not (STRIDE in strides and hasattr(model, "forward_intermediates")):
            raise ValueError(f"timm gives no layer at stride {STRIDE} for {name}")
        return [strides.index(STRIDE)]


def _has_bfloat16(device: str) -> bool:
    """Without instructions for it, bfloat16 is far slower than float32."""
    if device.startswith("cuda"):
        return torch.cuda.get_device_capability(device) >= (8, 0)
    uses_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return uses_avx512 and torch.cpu._is_avx512_bf16_supported()


@cache
def _use_one_thread_after_fork() -> None:
    """OpenMP's threads do not survive a fork, and torch would wait for them for ever."""
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def _load(name: str, weights: str) -> Any:
    """Load the whole classifier, because timm does not check the weights of a part of one."""
    file = weights and Path(weights).expanduser()
    try:
        if not timm.is_model(name):
            raise RuntimeError("unknown name")
        hub_id = getattr(timm.get_pretrained_cfg(name), "hf_hub_id", None)
    except RuntimeError as error:
        raise ValueError(f"backbone {name!r} is not a timm model ({error})") from error
    if file and not file.is_file():
        raise FileNotFoundError(f"the weights file {file} does not exist")
    # The hub client would ask the network first, and a robot's may take long to say no.
    source = file or (hub_id and _cached_weights(hub_id))
    try:
        if hub_id and not source:
            _check_hub_answers(hub_id)
        overlay = {"file": str(source)} if source else None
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


def _cached_weights(hub_id: str) -> str:
    found = (try_to_load_from_cache(hub_id, file) for file in _WEIGHTS_FILES)
    return next((path for path in found if isinstance(path, str)), "")


def _check_hub_answers(hub_id: str) -> None:
    """Raise soon if the hub is out of reach. Its client would retry for most of a minute."""
    outcome: SimpleQueue[Exception | None] = SimpleQueue()

    def ask() -> None:
        try:
            get_session().head(hf_hub_url(hub_id, _WEIGHTS_FILES[0]), timeout=2 * _HUB_TIMEOUT)
            outcome.put(None)
        except Exception as error:  # Its type depends on the hub client's version.
            outcome.put(error)

    # The request's own timeout does not cover looking up the host's name.
    threading.Thread(target=ask, daemon=True).start()
    try:
        if error := outcome.get(timeout=_HUB_TIMEOUT):
            raise error
    except Empty:
        raise TimeoutError(f"the hub did not answer within {_HUB_TIMEOUT:g} s") from None


class VggBackbone(Backbone):
    """VGG16 as FCNT uses it: conv4_3 at stride 8, and conv5_3 enlarged to the same size."""

    _MAX_BATCH = 1  # FCNT takes its targets one by one.

    def _find_layers(self, model: Any, name: str) -> list[int]:
        if not name.startswith("vgg16.") and name != "vgg16":
            raise ValueError(f"this tracker needs a vgg16 backbone; got {name}")
        del model.pre_logits, model.head  # nine tenths of the weights
        return list(_ENDS)

    @staticmethod
    def _forward(model: Any, layers: list[int], pixels: torch.Tensor) -> list[torch.Tensor]:
        specific = model.features[: layers[0]](pixels)
        general = model.features[slice(*layers)](specific)
        return [specific, functional.interpolate(general, specific.shape[2:], mode="bilinear")]
