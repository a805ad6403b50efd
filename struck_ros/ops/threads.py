"""When and where work runs: results that are taken later, and the threads that share work."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, TypeVar

import cv2
from threadpoolctl import ThreadpoolController, threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_THREADS = 4  # More would mostly wait for Python's lock.
_MIN_ITEMS = 2  # A thread is only worth waking for this many items.

# By default torch's threads spin for milliseconds, so when another program takes a core, each waits
# on the one that it keeps from running. OpenMP reads this when torch is first imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")

# A result that is asked for now and taken later, so that a device can batch the work in between.
Later = Callable[[], Result]


def limit_threads(count: int) -> None:
    cv2.setNumThreads(count)
    os.environ["OMP_NUM_THREADS"] = str(count)  # torch reads it when it is first imported
    threadpool_limits(count, "blas")
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(count)


def one_blas_thread() -> AbstractContextManager[Any]:
    """numpy's products here are small: more threads gain little, and lose much on a busy CPU."""
    is_limited = all(each.num_threads == 1 for each in _blas().lib_controllers)
    return nullcontext() if is_limited else _blas().limit(limits=1)


@cache
def _blas() -> ThreadpoolController:
    """Select the BLAS libraries that do not use OpenMP, whose limit would hold for torch too."""
    return ThreadpoolController().select(threading_layer="pthreads")


@cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MAX_THREADS - 1, "struck")


# A forked child has none of its parent's threads, so it needs a pool of its own.
os.register_at_fork(after_in_child=_helpers.cache_clear)


def spread(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Do as `map` does, on as many threads as OpenCV may use."""
    threads = min(cv2.getNumThreads(), _MAX_THREADS, len(items) // _MIN_ITEMS)
    if threads < 2:
        return [*map(function, items)]
    results: dict[int, Result] = {}
    waiting = enumerate(items)

    def work() -> None:
        for index, item in waiting:
            results[index] = function(item)

    helping = [_helpers().submit(work) for _ in range(threads - 1)]
    try:
        work()
    finally:
        for each in helping:
            each.result()
    return [results[index] for index in range(len(items))]


def take(later: Later[Result]) -> Result:
    return later()
