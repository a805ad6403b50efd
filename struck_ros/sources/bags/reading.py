"""A bag's topics, and one topic's messages, a data file at a time."""

from __future__ import annotations

import errno
import logging
import shutil
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection, MessageDefinitionFormat

from struck_ros.sources.bags.cut_mcap import CutMcap, is_cut_short
from struck_ros.sources.bags.finding import METADATA, BagFiles, Topic, storage_kind
from struck_ros.sources.bags.message_types import recorded_types, standard_types
from struck_ros.sources.bags.undefined_types import undefined_types_hidden

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # No CDR message begins so.
_REPAIRS = {
    ".mcap": "mcap recover FILE -o repaired.mcap",
    ".db3": "sqlite3 FILE .recover | sqlite3 repaired.db3",
    ".bag": "rosbag reindex FILE",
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
        with _forgiving(file, bool(topics)), _opened(file) as reader:
            for each in reader.connections:
                topics[Topic(each.topic, each.msgtype)] += each.msgcount
    return +topics


def named_topic(topics: Collection[Topic], name: str) -> Topic | None:
    return next((each for each in topics if each.name.strip("/") == name.strip("/")), None)


def read_messages(files: list[Path], topic: Topic) -> Iterator[tuple[int, Any]]:
    """Each message with its log time in nanoseconds; None for one that cannot be parsed."""
    has_any = False
    for file in files:
        with _forgiving(file, has_any or file != files[-1]), _opened(file) as reader:
            wanted = [each for each in reader.connections if (each.topic, each.msgtype) == topic]
            is_ros1 = isinstance(reader, rosbag1.Reader)
            # With no connections, rosbags would give every topic.
            for connection, logged, data in reader.messages(wanted) if wanted else ():
                has_any = True
                yield logged, _parsed(connection, data, is_ros1)
    if not has_any:
        raise ValueError(f"cannot read any message of {topic.name} from {files[0]}")


def _parsed(connection: Connection, data: bytes, is_ros1: bool) -> Any:
    name, (form, definition) = connection.msgtype, connection.msgdef
    is_defined = form == MessageDefinitionFormat.MSG and definition
    types = recorded_types(name, definition) if is_defined else standard_types()
    try:
        if is_ros1:
            return types.deserialize_ros1(data, name)
        return types.deserialize_cdr(
            zstd.decompress(data) if data[:4] == _ZSTD_MAGIC else data, name
        )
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
def _opened(file: Path) -> Iterator[Any]:
    kind = storage_kind(file)
    if not kind:
        raise ValueError(f"cannot read {file}: only MCAP and SQLite storage are supported")
    if not file.exists():
        raise _DamageError(f"{file} is missing")
    journal = file.with_name(f"{file.name}-wal")
    if journal.exists() and journal.stat().st_size:
        text = "%s holds messages that are not read; merge it with: sqlite3 FILE vacuum"
        _log.warning(text, journal)
    with TemporaryDirectory(prefix="struck-") as folder:
        # Under a plain name, since rosbags puts the path into a URI as it is.
        plain = Path(folder, f"data{kind}")
        try:
            if file.suffix.lower() == ".zstd":
                with zstd.open(file) as packed, plain.open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
            else:
                plain.symlink_to(file)
            path: Any = plain
            if kind == ".mcap" and is_cut_short(plain):
                _log.warning("%s was cut short; using the messages that are whole", file)
                path = CutMcap(plain)
            reader = rosbag1.Reader(path) if kind == ".bag" else rosbag2.Reader(path)
            with ExitStack() as opened:
                with undefined_types_hidden():
                    opened.enter_context(reader)
                yield reader
        except (PermissionError, MemoryError):
            raise
        except Exception as error:  # rosbags passes on whatever its parsers raise.
            cause = str(error).replace(str(plain), file.name).rstrip(".") or repr(error)
            if isinstance(error, OSError) and error.errno == errno.ENOSPC:
                raise OSError(f"no room in {folder} to unpack {file}; set TMPDIR") from error
            repair = f"it may be repaired with `{_REPAIRS[kind]}`"
            raise _DamageError(f"cannot read {file} ({cause}); {repair}") from error
