"""Which files make up a bag. This imports quickly, since every source passes through it."""

from __future__ import annotations

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import yaml
from natsort import natsorted

METADATA = "metadata.yaml"

MCAP, SQLITE, ROS1 = ".mcap", ".db3", ".bag"

_MAGIC = {b"\x89MCAP": MCAP, b"SQLite format 3": SQLITE, b"#ROSBAG": ROS1}
_VIDEO_MAGIC = re.compile(rb"....ftyp|RIFF|\x1a\x45\xdf\xa3", re.DOTALL)  # MP4, AVI, Matroska.
# A recorder that is still writing, or was killed, leaves the last of these on a name.
_SUFFIXES = r"(?P<kind>\.mcap|\.db3|\.bag)(\.zstd?)?(\.active|\.tmp|\.part|\.partial)?"
_DATA_FILE = re.compile(rf"(?P<stem>[^.].*){_SUFFIXES}", re.IGNORECASE)
_TIME = r"_\d{4}_\d\d_\d\d-\d\d_\d\d_\d\d"  # as `ros2 bag record` puts it in names


class Topic(NamedTuple):
    """A topic of a bag, with its message type, such as "sensor_msgs/msg/Image"."""

    name: str
    type: str


class BagFiles(NamedTuple):
    """The files of one recording."""

    path: Path  # The folder, or a data file that stands alone.
    files: list[Path]  # In order of time. Some may be missing.
    topics: Counter[Topic] | None = None  # The message counts, if the metadata gives them.


def named_kind(file: Path) -> str:
    """MCAP, SQLITE or ROS1 according to a file's name, or nothing if that is not a bag's."""
    match = _DATA_FILE.fullmatch(file.name)
    return match["kind"].lower() if match else ""


def storage_kind(file: Path) -> str:
    """The same by a file's first bytes. The name decides if it is packed, damaged or missing."""
    head = b""
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as stream:
                head = stream.read(16)
    kinds = (kind for magic, kind in _MAGIC.items() if head.startswith(magic))
    return next(kinds, "" if _VIDEO_MAGIC.match(head) else named_kind(file))


def without_suffixes(file: Path) -> Path:
    """A recording's path without a suffix such as .mp4, .mcap.zstd or .bag.active."""
    match = _DATA_FILE.fullmatch(file.name)
    return file.with_name(match["stem"] if match else file.stem)


def data_files(folder: Path) -> list[Path]:
    """The files in a folder that are named as a bag's, in natural order."""
    return natsorted(file for file in folder.iterdir() if named_kind(file) and file.is_file())


def is_bag(path: Path) -> bool:
    """Whether a path is a bag's folder, its metadata or one of its data files."""
    if path.is_dir():
        return bool(_described(path) or data_files(path)) and not (path / "img").is_dir()
    return path.name == METADATA or bool(storage_kind(path))


def is_one_recording(folder: Path) -> bool:
    """True for one recording, and false for a folder that merely has bags in it."""
    is_split = len(_in_split_order(data_files(folder))) > 1
    return bool(is_split or _described(folder) or _recorders_files(folder))


def find_bag(path: Path) -> BagFiles:
    """The whole bag, given its folder, its metadata or one of its data files."""
    path = path.absolute()
    folder = path if path.is_dir() else path.parent
    bag = _described(folder) or BagFiles(folder, _recorders_files(folder))
    if path.is_file() and path.name != METADATA and path not in bag.files:
        return BagFiles(path, [path])
    if bag.files:
        return bag
    files = data_files(folder)
    if len(files) == 1:
        return BagFiles(files[0], files)
    if parts := _in_split_order(files):
        return BagFiles(folder, parts)
    names = ", ".join(file.name for file in files[:10]) or "none"
    raise ValueError(f"{folder} is not one bag; give one of its bag files: {names}")


def _recorders_files(folder: Path) -> list[Path]:
    """`ros2 bag record` names its files after their folder: run_0, or from Lyrical 0_run_TIME."""
    name = folder.resolve().name
    old, new = re.escape(name), re.escape(re.sub(f"{_TIME}$", "", name))
    pattern = rf"({old}(_\d+)?|\d+_{new}{_TIME})"
    recorded = [file for file in data_files(folder) if named_kind(file) != ROS1]
    files = [file for file in recorded if re.fullmatch(pattern, without_suffixes(file).name)]
    return _in_split_order(files) or (files if len(files) == 1 and _part(files[0]) < 0 else [])


def _in_split_order(files: list[Path]) -> list[Path]:
    """Nothing, unless they are numbered from 0 as the parts of a split bag are."""
    parts = sorted(files, key=_part)
    return parts if list(map(_part, parts)) == list(range(len(parts))) else []


def _part(file: Path) -> int:
    stem = without_suffixes(file).name
    match = re.fullmatch(rf"(\d+)_.+{_TIME}", stem) or re.search(r"_(\d+)$", stem)
    return int(match[1]) if match else -1


def _described(folder: Path) -> BagFiles | None:
    """The bag as its metadata has it. A power loss leaves that missing or empty."""
    try:
        about = yaml.safe_load((folder / METADATA).read_bytes())["rosbag2_bagfile_information"]
        files = [folder / Path(name).name for name in about["relative_file_paths"]]
        topics: Counter[Topic] = Counter()
        for each in about["topics_with_message_count"]:
            topic = each["topic_metadata"]
            topics[Topic(topic["name"], topic["type"])] += each["message_count"]
    except (FileNotFoundError, yaml.YAMLError, KeyError, TypeError):
        return None
    return BagFiles(folder, files, topics) if files else None
