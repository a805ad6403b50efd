"""How many threads may be used, and sharing work among them."""

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

import cv2
from threadpoolctl import ThreadpoolController, threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_THREADS = 4  # More would mostly wait for Python's lock.
_MIN_ITEMS = 2  # per thread, to be worth waking it
_helpers = ThreadPoolExecutor(_MAX_THREADS - 1, "struck")

# By default torch's threads spin for milliseconds, so when another program takes a core, each waits
# on the one that it keeps from running. OpenMP reads this when torch is first imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")


def limit_threads(count: int) -> None:
    cv2.setNumThreads(count)
    os.environ["OMP_NUM_THREADS"] = str(count)  # torch reads it when it is first imported
    threadpool_limits(count, "blas")
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(count)


def one_blas_thread() -> AbstractContextManager[Any]:
    """numpy's products here are small: more threads gain little, and lose much on a busy CPU."""
    return _blas().limit(limits=1)


@cache
def _blas() -> ThreadpoolController:
    """Not one that uses OpenMP, whose limit would hold for torch too."""
    return ThreadpoolController().select(threading_layer="pthreads")


def spread(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`map`, on as many threads as OpenCV may use."""
    threads = min(cv2.getNumThreads(), _MAX_THREADS, len(items) // _MIN_ITEMS)
    if threads < 2:
        return [*map(function, items)]
    results: dict[int, Result] = {}
    waiting = enumerate(items)

    def work() -> None:
        for index, item in waiting:
            results[index] = function(item)

    helping = [_helpers.submit(work) for _ in range(threads - 1)]
    try:
        work()
    finally:
        for each in helping:
            each.result()
    return [results[index] for index in range(len(items))]
