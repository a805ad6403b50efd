"""Find what there is to evaluate under a path, and read it whatever its layout."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from natsort import natsorted

from struck_ros.geometry import Box
from struck_ros.sources.bags.detections import TRUTH_TOPIC
from struck_ros.sources.bags.finding import find_bag, is_bag, is_one_recording, named_kind
from struck_ros.sources.bags.reading import list_topics
from struck_ros.sources.labels import exports, layouts, otb
from struck_ros.sources.labels.ground_truth import as_boxes, as_corners, origin_of, read_rows
from struck_ros.sources.labels.recordings import topic_labels, with_first_box, with_labels
from struck_ros.sources.labels.sequence import LabelledSequence, line_by_line
from struck_ros.sources.labels.stamped import is_stamped, read_stamped
from struck_ros.sources.readers import video
from struck_ros.sources.readers.footage import WHOLE, Footage, Stretch
from struck_ros.sources.readers.opening import labels_beside, open_source, source_base

_DEPTH = 3  # Sequences are looked for this many folders down. LaSOT's are two down.


@dataclass(frozen=True)
class Selection:
    """What the user chose of each source."""

    topic: str = ""
    stretch: Stretch = WHOLE
    labels: str = ""  # A file or a topic. Empty means the source's own.
    box: Box | None = None  # A box on the first frame, in place of any labels.


def find_items(root: Path) -> list[Path]:
    """The sequences and recordings that `root` is or holds. Each is read by `read_item`."""
    if not root.exists():
        raise FileNotFoundError(f"{root} does not exist")
    if found := layouts.uav_label_files(root) or _items(root, _DEPTH):
        return found
    return [find_bag(root).path if is_bag(root) else root]


def read_item(path: Path, selection: Selection) -> list[LabelledSequence]:
    """A sequence per target. They share their frames, so a target's first may have no box."""
    has_own_lines = not (selection.labels or selection.box or labels_beside(path).exists())
    if has_own_lines and (sequences := _benchmark_sequences(path)):
        return [sequence.within(selection.stretch) for sequence in sequences]
    name, frames = source_base(path).name, open_source(path, selection.topic, selection.stretch)
    if selection.box:
        return [with_first_box(name, frames, selection.box)]
    file = label_file(path, selection)
    if file is None:
        return with_labels(name, frames, topic_labels(frames, selection.labels))
    return _with_label_file(name, frames, file)


def labelled_sequences(paths: Iterable[Path]) -> list[LabelledSequence]:
    """Every labelled target under these paths, from its first box on."""
    items = [item for path in paths for item in find_items(path)]
    return [each.from_first_box() for item in items for each in read_item(item, Selection())]


def label_file(path: Path, selection: Selection) -> Path | None:
    """The file that the user named, the one beside the source, or a MOT sequence's own."""
    usual = labels_beside(path), path / exports.MOT_LABELS
    return next(filter(Path.is_file, [Path(selection.labels)] if selection.labels else usual), None)


def has_labels(path: Path, selection: Selection) -> bool:
    """Whether there are any to read, or the user has named some."""
    if selection.labels or label_file(path, selection) or _has_benchmark_labels(path):
        return True
    return is_bag(path) and TRUTH_TOPIC in (each.name for each in list_topics(find_bag(path)))


def _with_label_file(name: str, frames: Footage, file: Path) -> list[LabelledSequence]:
    """Tell a file's format by what it holds."""
    if exports.is_xml(file):
        labels, size = exports.read_cvat(file)
        if size and size != (own := next(iter(frames)).image.shape[1::-1]):
            raise ValueError(
                f"{file} labels a {size[0]}x{size[1]} video, but this one is {own[0]}x{own[1]}"
            )
        return with_labels(name, frames, labels)
    if is_stamped(file):
        return with_labels(name, frames, read_stamped(file))
    if exports.is_mot(file):
        return with_labels(name, frames, exports.read_mot(file))
    rows, origin = read_rows(file, (4, 8)), origin_of(file)
    whole = line_by_line(name, replace(frames, stretch=WHOLE), as_boxes(rows, origin), file)
    whole = replace(whole, corners=as_corners(rows, origin), origin=origin)
    return [whole if frames.stretch == WHOLE else whole.within(frames.stretch)]


def _has_benchmark_labels(path: Path) -> bool:
    if not path.is_dir():
        return bool(layouts.uav_label_files(path))
    return bool(otb.label_files(path)) or (path / layouts.GROUND_TRUTH).is_file()


def _benchmark_sequences(path: Path) -> list[LabelledSequence]:
    if not _has_benchmark_labels(path):
        return []
    if not path.is_dir():
        return [layouts.read_uav(path.absolute())]
    if otb.label_files(path):
        return otb.read_sequences(path)
    return [layouts.read_ground_truth_folder(path)]


def _items(path: Path, depth: int) -> list[Path]:
    if not path.is_dir():
        is_video = path.suffix.lower() in video.SUFFIXES
        if named_kind(path):
            return [find_bag(path).path]
        # A video with no labels, in among a dataset, is more likely a preview than a sequence.
        return [path] if is_video and labels_beside(path).exists() else []
    try:
        if _is_one_source(path):
            return [path]
        inner = [each for each in natsorted(path.iterdir()) if not each.name.startswith(".")]
    except OSError:
        return [path]  # Reading it names the cause, and the others go on.
    return [item for each in inner for item in _items(each, depth - 1)] if depth else []


def _is_one_source(folder: Path) -> bool:
    if _has_benchmark_labels(folder) or (folder / "img").is_dir() or is_one_recording(folder):
        return True
    return not is_bag(folder) and label_file(folder, Selection()) is not None
