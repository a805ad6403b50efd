"""`struck bench-node`: measure the ROS node from outside."""

from __future__ import annotations

import math
from typing import Any

import click

from struck_ros.cli.common import import_with_ros, node_parameters, print_table, tracker_options

_CASES = "vga", "1080p", "overload", "3d", "follow", "soak"


@click.command("bench-node")
@click.option(
    "--case",
    "cases",
    type=click.Choice(_CASES),
    multiple=True,
    default=_CASES,
    help="May be given several times.  [default: all]",
)
@click.option(
    "--seconds",
    type=click.FloatRange(1, 3600),
    default=10.0,
    show_default=True,
    help="How long each rate is measured for.",
)
@click.option(
    "--soak-minutes",
    type=click.FloatRange(0.01, 10_000),
    default=4.0,
    show_default=True,
    help="How many minutes of a 30 Hz camera the soak sends, as fast as they are answered.",
)
@click.option(
    "--runs",
    type=click.IntRange(min=1),
    default=10,
    show_default=True,
    help="How many generated worlds the simulated base follows a figure through.",
)
@tracker_options()
def bench_node(
    cases: tuple[str, ...], seconds: float, soak_minutes: float, runs: int, **options: Any
) -> None:
    """Measure the ROS node's latency, drops, memory, 3D and following from outside, over DDS."""
    measure = import_with_ros("struck_ros.benchmarks.node.cases", "measuring the node").measure
    chosen = list(dict.fromkeys(cases))
    for figures in measure(chosen, node_parameters(options), seconds, soak_minutes, runs):
        rows = []
        for _, name, value, at_most in figures:
            goal = f"{at_most:.3g}", "yes" if value <= at_most else "NO"
            rows.append([name, f"{value:.2f}".removesuffix(".00"), *goal * (at_most < math.inf)])
        print_table([figures[0].case], ["value", "at most", "met"], rows)
        click.echo()
