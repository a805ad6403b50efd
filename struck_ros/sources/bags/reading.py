"""A bag's topics and messages, read a data file at a time and past damage where possible."""

from __future__ import annotations

import errno
import logging
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile, gettempdir
from typing import Any

import zstandard

from struck_ros.sources.bags.finding import (
    MCAP,
    METADATA,
    ROS1,
    SQLITE,
    BagFiles,
    Topic,
    storage_kind,
)
from struck_ros.sources.bags.message_types import recorded_types, standard_types
from struck_ros.sources.bags.storage import Record, Storage, open_storage
from struck_ros.sources.readers.pixels import ZSTD_MAGIC

_REPAIRS = {
    MCAP: "mcap recover FILE -o repaired.mcap",
    SQLITE: "sqlite3 FILE .recover | sqlite3 repaired.db3",
    ROS1: "rosbag reindex FILE",
}
_log = logging.getLogger(__name__)


def list_topics(bag: BagFiles) -> Counter[Topic]:
    """The topics that have messages, and how many."""
    if bag.topics is not None:
        return +bag.topics
    if bag.path.is_dir():
        text = "%s has no readable %s; taking its %d data file(s) as one recording"
        _log.warning(text, bag.path, METADATA, len(bag.files))
    topics: Counter[Topic] = Counter()
    for file in bag.files:
        with _forgiving(file, bool(topics)), _opened(file) as storage:
            topics += storage.counts()
    return topics


def named_topic(topics: Collection[Topic], name: str) -> Topic | None:
    """The topic with this name. A leading slash makes no difference."""
    return next((each for each in topics if each.name.strip("/") == name.strip("/")), None)


def read_messages(files: list[Path], topic: Topic) -> Iterator[tuple[int, Any]]:
    """Each message with its log time in nanoseconds. One that cannot be parsed is None."""
    return ((logged, message) for _, logged, message in read_topics(files, [topic]))


def read_topics(files: list[Path], topics: Collection[Topic]) -> Iterator[tuple[Topic, int, Any]]:
    """The same for several topics at once, in the order of their log times."""
    has_any = False
    for file in files:
        with _forgiving(file, has_any or file != files[-1]), _opened(file) as storage:
            for record in storage.records(topics):
                has_any = True
                yield record.channel.topic, record.logged, _parsed(record)
    if not has_any:
        names = ", ".join(topic.name for topic in topics)
        raise ValueError(f"cannot read any message of {names} from {files[0]}")


def _parsed(record: Record) -> Any:
    (topic, encoding, definition), _, data = record
    types = recorded_types(topic.type, definition) if definition else standard_types()
    try:
        if encoding == "ros1":
            return types.deserialize_ros1(data, topic.type)
        if data.startswith(ZSTD_MAGIC):  # No CDR message begins so.
            data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
        return types.deserialize_cdr(data, topic.type)
    except Exception:  # Damaged bytes fail in many ways.
        return None


class _DamageError(ValueError):
    pass


@contextmanager
def _forgiving(file: Path, has_others: bool) -> Iterator[None]:
    """Damage in one file of a split bag leaves the other files to be used."""
    try:
        yield
    except _DamageError as error:
        if not has_others:
            raise
        _log.warning("%s; going on without the rest of %s", error, file.name)


@contextmanager
def _opened(file: Path) -> Iterator[Storage]:
    kind = storage_kind(file)
    if not kind:
        raise ValueError(f"cannot read {file}: only MCAP and SQLite storage are supported")
    if not file.exists():
        raise _DamageError(f"{file} is missing")
    journal = file.with_name(f"{file.name}-wal")
    if journal.exists() and journal.stat().st_size:
        text = "%s holds messages that are not read; merge it with: sqlite3 FILE vacuum"
        _log.warning(text, journal)
    try:
        with ExitStack() as opened:
            with _unpacked(file) as plain:
                storage = opened.enter_context(open_storage(plain, kind, file))
            yield storage
    except (PermissionError, MemoryError):
        raise
    except Exception as error:  # The libraries pass on whatever their parsers raise.
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise OSError(f"no room in {gettempdir()} to unpack {file}; set TMPDIR") from error
        cause = str(error).rstrip(".") or repr(error)
        repair = f"it may be repaired with `{_REPAIRS[kind]}`"
        raise _DamageError(f"cannot read {file} ({cause}); {repair}") from error


@contextmanager
def _unpacked(file: Path) -> Iterator[Path]:
    """The file itself, or a copy if the whole file is compressed.

    The copy loses its name at the end of the block. It stays readable for whoever has opened it,
    and its room is given back even if the process is killed.
    """
    with file.open("rb") as packed:
        if packed.read(len(ZSTD_MAGIC)) != ZSTD_MAGIC:
            yield file
            return
        packed.seek(0)
        with NamedTemporaryFile(prefix="struck-") as plain:
            zstandard.ZstdDecompressor().copy_stream(packed, plain)
            plain.flush()
            yield Path(plain.name)
