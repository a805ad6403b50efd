"""struck label"""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import click
import numpy as np

from struck_ros.cli.common import PATH, overwrite_option, source_options, with_progress
from struck_ros.cli.labelling import Labeller
from struck_ros.cli.outputs import refuse_clashes
from struck_ros.cli.window import KeyFrame, require_display, show
from struck_ros.files import whole_file
from struck_ros.sources import Frame
from struck_ros.sources.labels.stamped import (
    FIRST_ID,
    LABEL_COLUMNS,
    csv_text,
    label_row,
    read_stamped,
)
from struck_ros.sources.readers.footage import Footage, Stretch
from struck_ros.sources.readers.messages import SECOND
from struck_ros.sources.readers.opening import labels_beside, open_source

_MAX_FRAMES = 200


@click.command()
@click.argument("source", type=PATH)
@source_options
@click.option(
    "--frames",
    "count",
    type=click.IntRange(1, _MAX_FRAMES),
    default=10,
    show_default=True,
    help="How many key frames, spread evenly.",
)
@click.option("--id", default=FIRST_ID, show_default=True, help="The target's name.")
@click.option("--output", type=PATH, help="The CSV file.  [default: SOURCE.labels.csv]")
@click.option("--add", is_flag=True, help="Keep the rows that the file already has.")
@overwrite_option
def label(
    source: Path,
    topic: str,
    start: float,
    end: float,
    count: int,
    id: str,
    output: Path | None,
    add: bool,
    overwrite: bool,
) -> None:
    """Draw a target's box on a few key frames, for `struck eval`."""
    frames, output = (
        open_source(source, topic, Stretch(start, end)),
        output or labels_beside(source),
    )
    refuse_clashes([source, *frames.files], [output])
    if output.exists() and not (add or overwrite):
        raise FileExistsError(f"{output} exists; give --add to add to it, or --overwrite")
    require_display()
    rows = _rows_in(output) if add and output.exists() else {}
    # Begun first, so that an unwritable folder shows before the work is done.
    with whole_file(output, overwrite=True) as draft:
        key_frames = _key_frames(frames, count)
        labeller = Labeller(key_frames)
        with suppress(KeyboardInterrupt):  # What has been drawn is kept.
            show(labeller)
        if not labeller.boxes:
            raise click.ClickException("no box was drawn, so nothing was written")
        for index, box in labeller.boxes.items():
            row = label_row(key_frames[index].stamp, id, box)
            rows[float(row[0]), id] = row
        draft.write_text(csv_text([LABEL_COLUMNS, *(rows[key] for key in sorted(rows))]), "utf-8")
    click.echo(f"Wrote {len(rows)} labels to {output}")


def _rows_in(file: Path) -> dict[tuple[float, str], list[str]]:
    return {
        (round(stamp, 6), id): label_row(stamp, id, box)
        for id, rows in read_stamped(file).items()
        for stamp, box in zip(rows.stamps.tolist(), rows.boxes, strict=True)
    }


def _key_frames(frames: Footage, count: int) -> list[KeyFrame]:
    numbers = [shot.number for shot in with_progress(frames.shots(), "Counting", frames.length)]
    due = sorted({numbers[round(at)] for at in np.linspace(0, len(numbers) - 1, count)})
    chosen, fault = [], None
    for shot in with_progress(frames.shots(), "Reading", len(numbers)):
        if due and shot.number >= due[0]:
            try:
                chosen.append(KeyFrame.of(Frame(shot.load(), shot.stamp / SECOND)))
                due.pop(0)
            except ValueError as error:  # The next frame will do.
                fault = error
    if not chosen:
        raise ValueError(f"cannot decode any frame: {fault}")
    return chosen
