"""Many runs, spread over processes, and kept on disk so that none is made twice."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import joblib

from struck_ros.errors import USER_ERRORS
from struck_ros.evaluation.contenders import Entrant
from struck_ros.evaluation.protocols import Start
from struck_ros.evaluation.runs import Run, run_tracker
from struck_ros.ops.threads import limit_threads
from struck_ros.sources.folder import ImageFiles
from struck_ros.sources.otb import LabelledSequence


class Job(NamedTuple):
    entrant: Entrant
    sequence: LabelledSequence
    start: Start


class Outcome(NamedTuple):
    run: Run | None
    was_cached: bool = False
    fault: str = ""  # why there is no run


def run_jobs(
    jobs: Sequence[Job], processes: int, threads: int, cache_folder: Path | None
) -> Iterator[Outcome]:
    """The outcomes in the order of the jobs. `threads` is per process."""
    calls = (joblib.delayed(_outcome)(job, threads, cache_folder) for job in jobs)
    with joblib.parallel_config("loky", inner_max_num_threads=threads):
        yield from joblib.Parallel(processes, return_as="generator", batch_size=1)(calls)


def _outcome(job: Job, threads: int, cache_folder: Path | None) -> Outcome:
    limit_threads(threads)
    remembered = joblib.Memory(cache_folder, verbose=0).cache(_run, ignore=["job"])
    try:
        key = _fingerprint(job, threads)
        was_cached = remembered.check_call_in_cache(key, job)
        return Outcome(Run(*remembered(key, job)), was_cached)
    except (*USER_ERRORS, cv2.error) as error:
        return Outcome(None, fault=str(error))


def _run(fingerprint: str, job: Job) -> tuple[Any, ...]:
    return tuple(run_tracker(_tracker(job.entrant), *_stretch(job), job.start.box))


_tracker = lru_cache(maxsize=1)(Entrant.create)


def _stretch(job: Job) -> tuple[ImageFiles, Any]:
    frames, first = job.sequence.frames, job.start.frame
    return ImageFiles(frames.files[first:], frames.rate), job.sequence.truth[first:]


def _fingerprint(job: Job, threads: int) -> str:
    """Everything that a run's boxes and times depend on."""
    frames, truth = _stretch(job)
    files = [(str(file), *_version(file)) for file in frames.files]
    parts = job.entrant.identity(), threads, files, truth.tolist(), tuple(job.start.box)
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _version(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_size, status.st_mtime_ns
