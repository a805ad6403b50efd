"""How many threads may be used, and sharing work among them."""

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import cv2
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_THREADS = 4  # More would mostly wait for Python's lock.
_MIN_ITEMS = 2  # per thread, to be worth waking it
_helpers = ThreadPoolExecutor(_MAX_THREADS - 1, "struck")


def limit_threads(count: int) -> None:
    cv2.setNumThreads(count)
    os.environ["OMP_NUM_THREADS"] = str(count)  # torch reads it when it is first imported
    threadpool_limits(count, "blas")
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(count)


def spread(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`map`, on as many threads as OpenCV may use."""
    threads = max(min(cv2.getNumThreads(), _MAX_THREADS, len(items) // _MIN_ITEMS), 1)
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
