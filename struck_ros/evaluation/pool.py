"""Calls spread over processes or a Dask cluster, and kept on disk so that none is made twice."""

from __future__ import annotations

import hashlib
import logging
import os
import pickle
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import joblib

from struck_ros.errors import USER_ERRORS, cause, install_advice
from struck_ros.evaluation.trackers import code_digest
from struck_ros.files import whole_file
from struck_ros.processes import exit_with_parent

CALL_ERRORS = (*USER_ERRORS, cv2.error)  # These end one call, and the others go on.

# The trackers' own code is in their identities, so a change to it does not run OpenCV's again.
_READING_AND_SCORING = "sources/**/*.py", "evaluation/*.py", "geometry.py", "ops/crop.py"
_log = logging.getLogger(__name__)


class CallResult(NamedTuple):
    """What one call gave: its value or the cause of its failure, and the warnings it logged."""

    value: Any  # None if there is a fault
    was_cached: bool = False
    fault: str = ""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Pool:
    """Where calls run, and where their results are cached."""

    processes: int
    threads: int = 1  # per process
    cache_folder: Path | None = None
    cluster: str = ""  # A Dask scheduler's address. Its workers replace the processes.

    def map(
        self,
        function: Callable[[Any], Any],
        items: Sequence[Any],
        depends_on: Callable[[Any], object] | None = None,
    ) -> Iterator[CallResult]:
        """The results in order. One is reused while its `depends_on` has the same `repr`.

        An item whose `depends_on` is None is never reused.
        """
        return self.map_batches(partial(_each, function), items, depends_on)

    def map_batches(
        self,
        function: Callable[[list[Any]], list[Any]],
        items: Sequence[Any],
        depends_on: Callable[[Any], object] | None = None,
        batch_key: Callable[[Any], Hashable] = lambda _: object(),
    ) -> Iterator[CallResult]:
        """As `map`, but items with the same `batch_key` go to one call, to share their work.

        The function returns each item's value, or the error that it ended in.
        """
        with self._backend() as machines:
            files = [self._cache_file(item, depends_on, machines) for item in items]
            ready = {
                index: kept for index, file in enumerate(files) if (kept := _read_cached(file))
            }
            missing = [index for index in range(len(items)) if index not in ready]
            by_key = defaultdict(list)
            for index in missing:
                by_key[batch_key(items[index])].append(index)
            calls = [
                joblib.delayed(_attempt)(function, {index: items[index] for index in batch})
                for batch in by_key.values()
            ]
            workers = -1 if self.cluster else self.processes if len(calls) > 1 else 1
            parallel = joblib.Parallel(workers, return_as="generator_unordered", batch_size=1)
            finished = parallel(calls) if calls else iter(())
            for wanted in range(len(items)):
                while wanted not in ready:
                    for index, done in next(finished).items():
                        ready[index] = done
                        _write_cached(files[index], done)
                yield ready.pop(wanted)
            next(finished, None)  # This lets joblib tidy up.

    @contextmanager
    def _backend(self) -> Iterator[object]:
        """Gives what a result's boxes and times depend on beyond this process."""
        if not self.cluster:
            watch = {"initializer": exit_with_parent, "initargs": (os.getpid(),)}
            with joblib.parallel_config("loky", inner_max_num_threads=self.threads, **watch):
                yield None
            return
        try:
            from distributed import Client
        except ImportError as error:
            advice = install_advice("cluster", "distributed")
            raise ImportError(f"--cluster needs Dask. {advice}") from error
        with Client(self.cluster) as client, joblib.parallel_config("dask"):
            installs = set(client.run(_install).values())
            if not installs:
                raise ValueError(f"the cluster at {self.cluster} has no workers")
            if any(code != code_digest() for code, *_ in installs):
                raise ValueError("the cluster's workers have another version of struck_ros")
            yield self.cluster, sorted(installs)

    def _cache_file(
        self, item: Any, depends_on: Callable[[Any], object] | None, machines: object
    ) -> Path | None:
        if self.cache_folder and depends_on:
            with suppress(*USER_ERRORS):  # The call itself will say what is wrong.
                if (inputs := depends_on(item)) is None:
                    return None
                code = code_digest(*_READING_AND_SCORING)
                key = repr((inputs, code, machines)).encode(errors="replace")
                return self.cache_folder / f"{hashlib.sha256(key).hexdigest()}.pickle"
        return None


def _install() -> tuple[str, ...]:
    return code_digest(), cv2.__version__, version("numba")


def _each(function: Callable[[Any], Any], items: list[Any]) -> list[Any]:
    return list(map(function, items))


def _attempt(
    function: Callable[[list[Any]], list[Any]], items: dict[int, Any]
) -> dict[int, CallResult]:
    with _collected_warnings() as warnings:
        try:
            values = function(list(items.values()))
        except CALL_ERRORS as error:
            values = [error] * len(items)
    return {
        index: CallResult(None, fault=cause(value), warnings=tuple(warnings))
        if isinstance(value, Exception)
        else CallResult(value, warnings=tuple(warnings))
        for index, value in zip(items, values, strict=True)
    }


@contextmanager
def _collected_warnings() -> Iterator[list[str]]:
    """This thread's, which then travel with a result, from another machine or from the cache."""
    warnings: list[str] = []
    thread = threading.get_ident()

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread and record.module != "jit":  # Compiling is no result.
                warnings.append(record.getMessage())

    logger, collector = logging.getLogger("struck_ros"), Collector(logging.WARNING)
    logger.addHandler(collector)
    try:
        yield warnings
    finally:
        logger.removeHandler(collector)


def _read_cached(file: Path | None) -> CallResult | None:
    with suppress(Exception):  # A missing or damaged entry is made again.
        return pickle.loads(file.read_bytes())._replace(was_cached=True) if file else None
    return None


def _write_cached(file: Path | None, done: CallResult) -> None:
    if file and not done.fault:
        try:
            with whole_file(file, overwrite=True) as draft:
                draft.write_bytes(pickle.dumps(done))
        except OSError as error:
            _log.warning("cannot keep a run for later: %s", error)
