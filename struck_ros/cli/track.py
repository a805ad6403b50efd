"""`struck track`: follow objects through footage and write their boxes."""

from __future__ import annotations

import csv
import signal
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain, count, takewhile
from pathlib import Path
from typing import Any

import click

from struck_ros.cli.common import (
    PATH,
    depth_option,
    overwrite_option,
    source_options,
    spatial_options,
    tracker_options,
    with_progress,
)
from struck_ros.cli.outputs import refuse_clashes, video_file
from struck_ros.cli.selecting import select_boxes
from struck_ros.cli.window import require_display
from struck_ros.drawing.overlay import draw_overlay
from struck_ros.files import whole_file
from struck_ros.geometry import Box, as_box
from struck_ros.options import describe
from struck_ros.sources import Frame
from struck_ros.sources.labels.stamped import TRACK_COLUMNS, label_row
from struck_ros.sources.readers.footage import Shot, Stretch
from struck_ros.sources.readers.opening import open_source
from struck_ros.sources.readers.video import LiveVideo, is_live
from struck_ros.spatial.kalman import TargetState
from struck_ros.spatial.options import SpatialOptions
from struck_ros.targets.multi_tracker import MultiTracker
from struck_ros.targets.results import Estimate, Result

Estimates = Mapping[str, Estimate]

_STATE_COLUMNS = [f"{name}_{axis}" for name in ("position", "velocity") for axis in "xyz"]


@click.command()
@click.argument("source")
@click.option(
    "--box",
    "boxes",
    multiple=True,
    metavar="X,Y,W,H",
    help="A target on the first frame; may be given several times.",
)
@click.option("--select", is_flag=True, help="Drag boxes on the first frame, in a window.")
@click.option("--id", "ids", multiple=True, help="A name for each box.  [default: 1, 2, ...]")
@click.option("--load-targets", type=PATH, help="Saved targets to look for.")
@click.option("--save-targets", type=PATH, help="A file for the targets that are left at the end.")
@source_options
@depth_option
@click.option(
    "--camera-info",
    default="",
    metavar="TOPIC",
    help="A bag's calibration.  [default: the one beside its images]",
)
@spatial_options
@click.option("--output", type=PATH, help="The CSV file to write.  [default: standard output]")
@click.option("--video", type=PATH, help="An MP4 video of the boxes to write.")
@click.option("--bag", type=PATH, help="A bag of the boxes to write: an .mcap file or a folder.")
@overwrite_option
@tracker_options()
def track(
    source: str,
    boxes: tuple[str, ...],
    select: bool,
    ids: tuple[str, ...],
    load_targets: Path | None,
    save_targets: Path | None,
    topic: str,
    start: float,
    end: float,
    depth: str,
    camera_info: str,
    output: Path | None,
    video: Path | None,
    bag: Path | None,
    overwrite: bool,
    **options: Any,
) -> None:
    """Follow objects through a bag, a video, a folder of images, a webcam or a stream's URL."""
    if not (boxes or select or load_targets):
        raise click.UsageError("give a target with --box, --select or --load-targets")
    if select:
        require_display()
    given, stretch, live = list(map(as_box, boxes)), Stretch(start, end), is_live(source)
    frames = (
        LiveVideo([], source, stretch=stretch)
        if live
        else open_source(Path(source), topic, stretch)
    )
    # Only the targets may be saved in the place that they were loaded from.
    for targets_file in (load_targets, save_targets):
        refuse_clashes([Path(source), *frames.files], [output, video, bag, targets_file])
    spatial = SpatialOptions(**{name: options.pop(name) for name, _, _ in describe(SpatialOptions)})
    space = None
    if depth or camera_info or spatial != SpatialOptions():
        from struck_ros.spatial.recorded import BagLocalizer  # rosbags is slow to import.

        space = BagLocalizer(frames, depth, camera_info, spatial)
        frames = space.frames
    targets = MultiTracker(**options)
    loaded = targets.load(load_targets) if load_targets else []
    with ExitStack() as files:
        if save_targets:  # First in and last out, so that the boxes are kept if it fails.
            files.enter_context(_saved_afterwards(targets, save_targets, overwrite))
        table = sys.stdout
        if output:
            draft = files.enter_context(whole_file(output, overwrite))
            table = files.enter_context(draft.open("w", newline="", encoding="utf-8"))
        record = files.enter_context(_tracks_bag(bag, overwrite)) if bag else None
        append = files.enter_context(video_file(video, frames.rate, overwrite)) if video else None
        rows, shots = csv.writer(table, lineterminator="\n"), frames.decoded()
        if live:
            shots = files.enter_context(_until_interrupted(shots))
        if select:
            first = next(shots)
            given, shots = given + select_boxes(first[1]), chain([first], shots)
        first_boxes = _named(given, ids, loaded)
        # A progress bar would be drawn in among the rows on a terminal.
        shown = with_progress(shots, "Tracking", frames.length) if output else shots
        for index, (shot, frame) in enumerate(shown):
            frame, expected = space.prepare(shot, frame) if space else (frame, {})
            estimates = follow(targets, frame, {} if index else first_boxes, expected=expected)
            states = space.place(frame, estimates) if space else {}
            if index == 0:
                rows.writerow([*TRACK_COLUMNS, *(_STATE_COLUMNS if space else ())])
            for id, (box, confidence, state, _) in estimates.items():
                motion = _state_cells(states.get(id)) if space else []
                place = label_row(frame.stamp or 0.0, id, box)
                rows.writerow([shot.number, *place, f"{confidence:.3f}", state, *motion])
            if record:
                record(shot, estimates)
            if append:
                append(draw_overlay(frame.image, estimates), shot.elapsed)
        if space:
            space.warn_of_faults()
        table.flush()  # A full disk shows here, before any earlier file is replaced.


def follow(
    targets: MultiTracker,
    frame: Frame,
    new_boxes: Mapping[str, Box],
    with_insights: bool = False,
    expected: Mapping[str, tuple[float, float]] | None = None,
) -> Result:
    """One frame, as the node takes it: the targets move, and then the new ones start."""
    result = targets.update(frame, with_insights=with_insights, expected=expected)
    for id, box in new_boxes.items():
        targets.add(frame, box, id)
    return targets.result(with_insights) if new_boxes else result


def _state_cells(state: TargetState | None) -> list[str]:
    if state is None:
        return [""] * len(_STATE_COLUMNS)
    return [f"{each:.4f}" for each in (*state.position, *state.velocity)]


def _named(boxes: Sequence[Box], ids: Sequence[str], taken: Sequence[str]) -> dict[str, Box]:
    if ids and not len(boxes) == len(ids) == len(set(ids) - {""}):
        raise ValueError("give no --id, or a different one for each box")
    fresh = (id for id in map(str, count(1)) if id not in taken)
    return dict(zip(ids or fresh, boxes, strict=False))


@contextmanager
def _until_interrupted(
    shots: Iterator[tuple[Shot, Frame]],
) -> Iterator[Iterator[tuple[Shot, Frame]]]:
    """Let Ctrl-C end a live source, so that the outputs are kept. A second one aborts as usual."""
    usual = signal.getsignal(signal.SIGINT)
    signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, usual))
    try:
        yield takewhile(lambda _: signal.getsignal(signal.SIGINT) != usual, shots)
    finally:
        signal.signal(signal.SIGINT, usual)


@contextmanager
def _saved_afterwards(targets: MultiTracker, path: Path, overwrite: bool) -> Iterator[None]:
    with whole_file(path, overwrite) as draft:
        yield
        if not targets.ids_to_save:
            raise ValueError(f"all targets were lost for too long, so {path} was not written")
        targets.save(draft)


@contextmanager
def _tracks_bag(path: Path, overwrite: bool) -> Iterator[Callable[[Shot, Estimates], None]]:
    """A function that writes what the node would publish, at the frame's own log time."""
    # rosbags is slow to import.
    from struck_ros.sources.bags import composing
    from struck_ros.sources.bags.detections import TRACKS_TOPIC
    from struck_ros.sources.bags.writing import bag_file

    def record(shot: Shot, estimates: Estimates) -> None:
        header = composing.header(shot.stamp, shot.frame_id)
        likely = {id: (e.box, e.confidence) for id, e in estimates.items() if e.is_likely}
        bag.write(TRACKS_TOPIC, shot.logged, composing.detections(header, likely))
        outlines = composing.outlines(header, [box for box, _ in likely.values()])
        bag.write("/tracker/outlines", shot.logged, outlines)

    with bag_file(path, overwrite) as bag:
        yield record
