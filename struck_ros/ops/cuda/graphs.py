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

    def __call__(self, *inputs: torch.Tensor) -> list[torch.Tensor]:
        sizes = _piece_sizes(len(inputs[0]))
        outputs = [*map(self._replay, *(each.split(sizes) for each in inputs))]
        return [torch.cat(layer) for layer in zip(*outputs, strict=True)]

    def _replay(self, *piece: torch.Tensor) -> list[torch.Tensor]:
        if (shape := piece[0].shape) not in self._graphs:
            # Triton's interpreter leaves the tensors on the CPU, which has no graphs.
            graph = _recorded(self._network, piece) if piece[0].is_cuda else self._network
            self._graphs[shape] = graph
        return self._graphs[shape](*piece)


def _piece_sizes(count: int) -> list[int]:
    sizes = []
    for size in _SIZES:
        whole, count = divmod(count, size)
        sizes += [size] * whole
    return sizes


def _recorded(network: Network, example: tuple[torch.Tensor, ...]) -> Network:
    given = [each.clone() for each in example]
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(_WARM_UP_RUNS):  # cuDNN cannot set itself up while being recorded
            network(*given)
    torch.cuda.current_stream().wait_stream(stream)
    # Other threads of the user's program may be using the GPU.
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        outputs = network(*given)

    def replay(*piece: torch.Tensor) -> list[torch.Tensor]:
        for place, each in zip(given, piece, strict=True):
            place.copy_(each)
        graph.replay()
        return [each.clone() for each in outputs]  # The next replay overwrites them.

    return replay
