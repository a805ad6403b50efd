"""Replaying networks from CUDA graphs, whatever the number of targets."""

from __future__ import annotations

import gc
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

import torch

if TYPE_CHECKING:
    from struck_ros.ops.cpu import Network

# Runs a network again on the tensors with which it was recorded.
Replay = Callable[[], list[torch.Tensor]]

_WARM_UP_RUNS = 2
_CAPTURE_LOCK = threading.Lock()  # torch allows one capture at a time in a process.


class Recorder:
    """Captures CUDA graphs that share one memory pool, so each replay may overwrite any outputs."""

    def __init__(self, device: str) -> None:
        # The allocator only reuses memory within a stream.
        self._stream = torch.cuda.Stream(device)
        self._newest: torch.cuda.CUDAGraph | None = None  # A pool lasts only while a graph does.

    def __call__(self, network: Network, *inputs: torch.Tensor) -> Replay:
        graph, stream = torch.cuda.CUDAGraph(), self._stream
        pool = self._newest.pool() if self._newest else None
        stream.wait_stream(torch.cuda.current_stream())
        # `torch.cuda.graph` alone would leave its stream current if the capture failed.
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UP_RUNS):  # cuDNN cannot set itself up while being recorded.
                network(*inputs)
            # "thread_local" lets other threads of the user's program use the GPU meanwhile.
            with _undisturbed(), torch.cuda.graph(graph, pool, stream, "thread_local"):
                outputs = network(*inputs)
        self._newest = graph

        def replay() -> list[torch.Tensor]:
            graph.replay()
            return outputs

        return replay


@contextmanager
def _undisturbed() -> Iterator[None]:
    """A capture fails if the garbage collector frees any other graph during it."""
    with _CAPTURE_LOCK:
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_enabled:
                gc.enable()


class Replayed:
    """Runs a network as one launch for up to `max_batch` items, which is a power of two.

    The first call records a graph for each power of two, so no later frame has to. A batch takes
    the smallest graph that holds it.
    """

    def __init__(self, network: Network, max_batch: int, record: Callable[..., Replay]) -> None:
        self._max_batch = max_batch
        self._record = partial(record, network)  # It also keeps the weights that the graphs read.
        self._inputs: list[torch.Tensor] = []
        self._replays: dict[int, Replay] = {}  # by batch size

    def __call__(self, *inputs: torch.Tensor) -> list[torch.Tensor]:
        if not self._replays:
            self._record_all(inputs)
        pieces = [*map(self._replay, *(each.split(self._max_batch) for each in inputs))]
        return pieces[0] if len(pieces) == 1 else [*map(torch.cat, zip(*pieces, strict=True))]

    def _record_all(self, examples: Sequence[torch.Tensor]) -> None:
        self._inputs = [each.new_zeros(self._max_batch, *each.shape[1:]) for each in examples]
        # The largest comes first, so that the others fit in the memory that it has used.
        sizes = (self._max_batch >> halvings for halvings in range(self._max_batch.bit_length()))
        self._replays = {n: self._record(*(each[:n] for each in self._inputs)) for n in sizes}

    def _replay(self, *piece: torch.Tensor) -> list[torch.Tensor]:
        count = len(piece[0])
        for place, each in zip(self._inputs, piece, strict=True):
            place[:count].copy_(each)
        outputs = self._replays[min(size for size in self._replays if size >= count)]()
        return [each[:count].clone() for each in outputs]
