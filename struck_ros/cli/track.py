"""struck track"""

from __future__ import annotations

import csv
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from struck_ros.cli.common import PATH, overwrite_option, tracker_options, with_progress
from struck_ros.cli.outputs import video_file, whole_file
from struck_ros.drawing.overlay import draw_overlay
from struck_ros.geometry import Box, as_box
from struck_ros.sources import Frame, Source
from struck_ros.sources.opening import open_source
from struck_ros.targets.multi_tracker import MultiTracker
from struck_ros.targets.target import Estimate

_COLUMNS = ("frame", "stamp", "id", "x", "y", "width", "height", "confidence", "state")


@click.command()
@click.argument("source", type=PATH)
@click.option(
    "--box",
    "boxes",
    required=True,
    multiple=True,
    metavar="X,Y,W,H",
    help="A target on the first frame; may be given several times.",
)
@click.option("--output", type=PATH, help="The CSV file to write.  [default: standard output]")
@click.option("--video", type=PATH, help="An MP4 video of the boxes to write.")
@overwrite_option
@tracker_options()
def track(
    source: Path,
    boxes: tuple[str, ...],
    output: Path | None,
    video: Path | None,
    overwrite: bool,
    **options: Any,
) -> None:
    """Follow objects through a video or a folder of images."""
    first_boxes, frames = [as_box(box) for box in boxes], open_source(source)
    paths = [path.resolve() for path in (source, output, video) if path]
    if len(set(paths)) < len(paths):
        raise ValueError("SOURCE, --output and --video must be different files")
    with ExitStack() as files:
        table = sys.stdout
        if output:
            draft = files.enter_context(whole_file(output, overwrite))
            table = files.enter_context(draft.open("w", newline=""))
        append = files.enter_context(video_file(video, frames.rate, overwrite)) if video else None
        rows = csv.writer(table, lineterminator="\n")
        results = follow(MultiTracker(**options), frames, first_boxes)
        # A progress bar would be drawn in among the rows on a terminal.
        shown = with_progress(results, "Tracking", frames.length) if output else results
        for index, (frame, estimates) in enumerate(shown):
            if index == 0:
                rows.writerow(_COLUMNS)
            for id, (box, confidence, state) in estimates.items():
                place = (f"{value:.2f}" for value in box)
                rows.writerow([index, f"{frame.stamp:.6f}", id, *place, f"{confidence:.3f}", state])
            if append:
                append(draw_overlay(frame.image, estimates))


def follow(
    targets: MultiTracker, frames: Source, boxes: Sequence[Box]
) -> Iterator[tuple[Frame, dict[str, Estimate]]]:
    """Start the boxes on the first frame, and give every frame with its estimates."""
    for index, frame in enumerate(frames):
        targets.update(*frame)
        for box in boxes if index == 0 else ():
            targets.add(frame.image, box)
        yield frame, targets.estimates
