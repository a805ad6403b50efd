"""Open a ROS 2 data file in which some types have no definition.

`ros2 bag record` gives such a type, an action's feedback for one, the encoding "unknown" or "".
rosbags then refuses the whole file, so those definitions are kept from it.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import apsw
from rosbags.rosbag2 import storage_mcap

_ENCODINGS = ("ros2msg", "ros2idl")
_read_definition: Any = getattr(storage_mcap, "get_msgdef", None)


def _known_definition(schema: Any) -> Any:
    return _read_definition(schema if schema and schema.encoding in _ENCODINGS else None)


def _shadow_definitions(database: apsw.Connection) -> None:
    database.execute(
        "CREATE TEMP VIEW IF NOT EXISTS message_definitions AS "
        f"SELECT * FROM main.message_definitions WHERE encoding IN {_ENCODINGS}"
    )


@contextmanager
def undefined_types_hidden() -> Iterator[None]:
    """To be held while a reader opens."""
    storage_mcap.get_msgdef = _known_definition  # Left in place, for other threads' sake.
    apsw.connection_hooks.append(_shadow_definitions)
    try:
        yield
    finally:
        apsw.connection_hooks.remove(_shadow_definitions)
