"""Python runs one thread at a time, so the other threads wait while a frame's boxes are made."""

import threading
import time

_PATIENCE = 0.01  # seconds; a tracker that is never free must not stop the other threads


class TrackingPriority:
    """Lets the drawing and depth threads wait while the worker has a frame to track."""

    def __init__(self) -> None:
        self._free = threading.Event()
        self._free.set()
        self._claimed = self._rested = 0.0

    def claim(self) -> bool:
        """Say that a frame has come. True if the tracker was idle as long as it was last busy."""
        if not self._free.is_set():
            return False
        self._free.clear()
        self._claimed = time.monotonic()
        return self._claimed >= self._rested

    def release(self) -> None:
        """Say that the tracker has no frame left to track."""
        self._rested = 2 * time.monotonic() - self._claimed
        self._free.set()

    def give_way(self) -> None:
        """Wait, briefly, until the tracker is idle."""
        self._free.wait(_PATIENCE)
