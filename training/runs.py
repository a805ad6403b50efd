"""Log what a tracker considers on each frame, with the truth: `python -m training.runs`.

`training.confidence` fits its models to these logs. The footage should be new to the box network,
which is surer of what it was trained on than it will be of anything else.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import dropwhile, islice
from pathlib import Path

import click
import cv2
import numpy as np

from struck_ros.benchmarks.crossings import HIDDEN, PACES, crossings
from struck_ros.box_network.runtime import NETWORK_FILE
from struck_ros.cli.common import PATH, with_progress
from struck_ros.files import whole_file
from struck_ros.geometry import Box
from struck_ros.ops.crop import to_bgr8
from struck_ros.sources.labels.datasets import labelled_sequences
from struck_ros.sources.labels.sequence import LabelledSequence
from struck_ros.sources.scene import Scene
from struck_ros.sources.scene.absences import BLACK, FLAT, with_absences
from struck_ros.targets.dense_target import DenseTarget
from struck_ros.targets.frames import Frame, Interval, as_frame
from struck_ros.targets.loop import TrackingLoop
from struck_ros.trackers.presets import PRESETS

_FRAMES = 300  # of each sequence
_STAGED_FRAMES = 90
_SKIPPED_FRAMES = 15  # Sped-up footage starts this much later, so that its first box is another.
_OTHER_COLOURS = 15  # A target that recolouring changes by fewer levels than this is too grey.
_SLOW_RATE = 20  # frames a second
_ABSENT = Box(*[np.nan] * 4)

# Frames with the target's box, which is NaN if the target is not to be seen, or None if unknown.
Episode = Iterable[tuple[Frame, Box | None]]


def episodes(sequences: Sequence[LabelledSequence], seed: int) -> list[tuple[str, Episode]]:
    """Each sequence as it is, sped up both ways, and with staged trouble; and generated scenes.

    The names of those that are staged have a slash.
    """
    found = [(each.name, _labelled(each, _FRAMES)) for each in sequences]
    found += [(f"{each.name} forwards", _sped_up(each, 2)) for each in sequences]
    found += [(f"{each.name} backwards", _sped_up(each, -3)) for each in sequences]
    found += [(f"{each.name}/recoloured", _recoloured(each)) for each in sequences]
    for index, crossing in enumerate(crossings(sequences)):
        number, pace = divmod(index, len(PACES))
        if pace == (number + seed) % len(PACES):
            moments = ((f, box if seen > HIDDEN else _ABSENT) for f, box, seen, _ in crossing)
            found.append((f"{crossing.sequence.name}/crossing", moments))
    for index, sequence in enumerate(sequences):
        with suppress(ValueError):  # The sequence is too short, or its target leaves by itself.
            staged = [
                e for e in with_absences(sequences, index) if not {BLACK, FLAT} & {*e.attributes}
            ]
            chosen = staged[(index + seed) % len(staged)]
            found.append((f"{sequence.name}/absence", _labelled(chosen, _STAGED_FRAMES)))
    for number in range(1000 + 10 * seed, 1002 + 10 * seed):
        found += [(f"scene{number}", _scene(number)), (f"scene{number}/twin", _with_twin(number))]
    return found


def _labelled(sequence: LabelledSequence, count: int) -> Episode:
    rows = zip(sequence.frames, sequence.truth.tolist(), sequence.labelled, strict=False)
    for frame, truth, is_labelled in islice(rows, count):
        yield Frame(frame.image, frame.stamp), Box(*truth) if is_labelled else None


def _sped_up(sequence: LabelledSequence, step: int) -> Episode:
    """Play the footage in steps of so many frames, so that its target changes more quickly."""
    moments = list(islice(_labelled(sequence, _FRAMES), _SKIPPED_FRAMES, None))
    # Footage that is short, or has few frames a second, is sped up less.
    if len(moments) < _STAGED_FRAMES or sequence.frames.rate < _SLOW_RATE:
        step -= int(np.sign(step))
    seen = dropwhile(lambda each: each[1] is None or math.isnan(each[1].x), moments[::step])
    for number, (frame, truth) in enumerate(seen):
        yield Frame(frame.image, number / 30), truth


def _recoloured(sequence: LabelledSequence) -> Episode:
    """After a dark moment, the target is replaced by a stranger that differs only in colour."""
    for number, (frame, truth) in enumerate(_labelled(sequence, 2 * _SKIPPED_FRAMES + 5)):
        if number < _SKIPPED_FRAMES:
            yield frame, truth
        elif number < _SKIPPED_FRAMES + 5:
            yield replace(frame, image=np.zeros_like(frame.image)), _ABSENT
        elif truth and not math.isnan(truth.x) and min(truth.clipped(*frame.size)[2:]) > 1:
            image = to_bgr8(frame.image)
            left, top, width, height = map(round, truth.clipped(*frame.size))
            own = image[top : top + height, left : left + width]
            other = cv2.cvtColor(own, cv2.COLOR_BGR2YCrCb)
            other[..., 1:] = 255 - other[..., 1:]
            other = cv2.cvtColor(other, cv2.COLOR_YCrCb2BGR)
            if cv2.absdiff(own, other).mean() < _OTHER_COLOURS:
                return
            own[:] = other
            yield replace(frame, image=image), _ABSENT


def _scene(seed: int) -> Episode:
    rng = np.random.default_rng(seed)
    size, growth = rng.integers(18, 90, 2).tolist(), rng.uniform(0, 1.5) + rng.uniform(0, 0.4, 2)
    scene = Scene(target_size=size, seed=seed, growth=tuple(growth), noise=rng.uniform(1, 15))
    for index in range(0, scene.length, 2):
        is_seen = scene.visible_share(index) > HIDDEN
        yield Frame(scene.image(index), index / 60), scene.box(index) if is_seen else _ABSENT


def _with_twin(seed: int) -> Episode:
    """A copy of the target stands beside it, and stays while the target is away."""
    scene = Scene(seed=seed, hides=False, travel=0.0, growth=(0.0, 0.0))
    empty = replace(scene, target_size=(2, 2))
    left, top, width, height = map(round, box := scene.box(0))
    twin_left = left + round(np.random.default_rng(seed).uniform(1.2, 3) * width)
    for index in range(60):
        own, is_away = scene.image(index), 20 <= index < 45
        image = empty.image(index) if is_away else own
        rows = slice(top, top + height)
        image[rows, twin_left : twin_left + width] = own[rows, left : left + width]
        yield Frame(image, index / 30), _ABSENT if is_away else box


def logged(loop: TrackingLoop, episode: Episode) -> Iterator[list[float]]:
    """Yield a row for each hypothesis: its match, its three boxes, and the true box."""
    steps = iter(episode)
    last, first_box = next(steps, (None, None))
    if last is None or first_box is None:
        return
    target = loop.start(as_frame(last), first_box)
    assert isinstance(target, DenseTarget)
    for frame, truth in steps:
        loop.step(
            [target], as_frame(frame), Interval.between(last.stamp, frame.stamp).motion_seconds
        )
        last = frame
        if truth is not None:
            for each in target.hypotheses:
                yield [*each.match, *each.candidate.box, *each.fit.box, *each.box, *truth]


@click.command()
@click.argument("log", type=PATH)
@click.argument("footage", type=PATH, nargs=-1, required=True)
@click.option("--tracker", type=click.Choice(list(PRESETS)), default="struck", show_default=True)
@click.option("--network", type=PATH, default=NETWORK_FILE, help="From `training.export`.")
@click.option("--seed", default=0, show_default=True, help="It also chooses what is staged.")
def main(log: Path, footage: tuple[Path, ...], tracker: str, network: Path, seed: int) -> None:
    """Run a tracker on labelled FOOTAGE, as it is and with staged trouble, and write LOG."""
    loop = TrackingLoop(replace(PRESETS[tracker], network=network), "cpu", seed)
    planned = episodes(labelled_sequences(footage), seed)
    rows = {
        name: np.array(list(logged(loop, episode)), np.float32)
        for name, episode in with_progress(planned, "Tracking", len(planned))
    }
    with whole_file(log, overwrite=True) as draft, draft.open("wb") as file:
        np.savez_compressed(file, **rows)  # type: ignore[arg-type]


if __name__ == "__main__":
    main()
