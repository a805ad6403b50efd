"""`struck bench`: time trackers on generated scenes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from time import perf_counter
from typing import Any

import click
import numpy as np

from struck_ros.benchmarks import drills, loads
from struck_ros.cli.common import print_table, tracker_options, trackers_option, with_progress
from struck_ros.evaluation.metrics import success_auc
from struck_ros.evaluation.peers import CSRT
from struck_ros.evaluation.runs import run_tracker
from struck_ros.evaluation.trackers import USUAL_NAMES, AnyTracker, TrackerSpec, known_tracker
from struck_ros.options import TrackerOptions
from struck_ros.sources import Frame
from struck_ros.sources.scene import Scene
from struck_ros.targets.loop import PHASES
from struck_ros.targets.tracker import Tracker

Trackers = Mapping[str, AnyTracker]

# Frame size and first box size.
_CASES = (
    ((640, 480), (20, 20)),
    ((640, 480), (72, 56)),
    ((1920, 1080), (240, 180)),
    ((3840, 2160), (800, 800)),
)
_CASE_SECONDS = 8  # after which a slow tracker's run is cut short
_PARTS = "speed", "drills", "load"


@click.command()
@trackers_option(USUAL_NAMES)
@click.option(
    "--part",
    "parts",
    type=click.Choice(_PARTS),
    multiple=True,
    default=_PARTS,
    help="Which tables to make; may be given several times.  [default: all]",
)
@click.option(
    "--frames", type=click.IntRange(min=2), default=120, show_default=True, help="Per speed case."
)
@click.option(
    "--soak", type=click.IntRange(min=10), help="Also measure memory over this many frames."
)
@tracker_options("tracker")
def bench(
    trackers: tuple[str, ...],
    peer_weights: tuple[Path, ...],
    parts: tuple[str, ...],
    frames: int,
    soak: int | None,
    **options: Any,
) -> None:
    """Measure trackers on generated scenes: speed, basic skills, and cost under load."""
    trackers_by_name = _available([known_tracker(name) for name in trackers], peer_weights, options)
    if "speed" in parts:
        cases = with_progress(_CASES, "Timing", len(_CASES))
        scenes = (Scene(size, box, frames, hides=False) for size, box in cases)
        rows = [row for scene in scenes for row in _speed(trackers_by_name, scene)]
        times = (f"{name} ms" for name in ("start", "mean", "median", "p99", *PHASES))
        print_table(["frame", "box", "tracker"], [*times, "vs csrt", "AUC"], rows)
    if "drills" in parts:
        figures = ["jitter px", "overlap after a jerk", "error of shape"]
        print_table(["tracker"], figures, list(_drills(trackers_by_name)))
    if "load" in parts:
        crowds = (f"{n} {state} ms" for n in (1, loads.CROWD) for state in ("followed", "lost"))
        figures = [*crowds, "first box s", "MB", *(["growth MB"] if soak else [])]
        print_table(["tracker"], figures, list(_load(trackers_by_name, soak)))


def _speed(trackers_by_name: Trackers, scene: Scene) -> list[list[str]]:
    truth = np.array([scene.box(index) for index in range(scene.length)])
    case = ["{}x{}".format(*each) for each in (scene.size, scene.target_size)]
    means, rows = {}, {}
    for name, tracker in trackers_by_name.items():
        phases = tracker.targets.stopwatch.seconds if isinstance(tracker, Tracker) else {}
        phases.clear()
        run = run_tracker(tracker, _until_time_is_up(scene), truth)
        seconds = run.frame_seconds
        means[name] = seconds.mean()
        times = run.start_seconds, means[name], *np.percentile(seconds, (50, 99))
        shares = [f"{1000 * phases[each] / len(seconds):.2f}" if phases else "" for each in PHASES]
        auc = success_auc(run.boxes, truth[: len(run.boxes)])
        rows[name] = [*(f"{1000 * time:.1f}" for time in times), *shares], f"{auc:.3f}"
    return [
        [*case, name, *times, f"{means[CSRT] / means[name]:.1f}x" if CSRT in means else "", auc]
        for name, (times, auc) in rows.items()
    ]


def _until_time_is_up(scene: Scene) -> Iterator[Frame]:
    end = perf_counter() + _CASE_SECONDS
    for count, frame in enumerate(scene):
        yield frame
        if count and perf_counter() > end:
            return


def _drills(trackers_by_name: Trackers) -> Iterator[list[str]]:
    for name, tracker in with_progress(trackers_by_name.items(), "Drilling", len(trackers_by_name)):
        found = drills.jitter(tracker), drills.jerk_overlap(tracker), drills.shape_error(tracker)
        yield [name, *map(format, found, (".2f", ".2f", ".0%"))]


def _load(trackers_by_name: Trackers, soak: int | None) -> Iterator[list[str]]:
    ours = {
        name: each.targets for name, each in trackers_by_name.items() if isinstance(each, Tracker)
    }
    for name, targets in with_progress(ours.items(), "Loading", len(ours)):
        crowds = (*loads.crowd_ms(targets, 1), *loads.crowd_ms(targets, loads.CROWD))
        growth = [loads.memory_growth_mb(targets, soak)] if soak else []
        found = *crowds, *loads.first_box_cost(targets.options), *growth
        yield [name, *(f"{each:.1f}" for each in found)]


def _available(
    names: list[str], peer_weights: tuple[Path, ...], options: dict[str, Any]
) -> dict[str, AnyTracker]:
    """The trackers whose libraries and weights are here; the others are named, with the reason."""
    trackers_by_name = {}
    for name in names:
        try:
            made = trackers_by_name[name] = TrackerSpec(
                TrackerOptions(name, **options), None, peer_weights
            ).create()
        except (ImportError, OSError) as error:
            click.echo(f"Not timing {name}: {error}", err=True)
        else:
            if isinstance(made, Tracker):
                click.echo(f"{name}: {made.targets.placement}", err=True)
    if not trackers_by_name:
        raise click.ClickException("no tracker to time")
    return trackers_by_name
