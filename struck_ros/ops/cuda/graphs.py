"""Replaying a network from CUDA graphs, whatever the number of targets."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

if TYPE_CHECKING:
    from struck_ros.ops.cpu import Network

_SIZES = 8, 4, 2, 1  # A batch is cut into these, so four graphs serve as targets come and go.
_WARM_UP_RUNS = 2


class Replayed:
    """Runs a network from recorded CUDA graphs, which saves launching its kernels one by one."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._graphs: dict[torch.Size, Network] = {}

    def __call__(self, batch: torch.Tensor) -> list[torch.Tensor]:
        outputs = [self._replay(piece) for piece in batch.split(_piece_sizes(len(batch)))]
        return [torch.cat(layer) for layer in zip(*outputs, strict=True)]

    def _replay(self, piece: torch.Tensor) -> list[torch.Tensor]:
        if piece.shape not in self._graphs:
            # Triton's interpreter leaves the tensors on the CPU, which has no graphs.
            graph = _recorded(self._network, piece) if piece.is_cuda else self._network
            self._graphs[piece.shape] = graph
        return self._graphs[piece.shape](piece)


def _piece_sizes(count: int) -> list[int]:
    sizes = []
    for size in _SIZES:
        whole, count = divmod(count, size)
        sizes += [size] * whole
    return sizes


def _recorded(network: Network, example: torch.Tensor) -> Network:
    given, graph, stream = example.clone(), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(_WARM_UP_RUNS):  # cuDNN cannot set itself up while being recorded
            network(given)
    torch.cuda.current_stream().wait_stream(stream)
    # Other threads of the user's program may be using the GPU.
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        outputs = network(given)

    def replay(piece: torch.Tensor) -> list[torch.Tensor]:
        given.copy_(piece)
        graph.replay()
        return [each.clone() for each in outputs]  # The next replay overwrites them.

    return replay
