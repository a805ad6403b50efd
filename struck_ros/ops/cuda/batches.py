"""Gathering the targets' jobs into batches, with one wait for them all."""

from __future__ import annotations

import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np
import torch

from struck_ros.ops.cuda.torch_ops import TorchOps
from struck_ros.ops.threads import Later

Run = Callable[..., Sequence[torch.Tensor]]

_MAX_JOBS = 32  # per batch, which bounds a frame's memory


class Outputs(NamedTuple):
    """One job's part of each of a batch's outputs."""

    arrays: list[np.ndarray]
    tensors: list[torch.Tensor]


class _Job(NamedTuple):
    arguments: tuple[Any, ...]
    outputs: Future[Outputs]


class _Launch(NamedTuple):
    jobs: list[_Job]
    tensors: Sequence[torch.Tensor]
    downloads: list[torch.Tensor]  # valid after the wait


class Batches:
    """Collects jobs of the same kind, and runs them together when a result is first taken."""

    def __init__(self, gpu: TorchOps) -> None:
        # `gpu` holds this object, and a cycle would keep its CUDA graphs alive.
        self._gpu, self._lock = weakref.proxy(gpu), threading.Lock()
        self._waiting: defaultdict[tuple[Run, Hashable], list[_Job]] = defaultdict(list)

    def add(self, run: Run, kind: Hashable, *arguments: Any) -> Later[Outputs]:
        """`run` gets the jobs of one kind together: a tuple in place of each argument."""
        job = _Job(arguments, Future())
        with self._lock:
            self._waiting[run, kind].append(job)

        def outputs() -> Outputs:
            with self._lock:
                if not job.outputs.done():
                    self._finish_all()
            return job.outputs.result()

        return outputs

    def _finish_all(self) -> None:
        waiting, self._waiting = self._waiting, defaultdict(list)
        try:
            with self._gpu.in_use():
                launches = [
                    launch
                    for (run, _), jobs in waiting.items()
                    for first in range(0, len(jobs), _MAX_JOBS)
                    for launch in _launches(run, jobs[first : first + _MAX_JOBS])
                ]
                self._gpu.wait()
        except BaseException as error:  # Other threads may be about to take these results.
            for job in (job for jobs in waiting.values() for job in jobs):
                job.outputs.set_exception(error)
            raise
        for jobs, tensors, downloads in launches:
            for i, job in enumerate(jobs):
                # Copies, or a target that keeps a patch would keep the batch's pinned memory.
                arrays = [each.numpy()[i].copy() for each in downloads]
                job.outputs.set_result(Outputs(arrays, [each[i] for each in tensors]))


def _launches(run: Run, jobs: list[_Job]) -> Iterator[_Launch]:
    """One, or those of the two halves if the GPU has no room for it."""
    try:
        tensors = run(*zip(*(job.arguments for job in jobs), strict=True))
    except torch.OutOfMemoryError:
        if len(jobs) == 1:
            raise
    else:
        yield _Launch(jobs, tensors, [each.to("cpu", non_blocking=True) for each in tensors])
        return
    yield from _launches(run, jobs[: len(jobs) // 2])
    yield from _launches(run, jobs[len(jobs) // 2 :])
