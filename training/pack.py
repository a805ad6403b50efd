"""Make a training set from labelled footage and still images: `python -m training.pack`."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path

import click
import cv2
import numpy as np

from struck_ros.cli.common import PATH, with_progress
from struck_ros.geometry import Box
from struck_ros.ops.crop import to_bgr8
from struck_ros.sources.labels.datasets import labelled_sequences
from struck_ros.sources.labels.sequence import LabelledSequence
from training.dataset import Dataset, Picture

_FRAMES_PER_TARGET = 130
_FRAME_REGION = 5.0  # box sizes that are kept of a video frame, each way
_FRAME_BOX = 52.0  # pixels; a larger box is reduced to this size
_OBJECT_BOX = 88.0  # the same, for an object in a still image
_SMALLEST_OBJECT = 1200  # pixels of its mask
_BACKGROUND_SIDE = 288
_PICTURE_SUFFIXES = ".jpg", ".jpeg", ".png"


def video_pictures(sequence: LabelledSequence) -> Iterator[Picture]:
    step = math.ceil(sequence.present.sum() / _FRAMES_PER_TARGET)
    wanted = set(np.flatnonzero(sequence.present)[::step])
    for index, (frame, truth) in enumerate(zip(sequence.frames, sequence.truth, strict=False)):
        if index in wanted and min(truth[2:]) >= 3:
            yield _reduced(Picture(to_bgr8(frame.image), Box(*truth)), _FRAME_REGION, _FRAME_BOX)


def masked_pictures(images: Path, masks: Path) -> Iterator[Picture]:
    """A mask has its image's name. It is black and white, or numbers its objects from 1."""
    by_name = {path.stem: path for path in _picture_files(images)}
    for path in _picture_files(masks):
        if path.stem not in by_name:
            raise ValueError(f"{images} has no image for the mask {path.name}")
        pixels, labels = _read(by_name[path.stem]), _read(path, cv2.IMREAD_GRAYSCALE)
        if labels.shape != pixels.shape[:2]:
            raise ValueError(f"the mask {path} and its image differ in size")
        if labels.max() > 127:
            # Parts of one object that a thin gap divides are joined.
            joined = cv2.dilate((labels > 127).astype(np.uint8), np.ones((9, 9), np.uint8))
            labels = cv2.connectedComponents(joined)[1] * (labels > 127)
        for number in np.unique(labels[labels > 0]):
            mask = 255 * (labels == number).astype(np.uint8)
            if np.count_nonzero(mask) >= _SMALLEST_OBJECT:
                picture = Picture(pixels, Box(*cv2.boundingRect(mask)), mask)
                yield _reduced(picture, _FRAME_REGION, _OBJECT_BOX)


def background_pictures(folder: Path) -> Iterator[Picture]:
    for path in _picture_files(folder):
        pixels = _read(path)
        yield _reduced(Picture(pixels, Box(0, 0, *pixels.shape[1::-1])), 1.0, _BACKGROUND_SIDE)


def _reduced(picture: Picture, region: float, box_size: float) -> Picture:
    """The part within `region` box sizes, with the box no larger than `box_size` pixels."""
    pixels, box, mask = picture
    left, top, width, height = map(round, box.scaled(region, region).clipped(*pixels.shape[1::-1]))
    window = np.s_[top : top + height, left : left + width]
    height, width = pixels[window].shape[:2]
    factor = min(box_size / math.sqrt(box.width * box.height), 1.0)
    size = max(round(width * factor), 1), max(round(height * factor), 1)
    if mask is not None:
        mask = cv2.resize(mask[window], size, interpolation=cv2.INTER_AREA)
        mask = 255 * (mask > 127).astype(np.uint8)
    return Picture(
        cv2.resize(pixels[window], size, interpolation=cv2.INTER_AREA),
        box.moved(-left, -top).stretched(size[0] / width, size[1] / height),
        mask,
    )


def _picture_files(folder: Path) -> list[Path]:
    files = sorted(path for path in folder.iterdir() if path.suffix.lower() in _PICTURE_SUFFIXES)
    if not files:
        raise ValueError(f"{folder} holds no JPEG or PNG files")
    return files


def _read(path: Path, mode: int = cv2.IMREAD_COLOR) -> np.ndarray:
    if (pixels := cv2.imdecode(np.fromfile(path, np.uint8), mode)) is None:
        raise ValueError(f"cannot decode {path}")
    return pixels


@click.command()
@click.argument("output", type=PATH)
@click.option(
    "--footage", type=PATH, multiple=True, help="Labelled footage, as `struck eval` takes."
)
@click.option("--masks", type=PATH, nargs=2, multiple=True, help="Folders of images and of masks.")
@click.option("--backgrounds", type=PATH, multiple=True, help="A folder of any pictures.")
def main(
    output: Path,
    footage: tuple[Path, ...],
    masks: tuple[tuple[Path, Path], ...],
    backgrounds: tuple[Path, ...],
) -> None:
    """Pack pictures for training into the file OUTPUT. Each option may be given several times."""
    dataset, sequences = Dataset(), labelled_sequences(footage)
    for sequence in with_progress(sequences, "Reading footage", len(sequences)):
        dataset.videos[sequence.name] = list(video_pictures(sequence))
    for number, folders in enumerate(with_progress(masks, "Reading masks", len(masks))):
        dataset.objects[str(number)] = list(masked_pictures(*folders))
    for number, folder in enumerate(backgrounds):
        dataset.backgrounds[str(number)] = list(background_pictures(folder))
    dataset.save(output)
    for kind, groups in vars(dataset).items():
        click.echo(f"{kind}: {sum(map(len, groups.values()))} pictures in {len(groups)} groups")


if __name__ == "__main__":
    main()
