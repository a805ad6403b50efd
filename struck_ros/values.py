"""Reading and checking the values that users give to settings."""

from array import array
from collections.abc import Mapping, Sequence
from typing import Any

_KINDS = {int: "a whole number", float: "a number", bool: "true or false"}
_TRUTHS = {"true": True, "false": False}


def as_kind(name: str, value: Any, kind: type) -> Any:
    """15 serves for 15.0, text for any type, and a list for text with commas."""
    text = ",".join(map(str, value)) if isinstance(value, list | array) else str(value)
    try:
        return _TRUTHS[text.lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        raise ValueError(f"{name} must be {_KINDS[kind]}; got {value!r}") from None


def check_ranges(settings: object, ranges: Mapping[str, tuple[float, float]]) -> None:
    """`ranges` has the lowest and the highest value of some of the settings' fields."""
    for name, (low, high) in ranges.items():
        if not low <= (value := getattr(settings, name)) <= high:
            raise ValueError(f"{name} must be from {low} to {high}; got {value}")


def check_choices(settings: object, choices: Mapping[str, Sequence[str]]) -> None:
    """`choices` has the values that some of the settings' fields may take."""
    for name, allowed in choices.items():
        if (value := getattr(settings, name)) not in allowed:
            raise ValueError(f"{name} is {' or '.join(allowed)}; got {value!r}")
