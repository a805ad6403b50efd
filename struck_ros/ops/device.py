"""Which device does the array work."""

import ctypes
import os
import re
from importlib.util import find_spec

from struck_ros.errors import brief
from struck_ros.ops.cpu import Ops
from struck_ros.ops.fallback import Fallback, cpu_because

_REST = "the rest on the CPU"


def choose_ops(requested: str, has_convnet: bool, has_box_network: bool = False) -> Ops:
    """For auto, cpu, cuda or cuda:N. If a GPU was asked for and cannot serve, say why."""
    name = requested.strip().lower()
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise ValueError(f"unknown device {requested!r}; use auto, cpu, cuda or cuda:N")
    if name == "cpu":
        return Ops()
    if name != "auto":
        try:
            return _gpu_ops(_existing(name), has_convnet, has_box_network)
        except ValueError as error:
            raise ValueError(f"device {name} was asked for, but {error}; use cpu or auto") from None
    # The other trackers spend most of a frame in solvers that stay on the CPU.
    if not has_convnet or _is_interpreting() or not (find_spec("torch") and _has_nvidia_gpu()):
        return Ops()
    try:
        return Fallback(_gpu_ops(_existing("cuda"), has_convnet, has_box_network))
    except ValueError as error:
        return cpu_because(str(error))


def _existing(name: str) -> str:
    if not find_spec("torch"):
        raise ValueError("torch is not installed")
    if name == "cuda" and _is_interpreting():
        return "cpu"
    index, gpus = int(name.partition(":")[2] or 0), _gpu_count()
    if index >= gpus:
        raise ValueError(f"torch finds {f'only {gpus}' if gpus else 'no'} CUDA GPU")
    return f"cuda:{index}"


def _gpu_ops(device: str, has_convnet: bool, has_box_network: bool) -> Ops:
    """Only after they have given the CPU's results."""
    from struck_ros.ops.cuda.check import first_difference, kernel_trials, network_trials
    from struck_ros.ops.cuda.torch_ops import TorchOps

    place = "Triton's interpreter" if device == "cpu" else device
    networks = ["ConvNet"] * has_convnet + ["box network"] * has_box_network
    try:
        wrong = first_difference(TorchOps(device, ""), network_trials)
    except Exception as error:  # Not all of torch's CUDA errors are RuntimeErrors.
        raise ValueError(f"torch fails on {place} ({brief(error)})") from error
    try:
        from struck_ros.ops.cuda.triton_ops import TritonOps

        parts = ", ".join([*networks, "features and scores"])
        ops: Ops = TritonOps(device, f"{parts} on {place}; {_REST}")
        wrong = wrong or first_difference(ops, kernel_trials)
    except Exception as error:  # Triton may be missing, lack a C compiler, or not know the GPU.
        reason = f"Triton does not work ({brief(error)})"
        if not has_convnet:
            raise ValueError(reason) from error
        ops = TorchOps(device, f"{' and '.join(networks)} on {place}; {_REST}, because {reason}")
    if wrong:
        raise ValueError(f"a {wrong} on {place} differs from the CPU's")
    return ops


def _is_interpreting() -> bool:
    return os.environ.get("TRITON_INTERPRET") == "1"


def _has_nvidia_gpu() -> bool:
    """Ask the driver, because importing torch takes seconds and hundreds of megabytes."""
    try:
        driver, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
    except OSError:
        return False
    return driver.cuInit(0) == driver.cuDeviceGetCount(ctypes.pointer(count)) == 0 < count.value


def _gpu_count() -> int:
    try:
        import torch
    except (ImportError, OSError) as error:  # One of its CUDA libraries may be missing.
        raise ValueError(f"torch does not load ({brief(error)})") from error
    # device_count alone also counts GPUs whose driver is too old to use.
    return torch.cuda.device_count() if torch.cuda.is_available() else 0
