"""The slow work of an evaluation, for a `Pool`: reading the sequences, and running the trackers."""

from __future__ import annotations

import hashlib
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from os.path import commonpath
from pathlib import Path
from typing import NamedTuple

import numpy as np

from struck_ros.evaluation.pool import CallResult, Pool
from struck_ros.evaluation.protocols import Start
from struck_ros.evaluation.runs import Run, run_tracker, run_with_restarts, scored_truth
from struck_ros.evaluation.trackers import AnyTracker, TrackerSpec
from struck_ros.files import file_versions
from struck_ros.ops.threads import limit_threads
from struck_ros.sources.bags.finding import METADATA, find_bag, is_bag
from struck_ros.sources.labels.datasets import Selection, label_file, read_item
from struck_ros.sources.labels.sequence import LabelledSequence

_last_used = threading.local()  # A Dask worker may run several jobs at once.


def read_items(
    items: Sequence[Path], selection: Selection, pool: Pool
) -> Iterator[tuple[Path, CallResult]]:
    """Each item's sequences. Bags and videos must be read through, so those go to the pool."""
    slow = list(filter(_must_be_read_through, items))
    quick = sorted(set(items) - set(slow))
    read = partial(_read, selection)
    yield from zip(quick, Pool(1).map(read, quick), strict=True)
    if slow:
        yield from zip(slow, pool.map(read, slow, partial(_depends_on, selection)), strict=True)


def with_own_names(found: Sequence[tuple[Path, LabelledSequence]]) -> list[LabelledSequence]:
    """Sequences that share a name, as a fleet's bags do, are named after their paths."""
    namesakes = defaultdict(list)
    for path, sequence in found:
        namesakes[sequence.name.casefold()].append(path)
    named = []
    for path, sequence in found:
        if len(paths := namesakes[sequence.name.casefold()]) > 1:
            name = "-".join(path.relative_to(commonpath(paths)).parts)
            sequence = replace(sequence, name=name + f"-{sequence.id}" * sequence.is_one_of_several)
        named.append(sequence)
    if clashes := [name for name, n in Counter(each.name for each in named).items() if n > 1]:
        raise ValueError(f"two sequences are called {clashes[0]}; rename one")
    return named


def _must_be_read_through(item: Path) -> bool:
    with suppress(OSError):
        return is_bag(item) or (item.is_file() and item.suffix != ".txt")
    return False


def _read(selection: Selection, item: Path) -> list[LabelledSequence]:
    return [sequence.from_first_box() for sequence in read_item(item, selection)]


def _depends_on(selection: Selection, item: Path) -> object:
    files = [*find_bag(item).files, item / METADATA] if is_bag(item) else [item]
    labels = label_file(item, selection)
    return item, selection, file_versions([*files, *filter(None, [labels])])


class Job(NamedTuple):
    """One run that is to be made."""

    spec: TrackerSpec
    sequence: LabelledSequence
    start: Start
    restarts: bool = False  # after each failure


def run_jobs(
    jobs: Sequence[Job], processes: int, threads: int, cache_folder: Path | None, cluster: str = ""
) -> Iterator[CallResult]:
    """Each job's `Run`, in order. `threads` is per process."""
    contents = cache(_content)

    def depends_on(job: Job) -> object:
        return job.spec.identity(), threads, contents(job.sequence), job.start, job.restarts

    pool = Pool(processes, threads, cache_folder, cluster)
    return pool.map(partial(_run, threads), jobs, depends_on)


def _run(threads: int, job: Job) -> Run:
    limit_threads(threads)
    tracker, sequence = _tracker(job.spec), job.sequence.since(job.start.frame)
    if job.restarts:
        return run_with_restarts(tracker, sequence)
    run = run_tracker(tracker, sequence.frames_by_row(), sequence.truth, job.start.box)
    return run._replace(truth=np.where(np.isnan(run.boxes), np.nan, scored_truth(sequence)))


def _tracker(spec: TrackerSpec) -> AnyTracker:
    if getattr(_last_used, "identity", None) != (identity := spec.identity()):
        _last_used.tracker, _last_used.identity = spec.create(), identity
    return _last_used.tracker


def _content(sequence: LabelledSequence) -> object:
    """Everything in a sequence that a run depends on."""
    arrays = sequence.truth, sequence.labelled, sequence.corners, *sequence.timeline
    labels = hashlib.sha256(b"".join(each.tobytes() for each in arrays if each is not None))
    frames = sequence.frames
    return replace(frames, files=[]), file_versions(frames.files), labels.hexdigest()
