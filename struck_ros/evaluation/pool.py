"""Calls spread over processes or a Dask cluster, and kept on disk so that none is made twice."""

from __future__ import annotations

import hashlib
import logging
import pickle
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import joblib

from struck_ros.errors import USER_ERRORS, cause
from struck_ros.evaluation.trackers import code_digest
from struck_ros.files import whole_file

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
    cluster: str = ""  # a Dask scheduler's address, which takes the file of the processes

    def map(
        self,
        function: Callable[[Any], Any],
        items: Sequence[Any],
        depends_on: Callable[[Any], object] | None = None,
    ) -> Iterator[CallResult]:
        """The results in order. One is reused while its `depends_on` has the same `repr`."""
        with self._backend() as machines:
            files = [self._cache_file(item, depends_on, machines) for item in items]
            ready = {
                index: done for index, file in enumerate(files) if (done := _read_cached(file))
            }
            calls = [
                joblib.delayed(_attempt)(function, item, index)
                for index, item in enumerate(items)
                if index not in ready
            ]
            workers = -1 if self.cluster else self.processes if len(calls) > 1 else 1
            parallel = joblib.Parallel(workers, return_as="generator_unordered", batch_size=1)
            finished = parallel(calls) if calls else iter(())
            for wanted in range(len(items)):
                while wanted not in ready:
                    index, ready[index] = next(finished)
                    _write_cached(files[index], ready[index])
                yield ready.pop(wanted)
            next(finished, None)  # lets joblib tidy up

    @contextmanager
    def _backend(self) -> Iterator[object]:
        """Gives what a result's boxes and times depend on beyond this process."""
        if not self.cluster:
            with joblib.parallel_config("loky", inner_max_num_threads=self.threads):
                yield None
            return
        try:
            from distributed import Client
        except ImportError as error:
            raise ImportError("--cluster needs Dask. Run: pip install distributed") from error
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
                code = code_digest(*_READING_AND_SCORING)
                key = repr((depends_on(item), code, machines)).encode(errors="replace")
                return self.cache_folder / f"{hashlib.sha256(key).hexdigest()}.pickle"
        return None


def _install() -> tuple[str, ...]:
    return code_digest(), cv2.__version__, version("numba")


def _attempt(function: Callable[[Any], Any], item: Any, index: int) -> tuple[int, CallResult]:
    with _collected_warnings() as warnings:
        try:
            value = function(item)
        except (*USER_ERRORS, cv2.error) as error:
            return index, CallResult(None, fault=cause(error), warnings=tuple(warnings))
    return index, CallResult(value, warnings=tuple(warnings))


@contextmanager
def _collected_warnings() -> Iterator[list[str]]:
    """This thread's, which then travel with a result, from another machine or from the cache."""
    warnings: list[str] = []
    thread = threading.get_ident()

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread:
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
