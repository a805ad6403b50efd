"""Which device does the array work."""

import logging
import os
import re
from importlib.util import find_spec

from struck_ros.errors import brief
from struck_ros.ops.cpu import Ops

_REST = "solvers, box size, colour cue and search on the CPU"


def choose_ops(requested: str, has_convnet: bool) -> Ops:
    """For auto, cpu, cuda or cuda:N. If a GPU was asked for and cannot serve, say why."""
    name = requested.strip().lower()
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise ValueError(f"unknown device {requested!r}; use auto, cpu, cuda or cuda:N")
    if name == "cpu":
        return Ops()
    if name != "auto":
        try:
            return _gpu_ops(_existing(name), has_convnet)
        except ValueError as error:
            raise ValueError(f"device {name} was asked for, but {error}; use cpu or auto") from None
    # The other trackers spend most of a frame in solvers that stay on the CPU.
    if not has_convnet or _is_interpreting() or not _gpu_count():
        return Ops()
    try:
        return _gpu_ops("cuda:0", has_convnet)
    except ValueError as error:
        logging.getLogger(__name__).warning("Not using the GPU: %s", error)
        return Ops(placement=f"all on the CPU, because {error}")


def _existing(name: str) -> str:
    if not find_spec("torch"):
        raise ValueError("torch is not installed")
    if name == "cuda" and _is_interpreting():
        return "cpu"
    index, gpus = int(name.partition(":")[2] or 0), _gpu_count()
    if index >= gpus:
        raise ValueError(f"torch finds {f'only {gpus}' if gpus else 'no'} CUDA GPU")
    return f"cuda:{index}"


def _gpu_ops(device: str, has_convnet: bool) -> Ops:
    """Only after they have given the CPU's results."""
    from struck_ros.ops.cuda.check import first_difference, kernel_trials, network_trials
    from struck_ros.ops.cuda.torch_ops import TorchOps

    place = "Triton's interpreter" if device == "cpu" else device
    try:
        wrong = first_difference(TorchOps(device, ""), network_trials)
    except (RuntimeError, MemoryError) as error:
        raise ValueError(f"torch fails on {place} ({brief(error)})") from error
    try:
        from struck_ros.ops.cuda.triton_ops import TritonOps

        parts = "ConvNet, features" if has_convnet else "features"
        ops: Ops = TritonOps(device, f"{parts} and scores on {place}; {_REST}")
        wrong = wrong or first_difference(ops, kernel_trials)
    except Exception as error:  # Triton may be missing, lack a C compiler, or not know the GPU.
        reason = f"Triton does not work ({brief(error)})"
        if not has_convnet:
            raise ValueError(reason) from error
        ops = TorchOps(device, f"ConvNet on {place}; the rest on the CPU, because {reason}")
    if wrong:
        raise ValueError(f"a {wrong} on {place} differs from the CPU's")
    return ops


def _is_interpreting() -> bool:
    return os.environ.get("TRITON_INTERPRET") == "1"


def _gpu_count() -> int:
    if not find_spec("torch"):
        return 0
    import torch

    # device_count alone also counts GPUs whose driver is too old to use.
    return torch.cuda.device_count() if torch.cuda.is_available() else 0
