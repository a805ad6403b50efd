"""Python runs one thread at a time, so the others stand back while a frame's boxes are made."""

import threading

_PATIENCE = 0.01  # seconds; a tracker that is never free must not stop the other threads


class Turns:
    def __init__(self) -> None:
        self._free = threading.Event()
        self._free.set()

    def claim(self) -> bool:
        """A frame has come. False if the last one is not yet done."""
        was_free = self._free.is_set()
        self._free.clear()
        return was_free

    def release(self) -> None:
        self._free.set()

    def give_way(self) -> None:
        self._free.wait(_PATIENCE)
