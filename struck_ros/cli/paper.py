"""`struck paper`: repeat the papers' experiments."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from struck_ros.benchmarks.papers import forests, tables
from struck_ros.cli.common import PATH, overwrite_option, print_table, tracker_options
from struck_ros.cli.evaluating import (
    items_in,
    new_pool,
    print_warnings,
    raise_if_skipped,
    read_sequences,
    run_trackers,
)
from struck_ros.evaluation.protocols import check_runs, starts_of
from struck_ros.evaluation.scores import Evaluation
from struck_ros.evaluation.trackers import TrackerSpec
from struck_ros.files import refuse_existing, whole_file
from struck_ros.options import TrackerOptions
from struck_ros.sources.labels.datasets import Selection

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SPIRALS, _TREES = "spirals", "trees"


@click.command()
@click.argument("experiment", type=click.Choice([*tables.TABLES, _SPIRALS], case_sensitive=False))
@click.argument("datasets", metavar="[DATASET]...", nargs=-1, type=PATH)
@click.option(
    "--protocol",
    "protocols",
    type=click.Choice(["ope", "tre", "sre"], case_sensitive=False),
    multiple=True,
    help="May be given several times.  [default: the paper's]",
)
@click.option("--runs", type=click.IntRange(min=1), help="Runs per sequence for tre and sre.")
@click.option("--picture", type=PATH, help="For trees and spirals.  [default: EXPERIMENT.png]")
@overwrite_option
@tracker_options("tracker", "backbone")
def paper(
    experiment: str,
    datasets: tuple[Path, ...],
    protocols: tuple[str, ...],
    runs: int | None,
    picture: Path | None,
    overwrite: bool,
    **options: Any,
) -> None:
    """Repeat an experiment of the Struck or the Obli-RaF paper."""
    picture = picture or Path(f"{experiment}.png")
    if experiment in (_SPIRALS, _TREES):
        refuse_existing(picture, overwrite)
    if experiment == _SPIRALS:
        _show(["accuracy"], *forests.spirals(), picture)
        return
    if not datasets:
        raise click.UsageError(f"{experiment} needs a DATASET, such as a folder of OTB sequences")
    table, evaluation, pool = tables.TABLES[experiment], Evaluation({}), new_pool()
    check_runs(protocols or table.protocols, runs)
    read_sequences(evaluation, items_in(datasets), Selection(), pool)
    raise_if_skipped(evaluation)  # before hours of runs that would give no table
    specs, summaries = [TrackerSpec(TrackerOptions(name, **options)) for name in table.trackers], {}
    for protocol in protocols or table.protocols:
        evaluation.runs = {name: {} for name in table.trackers}
        starts = {each.name: starts_of(each, protocol, runs) for each in evaluation.sequences}
        run_trackers(evaluation, specs, starts, pool)
        raise_if_skipped(evaluation)
        summaries[protocol] = evaluation.summary()
    print_warnings(evaluation)
    print_table(["subset", "tracker"], tables.headings(summaries), tables.rows(table, summaries))
    if experiment == _TREES:
        headings = ["mean depth", "greatest", "ms to grow", "accuracy"]
        _show(headings, *forests.compare_trees(evaluation.sequences), picture)


def _show(headings: list[str], rows: list[list[str]], figure: Figure, picture: Path) -> None:
    print_table(["classifier"], headings, rows)
    with whole_file(picture, overwrite=True) as draft:
        figure.savefig(draft, format=picture.suffix[1:] or "png")  # or it would add a suffix
    click.echo(f"Wrote {picture}", err=True)
