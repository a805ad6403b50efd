"""`struck demo`: follow a generated target and write a video of it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, count, starmap
from pathlib import Path
from typing import Any

import click
import numpy as np

from struck_ros.cli.common import (
    PATH,
    import_with_ros,
    node_parameters,
    overwrite_option,
    tracker_options,
    with_progress,
)
from struck_ros.cli.outputs import video_file
from struck_ros.cli.track import follow
from struck_ros.drawing.canvas import side_by_side
from struck_ros.drawing.overlay import draw_overlay
from struck_ros.drawing.support_vectors import draw_support_vectors
from struck_ros.sources.scene import Scene
from struck_ros.targets.multi_tracker import MultiTracker

_RECORDER = "struck_ros.playback.demo_recorder"


@click.command()
@click.option("--video", type=PATH, help="The video to write.  [default: demo.mp4]")
@click.option("--node", is_flag=True, help="Go through the ROS node, in a process of its own.")
@click.option(
    "--follow",
    "has_robot",
    is_flag=True,
    help="Show a simulated robot that follows a person by the ROS node's output.",
)
@overwrite_option
@tracker_options()
def demo(video: Path | None, node: bool, has_robot: bool, overwrite: bool, **options: Any) -> None:
    """Follow a generated target, and leave a video of the overlay and the support vectors."""
    names = chain([Path("demo.mp4")], (Path(f"demo-{number}.mp4") for number in count(2)))
    video = video or next(name for name in names if overwrite or not name.exists())
    scene = Scene()
    rate, length = scene.rate, scene.length
    if has_robot:
        recorder = import_with_ros(_RECORDER, "--follow")
        rate, length = recorder.FOLLOWING_RATE, recorder.FOLLOWING_FRAMES
        pictures = recorder.record_following(node_parameters(options))
    elif node:
        pairs = import_with_ros(_RECORDER, "--node").record(scene, node_parameters(options))
        pictures = starmap(side_by_side, pairs)
    else:
        pictures = starmap(side_by_side, _from_library(scene, options))
    with video_file(video, rate, overwrite) as append:
        for picture in with_progress(pictures, "Tracking", length):
            append(picture)
    click.echo(f"Wrote {video}")


def _from_library(scene: Scene, options: dict[str, Any]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    targets = MultiTracker(**options)
    for index, frame in enumerate(scene):
        result = follow(targets, frame, {} if index else {"": scene.box(0)}, with_insights=True)
        yield draw_overlay(frame.image, result), draw_support_vectors(result.insights)
