"""The exceptions that mean bad input or a missing part. Their messages are written for users."""

from textwrap import shorten

USER_ERRORS = (ValueError, OSError, ImportError, MemoryError)


def install_advice(extra: str, packages: str) -> str:
    """How to get an optional extra, which consists of these pip packages."""
    in_ros = f"In a ROS workspace, run this package's `scripts/install {extra}`"
    return f"{in_ros}. Elsewhere: pip install {packages}"


def cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) or repr(error)


def brief(error: BaseException) -> str:
    """A library's error on one short line, to quote within a message of ours."""
    return shorten(f"{type(error).__name__}: {error}", 160)
