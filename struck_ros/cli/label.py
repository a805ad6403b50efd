"""`struck label`: let the user draw key frames, and have a model label the rest."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import click
import numpy as np
import platformdirs
from rich.console import Console
from rich.progress import Progress

from struck_ros.cli.common import PATH, overwrite_option, source_options, with_progress
from struck_ros.cli.labelling import Labeller
from struck_ros.cli.outputs import refuse_clashes
from struck_ros.cli.window import KeyFrame, require_display, show
from struck_ros.files import drafts_in
from struck_ros.geometry import Box, as_box, trackable_part
from struck_ros.segmentation.filling import fill_labels, steps_to_fill
from struck_ros.segmentation.sam import Segmenter
from struck_ros.sources import Frame
from struck_ros.sources.labels.editing import Label, LabelFile
from struck_ros.sources.labels.stamped import FIRST_ID
from struck_ros.sources.readers.footage import WHOLE, Footage, Stretch
from struck_ros.sources.readers.messages import SECOND
from struck_ros.sources.readers.opening import labels_beside, open_source

_MAX_FRAMES = 200
_LISTED = 5  # This many doubtful stretches are printed.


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
@click.option("--box", metavar="X,Y,W,H", help="The target on the first frame, with no window.")
@click.option("--fill", is_flag=True, help="Let SAM 2.1 label the frames between the key frames.")
@click.option("--check", is_flag=True, help="Look at the frames where --fill was in doubt.")
@click.option("--weights", default="", help="A folder with SAM 2.1.  [default: the model hub's]")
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
    box: str | None,
    fill: bool,
    check: bool,
    weights: str,
    overwrite: bool,
) -> None:
    """Draw a target's box on a few key frames for `struck eval`, and let a model do the rest."""
    frames = open_source(source, topic, Stretch(start, end))
    output, first_box = output or labels_beside(source), as_box(box) if box else None
    refuse_clashes([source, *frames.files], [output])
    if output.exists() and not (add or overwrite or fill or check):
        raise FileExistsError(f"{output} exists; give --add to add to it, or --overwrite")
    keeps = output.exists() and (add or check or not overwrite)
    draws = not (first_box or check or (fill and keeps and not add))
    if draws or check:
        require_display()
    # A missing library or an unwritable folder must show before the user has done any work.
    segmenter = Segmenter(weights) if fill else None
    with drafts_in(output.resolve().parent):
        file = LabelFile(output, frames, keeps)
    numbers = (file.timeline if frames.stretch == WHOLE else frames.timeline()).numbers.tolist()

    drawn: dict[int, Box | None] = {}
    if first_box:
        shot, frame = next(frames.decoded())
        trackable_part(first_box, *frame.image.shape[1::-1])
        drawn[shot.number] = first_box
    if draws:
        evenly = [numbers[round(at)] for at in np.linspace(0, len(numbers) - 1, count)]
        if not (drawn := _ask(frames, evenly, {})):
            raise click.ClickException("no box was drawn, so nothing was written")
    if check:
        middles = [run[len(run) // 2] for run in file.doubtful_stretches(id)]
        if not (due := [number for number in middles if numbers[0] <= number <= numbers[-1]]):
            raise click.ClickException(f"{output} has no frames of target {id} to check")
        drawn |= _ask(frames, due[:count], file.labels[id])
    if drawn:
        file.labels[id] |= {number: Label(box) for number, box in drawn.items()}
        click.echo(f"Wrote {file.save()} labels to {output}")
    if segmenter:
        _fill(file, id, frames, numbers, segmenter)


def _ask(frames: Footage, numbers: list[int], labels: dict[int, Label]) -> dict[int, Box | None]:
    """Show these frames, each with its label if it has one. Returns the user's labels."""
    key_frames = _key_frames(frames, sorted(set(numbers)))
    shown = list(key_frames)
    proposals = {index: labels[each].box for index, each in enumerate(shown) if each in labels}
    labeller = Labeller(list(key_frames.values()), proposals)
    with suppress(KeyboardInterrupt):  # What has been drawn is kept.
        show(labeller)
    return {shown[index]: box for index, box in labeller.boxes.items()}


def _key_frames(frames: Footage, due: list[int]) -> dict[int, KeyFrame]:
    chosen: dict[int, KeyFrame] = {}
    fault = None
    for shot in with_progress(frames.shots(), "Reading", frames.length):
        if shot.number >= due[len(chosen)]:
            try:
                chosen[shot.number] = KeyFrame.of(Frame(shot.load(), shot.stamp / SECOND))
            except ValueError as error:  # The next frame will do.
                fault = error
        if len(chosen) == len(due):
            break
    if not chosen:
        raise ValueError(f"cannot decode any frame: {fault}")
    return chosen


def _fill(
    file: LabelFile, id: str, frames: Footage, numbers: list[int], segmenter: Segmenter
) -> None:
    """Make the model's labels in the stretch afresh from the user's."""
    labels = file.labels[id]
    own = {n: labels[n].box for n in numbers if n in labels and not labels[n].by_model}
    if not any(own.values()):
        raise ValueError(
            f"{file.path} has no box of yours for target {id} on these frames; give its --id, "
            "draw some with --add, or give --box"
        )
    cache, console = platformdirs.user_cache_path("struck_ros") / "fill", Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Filling", total=steps_to_fill(numbers, own))
        filled = list(fill_labels(frames, own, segmenter, cache, lambda: progress.advance(task)))
    labels |= {each.number: Label(each.box, True, each.is_doubtful) for each in filled}
    file.save()
    absent, doubtful = sum(each.box is None for each in filled), file.doubtful_stretches(id)
    click.echo(f"Wrote {len(filled)} model-labelled frames to {file.path}, {absent} of them absent")
    if sum(map(bool, own.values())) == 1:
        click.echo("One box gives one pass, which nothing checks. Draw more with --add --fill.")
    if doubtful:
        spans = ", ".join(f"{run[0]} to {run[-1]}" for run in doubtful[:_LISTED])
        click.echo(
            f"The forward and backward passes disagree on {sum(map(len, doubtful))} frames, such "
            f"as {spans}. Look at them with --check --fill."
        )
