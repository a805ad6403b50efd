"""What a GPU can do without Triton: the networks, and FCNT's heads."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch

from struck_ros.ops.cpu import Ops
from struck_ros.ops.cuda.graphs import Recorder, Replayed

if TYPE_CHECKING:
    from struck_ros.ops.cpu import Network

# torch's allocator, the driver and cuBLAS each have their own way to say it.
_SIGNS_OF_FULL = "out of memory", "ALLOC_FAILED"


class TorchOps(Ops):
    """Runs the networks on a GPU, and leaves the other operations on the CPU."""

    has_gpu = True

    def __init__(self, device: str, placement: str) -> None:
        super().__init__(device, placement)
        self._index = torch.device(device).index if device.startswith("cuda") else -1
        # Triton's interpreter leaves the tensors on the CPU, which has no graphs.
        self._record = Recorder(device) if self._index >= 0 else partial

    def upload(self, array: np.ndarray) -> torch.Tensor:
        """From pinned memory, so that the CPU need not wait."""
        tensor = torch.from_numpy(array)
        staged = torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=self._index >= 0)
        staged.numpy()[...] = array
        return staged.to(self.device, non_blocking=True)

    def prepare(self, network: Network, max_batch: int) -> Network:
        return Replayed(network, max_batch, self._record)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        try:
            # Triton and graphs use the current GPU.
            with super().in_use(), torch.cuda.device(self._index):
                yield
        except RuntimeError as error:
            if not any(sign in str(error) for sign in _SIGNS_OF_FULL):
                raise
            raise MemoryError(
                f"the GPU {self.device} is out of memory; the targets are as they were. "
                "Remove some, free the GPU, or use the device cpu"
            ) from error

    def wait(self) -> None:
        if self._index >= 0:
            torch.cuda.current_stream(self._index).synchronize()
