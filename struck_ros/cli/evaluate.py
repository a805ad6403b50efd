"""`struck eval`: run trackers on labelled footage, score them and write a report."""

from __future__ import annotations

import shlex
from dataclasses import asdict, replace
from functools import partial
from itertools import chain
from math import inf
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from struck_ros.cli.common import (
    PATH,
    depth_option,
    labels_option,
    overwrite_option,
    print_table,
    source_options,
    tracker_options,
    trackers_option,
    with_progress,
)
from struck_ros.cli.evaluating import (
    Starts,
    items_in,
    library_output_hidden,
    new_pool,
    print_warnings,
    raise_if_skipped,
    read_sequences,
    run_trackers,
)
from struck_ros.errors import USER_ERRORS
from struck_ros.evaluation.pool import Pool
from struck_ros.evaluation.protocols import PROTOCOLS, VOT, check_runs, starts_of
from struck_ros.evaluation.result_files import ResultFiles
from struck_ros.evaluation.scores import Evaluation, Scores, columns_of
from struck_ros.evaluation.trackers import TrackerSpec, known_tracker
from struck_ros.files import refuse_existing, write_all
from struck_ros.geometry import as_box
from struck_ros.options import TrackerOptions
from struck_ros.report.saving import PAGE, SCORES, TABLE, box_files, circumstances, score_files
from struck_ros.sources.labels.datasets import Selection
from struck_ros.sources.readers.footage import Stretch
from struck_ros.sources.readers.opening import source_base
from struck_ros.sources.scene.absences import with_absences
from struck_ros.spatial.options import SpatialOptions
from struck_ros.trackers.presets import DEFAULT_TRACKER


class _Command(click.Command):
    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        context.meta["command"] = shlex.join(["struck", "eval", *arguments])  # For the report.
        return super().parse_args(context, arguments)


@click.command("eval", cls=_Command)
@click.argument("datasets", metavar="DATASET...", nargs=-1, required=True, type=PATH)
@trackers_option((DEFAULT_TRACKER,))
@click.option(
    "--results",
    multiple=True,
    metavar="[NAME=]PATH",
    help="Another tracker's boxes, or a bag recorded from the node; may be given several times.",
)
@labels_option
@click.option("--box", metavar="X,Y,W,H", help="The target on the first frame, in place of labels.")
@source_options
@depth_option
@click.option(
    "--protocol",
    type=click.Choice(list(PROTOCOLS), case_sensitive=False),
    default="ope",
    show_default=True,
    help="One pass (ope), 20 later starts (tre), 12 wrong first boxes (sre), or restarts (vot).",
)
@click.option("--runs", type=click.IntRange(min=1), help="Runs per sequence for tre and sre.")
@click.option(
    "--absences", is_flag=True, help="Make each target vanish and come back, in six ways."
)
@click.option("--jobs", type=click.IntRange(min=1), help="Processes.  [default: all cores]")
@click.option("--cluster", default="", metavar="ADDRESS", help="A Dask scheduler to run on.")
@click.option("--cache/--no-cache", default=True, help="Reuse runs with the same settings.")
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder for the report, the scores and the boxes.",
)
@overwrite_option
@tracker_options("tracker")
@library_output_hidden()
def evaluate(
    datasets: tuple[Path, ...],
    trackers: tuple[str, ...],
    peer_weights: tuple[Path, ...],
    results: tuple[str, ...],
    labels: str,
    box: str | None,
    topic: str,
    start: float,
    end: float,
    depth: str,
    protocol: str,
    runs: int | None,
    absences: bool,
    jobs: int | None,
    cluster: str,
    cache: bool,
    output: Path | None,
    overwrite: bool,
    **options: Any,
) -> None:
    """Score trackers on bags, videos and benchmark sequences, or on folders of them."""
    context = click.get_current_context()
    is_named = context.get_parameter_source("trackers") is not ParameterSource.DEFAULT
    names = list(dict.fromkeys(known_tracker(n) for n in trackers if is_named or not results))
    check_runs([protocol], runs)
    if depth and absences:
        raise ValueError("staged absences have no depth; give --depth or --absences, not both")
    items = items_in(datasets)
    selection = _selection(len(items), topic, Stretch(start, end), labels, box)
    others = _other_trackers(results, names, len(items) == 1)
    if output:
        for name in (PAGE, SCORES, TABLE, *names):
            refuse_existing(output / name, overwrite)
    specs = [TrackerSpec(TrackerOptions(name, **options), None, peer_weights) for name in names]
    # Before any reading, so that a missing library is one error and weights are fetched once.
    placements = None if cluster else [spec.placement() for spec in specs]
    pool = new_pool(jobs, cache, cluster)

    chosen = {"runs": runs, "topic": topic, "labels": labels, "box": box, "absences": absences}
    chosen |= {key: value for key, value in asdict(selection.stretch).items() if 0 < value < inf}
    chosen |= {"depth": depth} if depth else {}
    evaluation = Evaluation({"protocol": protocol, "options": options | chosen})
    evaluation.method["about"] = circumstances(context.meta["command"])
    read_sequences(evaluation, items, selection, pool)
    if depth:
        _add_depth(evaluation, depth)
    if absences:
        _stage_absences(evaluation)
    starts = {each.name: starts_of(each, protocol, runs) for each in evaluation.sequences}
    evaluation.runs = {name: {} for name in (*names, *others)}
    _read_results(evaluation, others, starts, protocol == VOT)
    run_trackers(evaluation, specs, starts, pool, protocol == VOT, jobs, placements)
    print_warnings(evaluation)
    if evaluation.sequences:
        _print(summary := evaluation.summary())
        if output:
            _save(evaluation, summary, names, output, pool)
    raise_if_skipped(evaluation)


def _selection(items: int, topic: str, stretch: Stretch, labels: str, box: str | None) -> Selection:
    if box and labels:
        raise ValueError("give --box or --labels, not both")
    if labels and Path(labels).is_file():
        if items > 1:
            raise ValueError("a --labels file is for one source; put NAME.labels.csv beside each")
        labels = str(Path(labels).resolve())
    return Selection(topic, stretch, labels, as_box(box) if box else None)


def _other_trackers(
    results: tuple[str, ...], taken: list[str], is_for_one_source: bool
) -> dict[str, ResultFiles]:
    others: dict[str, ResultFiles] = {}
    for each in results:
        name, _, place = ("", "", each) if Path(each).exists() else each.partition("=")
        path = Path(place or each).expanduser()
        files = ResultFiles(path, is_for_one_source)
        if (name := name or source_base(path).name) in (*taken, *others):
            raise ValueError(f"two trackers are called {name}; give --results NAME={path}")
        others[name] = files
    return others


def _add_depth(evaluation: Evaluation, topic: str) -> None:
    from struck_ros.sources.bags.sensors import with_depth  # rosbags is slow to import.

    sequences, evaluation.sequences = evaluation.sequences, []
    for sequence in sequences:
        try:
            frames = with_depth(sequence.frames, topic, SpatialOptions.depth_tolerance)
            evaluation.sequences.append(replace(sequence, frames=frames))
        except ValueError as error:
            evaluation.skipped[sequence.name] = str(error)


def _stage_absences(evaluation: Evaluation) -> None:
    sequences, evaluation.sequences = evaluation.sequences, []
    for index, sequence in enumerate(sequences):
        try:
            evaluation.sequences += with_absences(sequences, index)
        except USER_ERRORS as error:
            evaluation.skipped[sequence.name] = str(error)


def _read_results(
    evaluation: Evaluation, others: dict[str, ResultFiles], starts: Starts, restarts: bool
) -> None:
    for tracker, files in others.items():
        sequences = evaluation.sequences
        read = partial(files.runs, starts, restarts)
        for sequence, done in zip(sequences, Pool(1).map(read, sequences), strict=True):
            evaluation.add_runs(tracker, sequence.name, done.value, done.fault, done.warnings)


def _print(summary: dict[str, Any]) -> None:
    trackers = {name: summary["trackers"][name] for name in summary["ranking"]}
    columns, sequences = columns_of(trackers.values()), summary["moments"]

    def row(sequence: str, tracker: str, figures: Scores) -> list[str]:
        return [sequence, tracker, *(column.text(figures) for column in columns)]

    rows = [
        row(s, name, each["sequences"][s]) for s in sequences for name, each in trackers.items()
    ]
    total = f"{'all' if summary['protocol'] == VOT else 'mean of'} {len(sequences)}"
    means = [row(total, name, figures) for name, figures in trackers.items()]
    table = [*rows, [], *means] if len(sequences) > 1 else rows
    print_table(["sequence", "tracker"], [each.heading for each in columns], table)
    if by_model := sum(each["model_labelled"] for each in summary["labels"].values()):
        click.echo(f"{by_model} of the labels are model-labelled.", err=True)


def _save(
    evaluation: Evaluation, summary: dict[str, Any], ours: list[str], folder: Path, pool: Pool
) -> None:
    from struck_ros.report import page  # matplotlib is slow to import

    chosen = page.detailed_sequences(evaluation, summary)
    drawn = with_progress(pool.map(page.draw_details, chosen), "Drawing", len(chosen))
    by_name = {each.sequence.name: done for each, done in zip(chosen, drawn, strict=True)}
    report = Path(PAGE), page.render(summary, by_name)
    write_all(folder, chain([report], score_files(summary), box_files(evaluation, ours)))
    click.echo(f"Wrote {folder / PAGE}", err=True)
