"""Write an MCAP bag that appears whole or not at all."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rosbags.interfaces import Connection
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from struck_ros.files import drafts_in, refuse_existing, whole_file
from struck_ros.sources.bags.composing import serialised
from struck_ros.sources.bags.finding import METADATA, find_bag, named_kind
from struck_ros.sources.bags.message_types import standard_types


class BagWriter:
    """Appends messages to a bag. Log times are in nanoseconds."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._connections: dict[str, Connection] = {}

    def write(self, topic: str, logged: int, message: Any) -> None:
        self.write_serialised(topic, message.__msgtype__, logged, serialised(message))

    def write_serialised(self, topic: str, type: str, logged: int, data: bytes) -> None:
        if topic not in self._connections:
            added = self._writer.add_connection(topic, type, typestore=standard_types())
            self._connections[topic] = added
        self._writer.write(self._connections[topic], logged, data)


@contextmanager
def bag_file(path: Path, overwrite: bool) -> Iterator[BagWriter]:
    """One file if the path ends in .mcap, and otherwise a folder as `ros2 bag record` makes it."""
    if named_kind(path) and path.suffix != ".mcap":
        raise ValueError(f"cannot write {path}: give a name that ends in .mcap, or a folder's")
    if path.suffix == ".mcap":
        with whole_file(path, overwrite) as draft:
            with _writing(draft.with_name("bag")) as writer:
                yield writer
            (draft.with_name("bag") / "bag.mcap").replace(draft)
        return
    refuse_existing(path, overwrite)
    if path.exists() and not _is_just_a_bag(path):
        raise OSError(f"cannot replace {path}: it is not just a bag")
    with drafts_in((path := path.resolve()).parent) as folder:
        with _writing(folder / path.name) as writer:
            yield writer
        if path.exists():
            path.replace(folder / f"{path.name}.old")
        (folder / path.name).replace(path)


def _is_just_a_bag(folder: Path) -> bool:
    """Replacing any other folder would delete files that the user did not name."""
    if not (folder / METADATA).is_file():
        return False
    own = {METADATA, *(file.name for file in find_bag(folder).files)}
    return all(file.name in own for file in folder.iterdir())


@contextmanager
def _writing(folder: Path) -> Iterator[BagWriter]:
    # Version 8 has QoS in the form that releases before Jazzy read.
    writer = Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP)
    writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
    with writer:
        yield BagWriter(writer)
