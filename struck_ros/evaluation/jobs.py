"""The runs of an evaluation, as work for a `Pool`."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from struck_ros.evaluation.contenders import Contender, Entrant
from struck_ros.evaluation.pool import Done, Pool
from struck_ros.evaluation.protocols import Start
from struck_ros.evaluation.restarts import run_with_restarts
from struck_ros.evaluation.runs import Run, run_tracker, scored_truth
from struck_ros.files import file_versions
from struck_ros.ops.threads import limit_threads
from struck_ros.sources.labels.sequence import LabelledSequence

_last_used = threading.local()  # A Dask worker may run several jobs at once.


class Job(NamedTuple):
    entrant: Entrant
    sequence: LabelledSequence
    start: Start
    restarts: bool = False  # after each failure


def run_jobs(
    jobs: Sequence[Job], processes: int, threads: int, cache_folder: Path | None, cluster: str = ""
) -> Iterator[Done]:
    """Each job's `Run`, in order. `threads` is per process."""
    contents = cache(_content)

    def depends_on(job: Job) -> object:
        return job.entrant.identity(), threads, contents(job.sequence), job.start, job.restarts

    pool = Pool(processes, threads, cache_folder, cluster)
    return pool.map(partial(_run, threads), jobs, depends_on)


def _run(threads: int, job: Job) -> Run:
    limit_threads(threads)
    tracker, sequence = _tracker(job.entrant), job.sequence.since(job.start.frame)
    if job.restarts:
        return run_with_restarts(tracker, sequence)
    run = run_tracker(tracker, sequence.frames_by_row(), sequence.truth, job.start.box)
    return run._replace(truth=np.where(np.isnan(run.boxes), np.nan, scored_truth(sequence)))


def _tracker(entrant: Entrant) -> Contender:
    if getattr(_last_used, "identity", None) != (identity := entrant.identity()):
        _last_used.tracker, _last_used.identity = entrant.create(), identity
    return _last_used.tracker


def _content(sequence: LabelledSequence) -> object:
    """Everything in a sequence that a run depends on."""
    arrays = sequence.truth, sequence.labelled, sequence.corners, *sequence.timeline
    labels = hashlib.sha256(b"".join(each.tobytes() for each in arrays if each is not None))
    frames = sequence.frames
    return replace(frames, files=[]), file_versions(frames.files), labels.hexdigest()
