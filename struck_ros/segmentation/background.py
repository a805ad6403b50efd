"""Segment clicks in a process of its own, so that not even importing torch holds up tracking."""

from __future__ import annotations

import os
import signal
from concurrent.futures import Future
from functools import cache
from typing import Any

import numpy as np

from struck_ros.geometry import Box
from struck_ros.ops.threads import limit_threads
from struck_ros.processes import exit_with_parent
from struck_ros.segmentation.sam import Segmenter

_NICENESS = 5  # On a busy CPU the tracker goes first.


class BackgroundSegmenter:
    """A `Segmenter` in a child process, which starts on first use and again if it dies."""

    def __init__(self, weights: str, threads: int) -> None:
        self._weights, self._threads = weights, threads
        self._process: Any = None

    def load(self) -> Future[None]:
        """Load the model now, so that the first click does not wait for that."""
        return self._submit(_load)

    def box_at(self, image: np.ndarray, x: float, y: float) -> Future[Box]:
        """The future has the result or the error of `Segmenter.box_at`, or of loading it."""
        return self._submit(_box_at, image, x, y)

    def close(self) -> None:
        """End the process at once. Futures that wait for it fail."""
        if self._process:
            self._process.shutdown(kill_workers=True)

    def _submit(self, *call: Any) -> Future[Any]:
        # Unlike the standard library's pool, loky's can end a worker that is busy.
        from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

        self._process = self._process or ProcessPoolExecutor(
            1, initializer=_prepare, initargs=(os.getpid(), self._threads)
        )
        try:
            return self._process.submit(*call, weights=self._weights)
        except BrokenProcessPool:
            self._process = None
            return self._submit(*call)


def _prepare(parent: int, threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # A terminal sends Ctrl-C to the children too.
    exit_with_parent(parent)
    os.nice(_NICENESS)
    limit_threads(threads)


_segmenter = cache(Segmenter)


def _load(weights: str) -> None:
    _ = _segmenter(weights).click_model


def _box_at(image: np.ndarray, x: float, y: float, weights: str) -> Box:
    return _segmenter(weights).box_at(image, x, y)
