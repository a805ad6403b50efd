"""The slow work of an evaluation, for a `Pool`: reading the sequences, and running the trackers."""

from __future__ import annotations

import hashlib
import threading
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import cache, partial
from os.path import commonpath
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from struck_ros.errors import cause
from struck_ros.evaluation.peers import is_users_class
from struck_ros.evaluation.pool import CALL_ERRORS, CallResult, Pool
from struck_ros.evaluation.protocols import Start
from struck_ros.evaluation.runs import OnePass, Run, WithRestarts, scored_truth
from struck_ros.evaluation.trackers import AnyTracker, TrackerSpec
from struck_ros.files import file_versions
from struck_ros.ops.threads import limit_threads
from struck_ros.sources.bags.finding import METADATA, find_bag, is_bag
from struck_ros.sources.bags.images import BagImages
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
        if is_users_class(job.spec.name):
            return None  # There is no telling when its code has changed.
        return job.spec.identity(), threads, contents(job.sequence), job.start, job.restarts

    def batch_key(job: Job) -> Hashable:
        """The trackers that make the same run on a bag share one reading of its images."""
        is_bag = isinstance(job.sequence.frames, BagImages)
        return (job.sequence, job.start, job.restarts) if is_bag else object()

    pool = Pool(processes, threads, cache_folder, cluster)
    return pool.map_batches(partial(_run_together, threads), jobs, depends_on, batch_key)


def _run_together(threads: int, jobs: list[Job]) -> list[Run | Exception]:
    """Decode each frame once, and give it to each job's tracker in turn."""
    limit_threads(threads)
    _, whole, start, restarts = jobs[0]
    sequence = whole.since(start.frame)
    builders = [
        WithRestarts(tracker, sequence) if restarts else OnePass(tracker, sequence.truth, start.box)
        for tracker in _trackers([job.spec for job in jobs])
    ]
    faults: dict[int, Exception] = {}
    scored = scored_truth(sequence)
    for row, frame in enumerate(sequence.frames_by_row()):
        if frame is None:
            scored[row] = np.nan
        for index, (job, builder) in enumerate(zip(jobs, builders, strict=True)):
            may_draw_on_it = frame is not None and is_users_class(job.spec.name)
            try:
                if index not in faults:
                    builder.feed(deepcopy(frame) if may_draw_on_it else frame)
            except CALL_ERRORS as error:
                number = sequence.timeline.numbers[row]
                faults[index] = ValueError(f"{job.spec.name} on frame {number}: {cause(error)}")
        if len(faults) == len(jobs):
            break
    truth = sequence.truth if restarts else scored
    return [faults.get(i) or each.run()._replace(truth=truth) for i, each in enumerate(builders)]


def _trackers(specs: list[TrackerSpec]) -> list[AnyTracker]:
    """Create these trackers, or reuse them if the last call had them too."""
    keys = [(cv2.getNumThreads(), repr(spec.identity())) for spec in specs]
    before = getattr(_last_used, "trackers", {})
    kept = _last_used.trackers = {key: before[key] for key in keys if key in before}
    del before  # The others are freed before any is created.
    for key, spec in zip(keys, specs, strict=True):
        if key not in kept or is_users_class(spec.name):
            kept[key] = spec.create()
    return [kept[key] for key in keys]


def _content(sequence: LabelledSequence) -> object:
    """Everything in a sequence that a run depends on."""
    arrays = sequence.truth, sequence.labelled, sequence.corners, *sequence.timeline
    labels = hashlib.sha256(b"".join(each.tobytes() for each in arrays if each is not None))
    frames = sequence.frames
    return replace(frames, files=[]), file_versions(frames.files), labels.hexdigest()
