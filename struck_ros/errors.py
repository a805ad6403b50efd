"""The exceptions that mean bad input or a missing part. Their messages are written for users."""

from collections.abc import Mapping

USER_ERRORS = (ValueError, OSError, ImportError, MemoryError)


def cause(error: Exception) -> str:
    return str(error) or repr(error)


def check_ranges(settings: object, ranges: Mapping[str, tuple[float, float]]) -> None:
    """`ranges` has the lowest and the highest value of some of the settings' fields."""
    for name, (low, high) in ranges.items():
        if not low <= (value := getattr(settings, name)) <= high:
            raise ValueError(f"{name} must be from {low} to {high}; got {value}")
