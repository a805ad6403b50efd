"""What trackers ask of a device, as the CPU does it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from struck_ros.geometry import Box
from struck_ros.ops.colour import cell_features
from struck_ros.ops.crop import crop
from struck_ros.ops.integrals import Boxes, Layout, box_features
from struck_ros.ops.kernels import Expansion
from struck_ros.ops.maps import box_sums, correlate
from struck_ros.ops.threads import Later, one_blas_thread
from struck_ros.ops.votes import ForestArrays, sample_votes, window_votes
from struck_ros.ops.warps import Warps, warp_features

if TYPE_CHECKING:
    from torch import Tensor

    Network = Callable[..., list[Tensor]]

Result = TypeVar("Result")


class Described(NamedTuple):
    """A search region's pixels and their features."""

    patch: np.ndarray
    features: np.ndarray


class Ops:
    """The array operations that a GPU can take over. This class does them on the CPU.

    Ask for all targets' results before taking one, and change no argument in between. The CPU does
    each job when its result is taken, on that thread. A GPU does all of them at the first.
    """

    has_gpu = False

    def __init__(self, device: str = "cpu", placement: str = "all on the CPU") -> None:
        self.device = device  # torch's name for it
        self.placement = placement  # what runs where, for users

    def describe(
        self, frame: np.ndarray, region: Box, size: tuple[int, int], table: np.ndarray, gain: float
    ) -> Later[Described]:
        """A region's `crop`, and its `cell_features` times the gain. Do not change the features."""

        def result() -> Described:
            patch = crop(frame, region, size)
            features = cell_features(patch, table)
            features *= np.float32(gain)
            return Described(patch, features)

        return result

    def correlate(self, features: np.ndarray, weights: np.ndarray) -> Later[np.ndarray]:
        return lambda: correlate(features, weights)

    def votes(
        self, features: np.ndarray, window: tuple[int, int], forest: ForestArrays
    ) -> Later[np.ndarray]:
        return lambda: window_votes(features, window, forest)

    def warp_votes(self, warps: Warps, gain: float, forest: ForestArrays) -> Later[np.ndarray]:
        """The votes for each warp's HOG times the gain."""
        return lambda: sample_votes(gain * warp_features(warps.patches()), forest)

    def box_scores(
        self, boxes: Boxes, layouts: Sequence[Layout], model: Expansion
    ) -> Later[np.ndarray]:
        """There is a layout of features for each of the model's kernels."""
        return lambda: model.scores([box_features(boxes, each) for each in layouts])

    def heat_sums(self, heat: Tensor, boxes: np.ndarray) -> Later[tuple[np.ndarray, np.ndarray]]:
        """The heat map as an array, and its `box_sums`."""
        fetched = self.fetch(heat)
        return lambda: (array := fetched(), box_sums(array, boxes))

    def fetch(self, tensor: Tensor) -> Later[np.ndarray]:
        return lambda: tensor.cpu().numpy()

    def upload(self, array: np.ndarray) -> Tensor:
        import torch

        return torch.from_numpy(array).to(self.device)

    def prepare(self, network: Network, max_batch: int) -> Network:
        """For a network that will run on many batches of one picture size, with fixed weights.

        A GPU takes up to `max_batch` items at a time, which must be a power of two.
        """
        return network

    def attempt(self, work: Callable[[Ops], Result]) -> Result:
        """Give some work the device. `fallback.Fallback` repeats it on the CPU if a GPU fails."""
        return work(self)

    def attempt_later(self, ask: Callable[[Ops], Later[Result]]) -> Later[Result]:
        """Do as `attempt` does, for work that may also fail when its result is taken."""
        return ask(self)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Around all work with the device. Raises MemoryError if it is full."""
        with one_blas_thread():
            yield
