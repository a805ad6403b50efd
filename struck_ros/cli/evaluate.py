"""struck eval"""

from __future__ import annotations

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import click
import joblib
import platformdirs

from struck_ros.cli.common import (
    PATH,
    contenders_option,
    overwrite_option,
    print_table,
    tracker_options,
    with_progress,
)
from struck_ros.cli.outputs import refuse_existing, whole_file
from struck_ros.errors import USER_ERRORS
from struck_ros.evaluation.contenders import NAMES, Entrant
from struck_ros.evaluation.jobs import Job, run_jobs
from struck_ros.evaluation.protocols import PROTOCOLS
from struck_ros.evaluation.runs import Run, score
from struck_ros.options import TrackerOptions
from struck_ros.sources.ground_truth import format_boxes
from struck_ros.sources.otb import LabelledSequence, find_sequence_folders, read_sequences
from struck_ros.trackers.presets import DEFAULT_TRACKER, known_name

Runs = dict[str, dict[str, list[Run]]]  # by tracker, then by sequence

_SCORES = "scores.json"


@click.command("eval")
@click.argument("datasets", metavar="DATASET...", nargs=-1, required=True, type=PATH)
@contenders_option((DEFAULT_TRACKER,))
@click.option(
    "--protocol",
    type=click.Choice(list(PROTOCOLS), case_sensitive=False),
    default="ope",
    show_default=True,
    help="One pass (ope), 20 later starts (tre), or 12 wrong first boxes (sre).",
)
@click.option("--runs", type=click.IntRange(min=1), help="Runs per sequence for tre and sre.")
@click.option("--jobs", type=click.IntRange(min=1), help="Processes.  [default: all cores]")
@click.option("--cache/--no-cache", default=True, help="Reuse runs with the same settings.")
@click.option("--output", type=PATH, help="A folder for scores.json and each tracker's boxes.")
@overwrite_option
@tracker_options("tracker")
def evaluate(
    datasets: tuple[Path, ...],
    trackers: tuple[str, ...],
    protocol: str,
    runs: int | None,
    jobs: int | None,
    cache: bool,
    output: Path | None,
    overwrite: bool,
    **options: Any,
) -> None:
    """Score trackers on OTB sequences, or on folders of them."""
    names = list(dict.fromkeys(known_name(name, NAMES) for name in trackers))
    sequences, skipped = _read_all(datasets)
    if output:
        for name in (_SCORES, *names):
            refuse_existing(output / name, overwrite)
    entrants = [Entrant(TrackerOptions(name, **options)) for name in names]
    for entrant in entrants:
        entrant.create()  # A missing library is one error, and weights are fetched once.
    work = [
        Job(entrant, sequence, start)
        for entrant in entrants
        for sequence in sequences
        for start in PROTOCOLS[protocol](sequence.truth, runs)
    ]
    results, faults = _run_all(work, jobs, cache)
    skipped += faults
    if any(results.values()):
        _print(results)
        if output:
            method = {"protocol": protocol, "runs": runs, "options": options, "skipped": skipped}
            _save(results, output, method)
    if skipped:
        raise click.ClickException("left out of the scores:\n" + "\n".join(skipped))


def _read_all(datasets: tuple[Path, ...]) -> tuple[list[LabelledSequence], list[str]]:
    found = (folder.resolve() for root in datasets for folder in find_sequence_folders(root))
    sequences: dict[str, LabelledSequence] = {}
    skipped = []
    for folder in dict.fromkeys(found):
        try:
            for sequence in read_sequences(folder):
                if sequences.setdefault(sequence.name, sequence) is not sequence:
                    raise ValueError(f"another sequence is called {sequence.name} too")
        except USER_ERRORS as error:
            skipped.append(f"{folder.name}: {error}")
    return list(sequences.values()), skipped


def _run_all(work: list[Job], processes: int | None, cache: bool) -> tuple[Runs, list[str]]:
    """A sequence counts for all trackers or for none, so that their means compare."""
    threads = click.get_current_context().meta["threads"]
    processes = processes or max(min(joblib.cpu_count() // (threads or 1), len(work)), 1)
    threads = threads or max(joblib.cpu_count() // processes, 1)
    folder = platformdirs.user_cache_path("struck_ros") if cache else None
    outcomes = with_progress(run_jobs(work, processes, threads, folder), "Evaluating", len(work))
    runs: Runs = defaultdict(lambda: defaultdict(list))
    faults, cached = {}, 0
    for job, outcome in zip(work, outcomes, strict=True):
        cached += outcome.was_cached
        if outcome.run is None:
            faults[job.sequence.name] = outcome.fault
        else:
            runs[job.entrant.options.tracker][job.sequence.name].append(outcome.run)
    method = f"{len(work)} runs on {threads} thread(s) each, {cached} of them from the cache"
    click.echo(method, err=True)
    whole = {
        tracker: {name: each for name, each in by_sequence.items() if name not in faults}
        for tracker, by_sequence in runs.items()
    }
    return whole, [f"{name}: {fault}" for name, fault in faults.items()]


def _print(runs: Runs) -> None:
    def row(sequence: str, tracker: str, selected: list[list[Run]]) -> list[str]:
        auc, precision, milliseconds = score(selected)
        return [sequence, tracker, f"{auc:.3f}", f"{precision:.3f}", f"{milliseconds:.2f}"]

    sequences = list(next(iter(runs.values())))
    rows = [row(name, tracker, [runs[tracker][name]]) for name in sequences for tracker in runs]
    means = [row(f"mean of {len(sequences)}", name, [*runs[name].values()]) for name in runs]
    figures = ["success AUC", "precision@20", "ms a frame"]
    print_table(["sequence", "tracker"], figures, [*rows, [], *means])


def _save(runs: Runs, folder: Path, method: dict[str, Any]) -> None:
    scores = {
        tracker: {
            **score(by_sequence.values())._asdict(),
            "sequences": {name: score([each])._asdict() for name, each in by_sequence.items()},
        }
        for tracker, by_sequence in runs.items()
    }
    texts = {
        folder / tracker / f"{name}{f'.{number}' * (len(each) > 1)}.txt": format_boxes(run.boxes)
        for tracker, by_sequence in runs.items()
        for name, each in by_sequence.items()
        for number, run in enumerate(each, 1)
    }
    texts[folder / _SCORES] = json.dumps({**method, "trackers": scores}, indent=2) + "\n"
    for path, text in texts.items():
        with whole_file(path, overwrite=True) as draft:
            draft.write_text(text)
