"""`struck convert`: write any source, with its labels, as a bag."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click
import numpy as np

from struck_ros.cli.common import (
    PATH,
    labels_option,
    overwrite_option,
    source_options,
    with_progress,
)
from struck_ros.cli.outputs import refuse_clashes
from struck_ros.geometry import Box
from struck_ros.sources.bags import composing
from struck_ros.sources.bags.detections import TRUTH_TOPIC
from struck_ros.sources.bags.writing import bag_file
from struck_ros.sources.labels.datasets import Selection, has_labels, read_item
from struck_ros.sources.labels.sequence import LabelledSequence
from struck_ros.sources.labels.stamped import MODEL_LABELLED
from struck_ros.sources.readers.footage import Stretch
from struck_ros.sources.readers.messages import SECOND
from struck_ros.sources.readers.opening import open_source

_IMAGE_TOPIC = "/camera/image_raw"


@click.command()
@click.argument("source", type=PATH)
@click.argument("bag", type=PATH)
@labels_option
@source_options
@click.option(
    "--encoding",
    type=click.Choice(["raw", "png", "jpeg"], case_sensitive=False),
    default="raw",
    show_default=True,
    help="Of the images. Only jpeg loses detail.",
)
@overwrite_option
def convert(
    source: Path,
    bag: Path,
    labels: str,
    topic: str,
    start: float,
    end: float,
    encoding: str,
    overwrite: bool,
) -> None:
    """Turn a video or a sequence, with its labels, into a bag: an .mcap file or a folder."""
    selection = Selection(topic, Stretch(start, end), labels)
    targets = read_item(source, selection) if has_labels(source, selection) else []
    frames = targets[0].frames if targets else open_source(source, topic, selection.stretch)
    refuse_clashes([source, *frames.files], [bag])
    if any(len(each.truth) != len(targets[0].truth) for each in targets):
        raise ValueError(f"the targets of {source} are labelled on different images")
    with bag_file(bag, overwrite) as writer:
        shots = with_progress(frames.decoded(), "Converting", frames.length)
        count = 0
        for shot, frame in shots:
            count += 1
            # To ROS a time of zero is no time, and a video starts there.
            shift = SECOND if shot.message is None else 0
            header, logged = (
                composing.header(shot.stamp + shift, shot.frame_id),
                shot.logged + shift,
            )
            if encoding == "raw":
                writer.write(_IMAGE_TOPIC, logged, composing.raw_image(header, frame.image))
            else:
                image = composing.compressed_image(header, frame.image, encoding)
                writer.write(f"{_IMAGE_TOPIC}/compressed", logged, image)
            if targets and (truth := _truth_message(header, targets, shot.number)):
                writer.write(TRUTH_TOPIC, logged, truth)
    labelled = f", with labels on {TRUTH_TOPIC}" if targets else ""
    click.echo(f"Wrote {count} frames to {bag}{labelled}")


def _truth_message(header: Any, targets: list[LabelledSequence], number: int) -> Any:
    """None if no target has a label on this frame."""
    index = targets[0].timeline.index_of(number)
    if not any(each.labelled[index] for each in targets):
        return None
    rows = {each.id: each.truth[index] for each in targets}
    boxes = {id: (Box(*row.tolist()), 1.0) for id, row in rows.items() if not np.isnan(row[0])}
    by_model = (each.id for each in targets if each.by_model is not None and each.by_model[index])
    return composing.detections(header, boxes, dict.fromkeys(by_model, MODEL_LABELLED))
