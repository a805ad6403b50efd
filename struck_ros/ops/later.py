"""Results that are asked for now and taken later, so that a device can batch the work between."""

from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")
Later = Callable[[], Result]


def take(later: Later[Result]) -> Result:
    return later()
