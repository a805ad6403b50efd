"""`struck bench-crossings`: score a tracker while other objects pass in front of its target."""

from __future__ import annotations

from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import click
import numpy as np

from struck_ros.benchmarks.crossing_scores import CrossingScores, score_crossing
from struck_ros.benchmarks.crossings import PACES, crossings
from struck_ros.cli.common import PATH, print_table, tracker_options, with_progress
from struck_ros.evaluation.metrics import mean_of
from struck_ros.sources.labels.datasets import labelled_sequences
from struck_ros.targets.multi_tracker import MultiTracker

_SENSORS = "camera", "depth", "detector", "depth+detector"


@click.command("bench-crossings")
@click.argument("footage", type=PATH, nargs=-1, required=True)
@click.option(
    "--with",
    "sensors",
    type=click.Choice(_SENSORS),
    multiple=True,
    default=_SENSORS,
    help="What the tracker is given; may be given several times.  [default: all]",
)
@tracker_options()
def bench_crossings(footage: tuple[Path, ...], sensors: tuple[str, ...], **options: Any) -> None:
    """Stage slow crossings in labelled FOOTAGE, by cut-outs of its other targets."""
    targets, staged = MultiTracker(**options), crossings(labelled_sequences(footage))
    cases, rows = list(product(sensors, PACES)), []
    for given, pace in with_progress(cases, "Crossing", len(cases)):
        chosen = (replace(e, with_depth="depth" in given) for e in staged if e.pace == pace)
        scores = np.array([score_crossing(targets, each, "detector" in given) for each in chosen])
        means = (mean_of([column[np.isfinite(column)]]) for column in scores.T)
        rows.append([given, pace.name, *("" if e is None else f"{e:.1%}" for e in means)])
    print_table(["with", "pace"], list(CrossingScores._fields), rows)
