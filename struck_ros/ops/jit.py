"""How the package compiles functions with numba."""

import logging
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough freedom to vectorise sums, while infinities keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
# Without inlining, callers share whichever copy of a callee was loaded first. The copies round
# differently, so the run that compiles would not give the boxes of later runs.
_OPTIONS: dict[str, Any] = {
    "fastmath": _FAST_MATH,
    "error_model": "numpy",
    "forceinline": True,
    "no_cfunc_wrapper": True,
}


def jit(function: Function) -> Function:
    """Compile on first use, without the GIL, and keep the result on disk where that is possible."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    # Raised when neither the install nor the home folder is writable: each process then compiles.
    with suppress(RuntimeError):
        # This is what `cache=True` does. numba has no public way to survive a failing cache.
        compiled._cache = _TolerantCache(function)
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """Let compiled functions call this one, which may not create arrays or return them.

    It compiles sooner than with `jit`, since it counts no references. That rules out `ravel` too,
    so flatten arrays with `reshape(-1)`. Each call is inlined, and so adds to the time to compile.
    """
    return cast(Function, register_jitable(_nrt=False, **_OPTIONS)(function))


@cache
def _announce_compiling() -> None:
    logging.getLogger(__name__).warning(
        "Compiling code for this CPU. This takes some seconds, and is kept for later starts."
    )


@cache
def _sources_checksum() -> int:
    """Of the files whose compiled functions and constants other files' functions use."""
    package = Path(__file__).parents[1]
    files = sorted([*package.glob("ops/*.py"), *package.glob("learners/*.py")])
    return zlib.crc32(b"".join(each.read_bytes() for each in files))


class _TolerantCache(FunctionCache):
    """numba's cache on disk, except that a damaged file or a full disk only costs compiling."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        # numba watches only the function's own file, so an update could leave a stale subroutine.
        return *super()._index_key(sig, codegen), _sources_checksum()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        loaded = None
        try:
            loaded = super().load_overload(sig, target_context)
        except Exception:  # A file that a power cut has damaged can fail to unpickle in any way.
            with suppress(OSError):
                self.flush()
        if loaded is None:
            _announce_compiling()
        return loaded

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # Saving reads the index first, which may still be damaged.
            super().save_overload(sig, data)
