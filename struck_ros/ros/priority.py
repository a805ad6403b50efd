"""Python runs one thread at a time, so the other threads wait while a frame's boxes are made."""

import threading
import time

_PATIENCE = 0.01  # seconds; a tracker that is never free must not stop the other threads


def after_as_long_again(began: float) -> float:
    """Return the monotonic time that is as far ahead of now as `began` is behind."""
    now = time.monotonic()
    return now + (now - began)


class TrackingPriority:
    """Lets the drawing and depth threads wait while the worker has a frame to track."""

    def __init__(self) -> None:
        self._free = threading.Event()
        self._free.set()
        self._busy_since = 0.0
        self._rested_at = 0.0  # when the tracker will have been idle as long as it was last busy

    def claim(self) -> bool:
        """Say that a frame has come. Returns whether the tracker keeps up with time to spare."""
        if not self._free.is_set():
            return False
        self._free.clear()
        self._busy_since = time.monotonic()
        return self._busy_since >= self._rested_at

    def release(self) -> None:
        """Say that the tracker has no frame left to track."""
        self._rested_at = after_as_long_again(self._busy_since)
        self._free.set()

    def give_way(self) -> None:
        """Wait, briefly, until the tracker is idle."""
        self._free.wait(_PATIENCE)
