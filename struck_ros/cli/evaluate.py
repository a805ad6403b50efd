"""struck eval"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import click
import cv2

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
from struck_ros.evaluation.contenders import NAMES, create_contender
from struck_ros.evaluation.one_pass import Run, run_one_pass, score
from struck_ros.options import TrackerOptions
from struck_ros.sources.ground_truth import format_boxes
from struck_ros.sources.otb import find_sequence_folders, read_sequences
from struck_ros.trackers.presets import DEFAULT_TRACKER, known_name

Runs = dict[str, dict[str, Run]]  # by tracker, then by sequence

_SCORES = "scores.json"


@click.command("eval")
@click.argument("datasets", metavar="DATASET...", nargs=-1, required=True, type=PATH)
@contenders_option((DEFAULT_TRACKER,))
@click.option(
    "--protocol", type=click.Choice(["ope"]), default="ope", help="One pass, no restarts."
)
@click.option("--output", type=PATH, help="A folder for scores.json and each tracker's boxes.")
@overwrite_option
@tracker_options("tracker")
def evaluate(
    datasets: tuple[Path, ...],
    trackers: tuple[str, ...],
    protocol: str,
    output: Path | None,
    overwrite: bool,
    **options: Any,
) -> None:
    """Score trackers on OTB sequences, or on folders of them."""
    names = list(dict.fromkeys(known_name(name, NAMES) for name in trackers))
    found = (folder.resolve() for root in datasets for folder in find_sequence_folders(root))
    folders = list(dict.fromkeys(found))
    if output:
        for name in (_SCORES, *names):
            refuse_existing(output / name, overwrite)
    runs, skipped = _run_all(names, folders, options)
    if any(runs.values()):
        _print(runs)
        if output:
            _save(runs, output, {"protocol": protocol, "options": options, "skipped": skipped})
    if skipped:
        raise click.ClickException("left out of the scores:\n" + "\n".join(skipped))


def _run_all(
    names: list[str], folders: list[Path], options: dict[str, Any]
) -> tuple[Runs, list[str]]:
    """A sequence counts for all trackers or for none, so that their means compare."""
    contenders = {name: create_contender(TrackerOptions(name, **options)) for name in names}
    runs: Runs = {name: {} for name in names}
    skipped = []
    for folder in with_progress(folders, "Evaluating", len(folders)):
        try:
            for sequence in read_sequences(folder):
                if sequence.name in runs[names[0]]:
                    raise ValueError(f"another sequence is called {sequence.name} too")
                results = [run_one_pass(contender, sequence) for contender in contenders.values()]
                for name, run in zip(names, results, strict=True):
                    runs[name][sequence.name] = run
        except (*USER_ERRORS, cv2.error) as error:
            skipped.append(f"{folder.name}: {error}")
    return runs, skipped


def _print(runs: Runs) -> None:
    def row(sequence: str, tracker: str, selected: list[Run]) -> list[str]:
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
            **score(list(by_sequence.values()))._asdict(),
            "sequences": {name: score([run])._asdict() for name, run in by_sequence.items()},
        }
        for tracker, by_sequence in runs.items()
    }
    texts = {
        folder / tracker / f"{name}.txt": format_boxes(run.boxes)
        for tracker, by_sequence in runs.items()
        for name, run in by_sequence.items()
    }
    texts[folder / _SCORES] = json.dumps({**method, "trackers": scores}, indent=2) + "\n"
    for path, text in texts.items():
        with whole_file(path, overwrite=True) as draft:
            draft.write_text(text)
