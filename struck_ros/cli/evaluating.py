"""Reading sequences and running trackers on them, with progress, for the commands that score."""

from __future__ import annotations

import logging
import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile

import click
import joblib
import platformdirs
from natsort import natsorted

from struck_ros.cli.common import given_threads, with_progress
from struck_ros.errors import USER_ERRORS
from struck_ros.evaluation.jobs import Job, read_items, run_jobs, with_own_names
from struck_ros.evaluation.pool import Pool
from struck_ros.evaluation.protocols import Start
from struck_ros.evaluation.scores import Evaluation
from struck_ros.evaluation.trackers import Placement, TrackerSpec
from struck_ros.sources.labels.datasets import Selection, find_items

Starts = dict[str, list[Start]]  # by sequence


def new_pool(processes: int | None = None, cache: bool = True, cluster: str = "") -> Pool:
    folder = platformdirs.user_cache_path("struck_ros") if cache else None
    return Pool(processes or joblib.cpu_count(), 1, folder, cluster)


def items_in(datasets: Iterable[Path]) -> list[Path]:
    return list(dict.fromkeys(item.resolve() for root in datasets for item in find_items(root)))


def read_sequences(
    evaluation: Evaluation, items: list[Path], selection: Selection, pool: Pool
) -> None:
    found = []
    for item, done in with_progress(read_items(items, selection, pool), "Reading", len(items)):
        evaluation.warnings += done.warnings
        found += [(item, sequence) for sequence in done.value or ()]
        if done.fault:
            evaluation.skipped[str(item)] = done.fault
    evaluation.sequences = natsorted(with_own_names(found), key=lambda each: each.name)


def run_trackers(
    evaluation: Evaluation,
    specs: list[TrackerSpec],
    starts: Starts,
    pool: Pool,
    restarts: bool = False,
    processes: int | None = None,
    placements: list[Placement] | None = None,
) -> None:
    """Make each tracker's runs, and add them to the evaluation."""
    threads = given_threads()
    if pool.cluster:
        placements = [Placement("", f"the workers of {pool.cluster}")] * len(specs)
    else:
        placements = placements or [spec.placement() for spec in specs]
    on_cpu: list[TrackerSpec] = []
    on_gpu: list[TrackerSpec] = []
    for spec, (device, description) in zip(specs, placements, strict=True):
        evaluation.devices[spec.name] = description
        if spec.options.device.lower() == "auto" and device == "cpu":
            # Otherwise each worker would look for a GPU, and hold memory on it for that.
            spec = replace(spec, options=replace(spec.options, device="cpu"))
        (on_gpu if device.startswith("cuda") else on_cpu).append(spec)

    efforts = []
    # Trackers on a GPU stay in this process. Each other process would need a CUDA context of its
    # own, and those take more memory than a small GPU has.
    for group, group_processes in ((on_gpu, 1), (on_cpu, processes)):
        work = [
            Job(spec, sequence, start, restarts)
            for spec in group
            for sequence in evaluation.sequences
            for start in starts[sequence.name]
        ]
        if work:
            sized = _sized_for_cores(pool, len(work), group_processes, threads)
            efforts.append(_run_all(evaluation, work, sized))
    evaluation.effort = "; ".join(efforts)
    if efforts:
        click.echo(evaluation.effort, err=True)


def _run_all(evaluation: Evaluation, work: list[Job], pool: Pool) -> str:
    outcomes = run_jobs(work, pool.processes, pool.threads, pool.cache_folder, pool.cluster)
    cached = 0
    for job, outcome in zip(work, with_progress(outcomes, "Evaluating", len(work)), strict=True):
        run, was_cached, fault, logged = outcome
        cached += was_cached
        evaluation.add_runs(job.spec.name, job.sequence.name, run and [run], fault, logged)
    return f"{len(work)} runs on {pool.threads} thread(s) each, {cached} of them from the cache"


@contextmanager
def library_output_hidden() -> Iterator[None]:
    """Keep other libraries' warnings off the terminal, unless the command ends in a crash.

    Decoders write theirs straight to file descriptor 2, which the workers inherit.
    """
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    with ExitStack() as undo:
        undo.enter_context(warnings.catch_warnings(record=True))
        if logging.lastResort:
            logging.lastResort.addFilter(only_ours := logging.Filter("struck_ros"))
            undo.callback(logging.lastResort.removeFilter, only_ours)
        hidden = undo.enter_context(TemporaryFile())
        terminal = undo.enter_context(open(os.dup(2), "w", 1, errors="backslashreplace"))
        undo.callback(os.dup2, terminal.fileno(), 2)
        os.dup2(hidden.fileno(), 2)
        if sys.stderr is sys.__stderr__:
            undo.enter_context(redirect_stderr(terminal))
        try:
            yield
        except Exception as error:
            if not isinstance(error, (*USER_ERRORS, click.ClickException)):
                hidden.seek(0)
                sys.stderr.write(hidden.read().decode(errors="replace"))
            raise


def print_warnings(evaluation: Evaluation) -> None:
    for warning in dict.fromkeys(evaluation.warnings):
        click.echo(f"Warning: {warning}", err=True)


def raise_if_skipped(evaluation: Evaluation) -> None:
    if evaluation.skipped:
        causes = (f"{name}: {cause}" for name, cause in evaluation.skipped.items())
        raise click.ClickException("left out of the scores:\n" + "\n".join(causes))


def _sized_for_cores(pool: Pool, runs: int, processes: int | None, threads: int | None) -> Pool:
    """All cores in use: a process each, or several threads if there are few runs."""
    if pool.cluster:
        return replace(pool, threads=threads or 1)
    processes = processes or max(min(joblib.cpu_count() // (threads or 1), runs), 1)
    threads = threads or max(joblib.cpu_count() // processes, 1)
    return replace(pool, processes=processes, threads=threads)
