"""Which target the robot is to follow."""

from __future__ import annotations

from collections.abc import Container
from enum import Enum, auto


class Selects(Enum):
    """Whether a target that has just started becomes the selected one."""

    NEVER = auto()
    """A detector's targets."""
    IF_NONE = auto()
    """A box from `box` or `~/add_targets`."""
    ALWAYS = auto()
    """A click."""


class Selection:
    """The selected target's id, or empty. Only a user's request gives it to another target.

    The worker's thread changes it, and any thread may read it.
    """

    def __init__(self) -> None:
        self.id = ""

    def offer(self, id: str, selects: Selects) -> None:
        if selects is Selects.ALWAYS or (selects is Selects.IF_NONE and not self.id):
            self.id = id

    def keep_within(self, ids: Container[str]) -> None:
        """End the selection once its target is gone, so that no later one inherits it by name."""
        if self.id not in ids:
            self.id = ""
