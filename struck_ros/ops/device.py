"""Which device the torch work runs on."""

import re
from importlib.util import find_spec


def choose_device(requested: str, uses_torch: bool) -> str:
    """Turn auto, cpu, cuda or cuda:N into a device that exists, or say why there is none."""
    name = requested.strip().lower()
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise ValueError(f"unknown device {requested!r}; use auto, cpu, cuda or cuda:N")
    if name == "cpu":
        return "cpu"
    if name == "auto":
        return "cuda:0" if uses_torch and _gpu_count() else "cpu"
    index, gpus = int(name.partition(":")[2] or 0), _gpu_count()
    if index >= gpus:
        found = f"torch finds only {gpus} CUDA GPU(s)" if gpus else "torch finds no CUDA GPU"
        cause = found if find_spec("torch") else "torch is not installed"
        raise ValueError(f"device {name} was asked for, but {cause}; use cpu or auto")
    return f"cuda:{index}" if uses_torch else "cpu"


def _gpu_count() -> int:
    if not find_spec("torch"):
        return 0
    import torch

    # device_count alone also counts GPUs whose driver is too old to use.
    return torch.cuda.device_count() if torch.cuda.is_available() else 0
