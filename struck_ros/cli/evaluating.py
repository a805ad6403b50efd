"""Reading sequences and running trackers on them, with progress, for the commands that score."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import click
import joblib
import platformdirs
from natsort import natsorted

from struck_ros.cli.common import with_progress
from struck_ros.evaluation.jobs import Job, read_items, run_jobs, with_own_names
from struck_ros.evaluation.pool import Pool
from struck_ros.evaluation.protocols import Start
from struck_ros.evaluation.scores import Evaluation
from struck_ros.evaluation.trackers import TrackerSpec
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
) -> None:
    work = [
        Job(spec, sequence, start, restarts)
        for spec in specs
        for sequence in evaluation.sequences
        for start in starts[sequence.name]
    ]
    if not work:
        return
    pool = _sized_for_cores(pool, len(work), processes, click.get_current_context().meta["threads"])
    outcomes = run_jobs(work, pool.processes, pool.threads, pool.cache_folder, pool.cluster)
    cached = 0
    for job, outcome in zip(work, with_progress(outcomes, "Evaluating", len(work)), strict=True):
        run, was_cached, fault, warnings = outcome
        cached += was_cached
        evaluation.add_runs(
            job.spec.options.tracker, job.sequence.name, run and [run], fault, warnings
        )
    method = f"{len(work)} runs on {pool.threads} thread(s) each, {cached} of them from the cache"
    click.echo(method, err=True)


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
