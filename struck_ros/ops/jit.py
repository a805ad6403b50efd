"""The one way that the package compiles a function with numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough freedom to vectorise sums, while infinities keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def jit(function: Function) -> Function:
    """Compile on first use, without the GIL, and keep the result on disk where that is possible."""
    # Without inlining, callers share whichever copy of a callee was loaded first. The copies round
    # differently, so the run that compiles would not give the boxes of later runs.
    options: dict[str, Any] = {"fastmath": _FAST_MATH, "error_model": "numpy", "forceinline": True}
    compiled = numba.njit(nogil=True, **options)(function)
    # Raised when neither the install nor the home folder is writable: each process then compiles.
    with suppress(RuntimeError):
        compiled.enable_caching()
        compiled._cache.save_overload = _if_there_is_room(compiled._cache.save_overload)
    return cast(Function, compiled)


def _if_there_is_room(save: Callable[..., None]) -> Callable[..., None]:
    """A full disk must not stop the tracking."""

    def tolerant(*arguments: Any) -> None:
        with suppress(OSError):
            save(*arguments)

    return tolerant
