"""An MCAP file that was cut short, shown to the reader as a whole one that has no index."""

from __future__ import annotations

import io
import struct
from pathlib import Path
from typing import Any

_MAGIC = b"\x89MCAP0\r\n"
_RECORD_HEAD = struct.Struct("<BQ")  # the kind, and the length of the rest
_DATA_KINDS = {0x01, 0x03, 0x04, 0x05, 0x06, 0x07, 0x09, 0x0C}  # those before the summary
_EMPTY_FOOTER = _RECORD_HEAD.pack(0x02, 20) + bytes(20) + _MAGIC


def is_cut_short(file: Path) -> bool:
    with file.open("rb") as stream:
        if stream.read(len(_MAGIC)) != _MAGIC:
            return False
        stream.seek(-len(_MAGIC), io.SEEK_END)
        return stream.read() != _MAGIC


class CutMcap:
    """Stands in for a path, with the few methods that rosbags calls on one."""

    suffix = ".mcap"

    def __init__(self, file: Path) -> None:
        self._file = file

    def exists(self) -> bool:
        return True

    def is_dir(self) -> bool:
        return False

    def open(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(_Mended(self._file))


class _Mended(io.RawIOBase):
    """The file's whole records, and then a footer."""

    def __init__(self, file: Path) -> None:
        self._stream, self._position = file.open("rb"), 0
        size, self._end = file.stat().st_size, len(_MAGIC)
        while self._end + _RECORD_HEAD.size <= size:
            self._stream.seek(self._end)
            kind, length = _RECORD_HEAD.unpack(self._stream.read(_RECORD_HEAD.size))
            if kind not in _DATA_KINDS or not 0 < length <= size - self._stream.tell():
                break
            self._end = self._stream.tell() + length

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._end + len(_EMPTY_FOOTER))[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position < self._end:
            self._stream.seek(self._position)
            data = self._stream.read(min(len(buffer), self._end - self._position))
        else:
            data = _EMPTY_FOOTER[self._position - self._end :][: len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self._stream.close()
        super().close()
