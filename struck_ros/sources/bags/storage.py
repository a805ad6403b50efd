"""One data file of a bag, in MCAP, SQLite or ROS 1's format: its channels and their raw bytes."""

from __future__ import annotations

import io
import logging
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol

from mcap.reader import NonSeekingReader, SeekingReader
from rosbags import rosbag1

from struck_ros.sources.bags.finding import MCAP, ROS1, Topic

_MCAP_END = b"\x89MCAP0\r\n"
_log = logging.getLogger(__name__)


class Channel(NamedTuple):
    """A topic as one data file records it."""

    topic: Topic
    encoding: str  # How its messages are serialised: "cdr" in ROS 2 and "ros1" in ROS 1.
    definition: str  # The text of its type's .msg files, or nothing if the file lacks that.


class Record(NamedTuple):
    """One message that is still serialised."""

    channel: Channel
    logged: int  # Nanoseconds.
    data: bytes


class Storage(Protocol):
    """An open data file."""

    def counts(self) -> Counter[Topic]:
        """How many messages each topic has."""

    def records(self, topics: Collection[Topic]) -> Iterator[Record]:
        """The messages of these topics in the order of their log times."""


@contextmanager
def open_storage(file: Path, kind: str, name: Path) -> Iterator[Storage]:
    """Open a data file that is not packed. Warnings call it `name`."""
    if kind == MCAP:
        with file.open("rb") as stream:
            yield _Mcap(stream, name)
    elif kind == ROS1:
        with rosbag1.Reader(file) as reader:
            yield _Ros1(reader)
    else:
        # Immutable, so that no journal is written beside the user's file.
        address = f"{file.resolve().as_uri()}?immutable=1"
        with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as database:
            yield _Sqlite(database)


class _Mcap:
    """Any profile is read, since each channel states its own encoding."""

    def __init__(self, stream: IO[bytes], name: Path) -> None:
        self._stream = stream
        reader = SeekingReader(stream)  # It refuses a file that does not begin as MCAP does.
        stream.seek(-len(_MCAP_END), io.SEEK_END)
        self._is_cut_short = stream.read() != _MCAP_END
        if self._is_cut_short:
            _log.warning("%s was cut short; using the messages that are whole", name)
        self._summary = None if self._is_cut_short else reader.get_summary()
        self._indexed = reader if self._summary and self._summary.chunk_indexes else None

    def counts(self) -> Counter[Topic]:
        summary, counts = self._summary, Counter[Topic]()
        if summary and summary.channels and summary.statistics:
            for id, count in summary.statistics.channel_message_counts.items():
                channel = summary.channels[id]
                counts[_mcap_topic(summary.schemas.get(channel.schema_id), channel)] += count
        return counts or Counter(_mcap_topic(*each[:2]) for each in self._messages(None))

    def records(self, topics: Collection[Topic]) -> Iterator[Record]:
        channels: dict[int, Channel] = {}
        for schema, channel, message in self._messages([topic.name for topic in topics]):
            if channel.id not in channels:
                is_defined = schema and schema.encoding in ("ros1msg", "ros2msg")
                definition = schema.data.decode(errors="replace") if is_defined else ""
                topic = _mcap_topic(schema, channel)
                channels[channel.id] = Channel(topic, channel.message_encoding, definition)
            if channels[channel.id].topic in topics:
                yield Record(channels[channel.id], message.log_time, message.data)

    def _messages(self, names: list[str] | None) -> Iterator[tuple[Any, Any, Any]]:
        if self._indexed:
            yield from self._indexed.iter_messages(names)
            return
        self._stream.seek(0)
        # The last record of a file that was cut short fails in any of many ways.
        with suppress(Exception) if self._is_cut_short else nullcontext():
            # In the file's order, because sorting without an index would load every message.
            yield from NonSeekingReader(self._stream).iter_messages(names, log_time_order=False)


def _mcap_topic(schema: Any, channel: Any) -> Topic:
    name = schema.name if schema else "no type"
    if channel.message_encoding not in ("cdr", "ros1"):
        return Topic(channel.topic, f"{name} as {channel.message_encoding or 'plain bytes'}")
    return Topic(channel.topic, name.replace("/", "/msg/") if name.count("/") == 1 else name)


class _Sqlite:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, definitions = database, {}
        if database.execute("PRAGMA table_info(message_definitions)").fetchall():  # From Iron on.
            columns = "topic_type, encoded_message_definition"
            query = f"SELECT {columns} FROM message_definitions WHERE encoding = 'ros2msg'"
            definitions = dict(database.execute(query))
        rows = database.execute("SELECT id, name, type, serialization_format FROM topics")
        self._channels = {
            id: Channel(Topic(name, type), encoding, definitions.get(type, ""))
            for id, name, type, encoding in rows
        }

    def counts(self) -> Counter[Topic]:
        counts = Counter[Topic]()
        query = "SELECT topic_id, count(*) FROM messages GROUP BY topic_id"
        for id, count in self._database.execute(query):
            counts[self._channels[id].topic] += count
        return counts

    def records(self, topics: Collection[Topic]) -> Iterator[Record]:
        ids = [id for id, channel in self._channels.items() if channel.topic in topics]
        wanted = f"topic_id IN ({','.join('?' * len(ids))})"
        # Only the ids are sorted, so that a file without an index needs no room for its images.
        rows = f"SELECT id, topic_id, timestamp FROM messages WHERE {wanted} ORDER BY timestamp, id"
        for row, id, logged in self._database.execute(rows, ids):
            [(data,)] = self._database.execute("SELECT data FROM messages WHERE id = ?", [row])
            yield Record(self._channels[id], logged, data)


class _Ros1:
    def __init__(self, reader: rosbag1.Reader) -> None:
        self._reader = reader
        self._channels = {
            each.id: Channel(Topic(each.topic, each.msgtype), "ros1", each.msgdef.data)
            for each in reader.connections
        }

    def counts(self) -> Counter[Topic]:
        counts = Counter[Topic]()
        for each in self._reader.connections:
            counts[self._channels[each.id].topic] += each.msgcount
        return counts

    def records(self, topics: Collection[Topic]) -> Iterator[Record]:
        wanted = [c for c in self._reader.connections if self._channels[c.id].topic in topics]
        # With no connections, rosbags would give every topic.
        for connection, logged, data in self._reader.messages(wanted) if wanted else ():
            yield Record(self._channels[connection.id], logged, data)
