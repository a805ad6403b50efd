"""struck bench"""

from __future__ import annotations

from typing import Any

import click
import numpy as np

from struck_ros.cli.common import contenders_option, print_table, tracker_options, with_progress
from struck_ros.evaluation.contenders import CSRT, NAMES, Contender, Entrant
from struck_ros.evaluation.runs import run_tracker, score
from struck_ros.options import TrackerOptions
from struck_ros.sources.scene import Scene
from struck_ros.trackers.presets import known_name

# Frame size and first box size.
_CASES = (
    ((640, 480), (20, 20)),
    ((640, 480), (72, 56)),
    ((1920, 1080), (240, 180)),
    ((3840, 2160), (800, 800)),
)


@click.command()
@contenders_option(NAMES)
@click.option(
    "--frames", type=click.IntRange(min=2), default=120, show_default=True, help="Per case."
)
@tracker_options("tracker")
def bench(trackers: tuple[str, ...], frames: int, **options: Any) -> None:
    """Time trackers on generated scenes, from a small box in VGA to a large one in 4K."""
    contenders = _available([known_name(name, NAMES) for name in trackers], options)
    rows = []
    for size, box in with_progress(_CASES, "Timing", len(_CASES)):
        scene = Scene(size, box, frames, hides=False)
        truth = np.array([scene.box(i) for i in range(frames)])
        runs = {name: run_tracker(tracker, scene, truth) for name, tracker in contenders.items()}
        for name, run in runs.items():
            auc, _, mean = score([[run]])
            times = 1000 * run.start_seconds, mean, 1000 * np.percentile(run.frame_seconds, 99)
            speed = f"{score([[runs[CSRT]]]).ms_per_frame / mean:.1f}x" if CSRT in runs else ""
            case = ("{}x{}".format(*each) for each in (size, box))
            rows.append([*case, name, *(f"{time:.1f}" for time in times), speed, f"{auc:.3f}"])
    figures = ["start ms", "mean ms", "p99 ms", "vs csrt", "AUC"]
    print_table(["frame", "box", "tracker"], figures, rows)


def _available(names: list[str], options: dict[str, Any]) -> dict[str, Contender]:
    """The trackers whose libraries and weights are here; the others are named, with the reason."""
    contenders = {}
    for name in names:
        try:
            contenders[name] = Entrant(TrackerOptions(name, **options)).create()
        except (ImportError, OSError) as error:
            click.echo(f"Not timing {name}: {error}", err=True)
    if not contenders:
        raise click.ClickException("no tracker to time")
    return contenders
