"""The one way that the package compiles a function with numba."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

from numba import types
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "nopython": True,
    "nogil": True,
    # Enough freedom to vectorise sums, while infinities keep their meaning.
    "fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def jit(function: Function) -> Function:
    """Compile on first use, without the GIL, and keep the result on disk where that is possible."""
    return cast(Function, _Entry(function, is_inlined=False))


def jit_inlined(function: Function) -> Function:
    """Do as `jit` does, for an inner loop, which is optimised by itself and then inlined."""
    return cast(Function, _Entry(function, is_inlined=True))


class _Entry(CPUDispatcher):
    """A function as Python calls it. Compiled code that calls it gets a `_Callee` in its place.

    numba would optimise and assemble a function again at each level of the calls above it, which
    doubles a first start. Here that is done once, for the function that Python calls.
    """

    def __init__(self, function: Callable[..., Any], is_inlined: bool) -> None:
        super().__init__(function, {}, _OPTIONS, pipeline_class=_EntryCompiler)
        options = {**_OPTIONS, "no_cpython_wrapper": True, "forceinline": is_inlined}
        self._callee = _Callee(function, {}, options, pipeline_class=_CalleeCompiler)
        # Raised when neither the install nor the home folder is writable: each process compiles.
        with suppress(RuntimeError):
            # This is what `cache=True` does. numba has no public way to survive a failing cache.
            self._cache = _TolerantCache(function)

    @property
    def _numba_type_(self) -> Any:
        return self._callee._numba_type_


class _Callee(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Each constant argument would otherwise get a compiled form of its own."""
        return super().get_call_template([*map(types.unliteral, args)], kws)


class _EntryLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """Keep the callees private. Shared copies could round differently from run to run."""
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr" and "struck_ros" in function.name:
                function.linkage = "internal"
        super()._optimize_final_module()


class _CalleeLibrary(JITCodeLibrary):
    is_optimised = False

    def _optimize_final_module(self) -> None:
        """Keep the code for callers to link, and make no machine code of it."""
        if self.is_optimised:
            super()._optimize_final_module()
        defined = [each for each in self._final_module.functions if not each.is_declaration]
        for function in defined:
            if function.linkage.name == "external":
                function.linkage = "linkonce_odr"
        self._shared_module = self._final_module.clone()
        for function in defined:
            function.linkage = "available_externally"


class _CalleeCompiler(Compiler):
    def compile_extra(self, func: Any) -> Any:
        self.state.library = _CalleeLibrary(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.is_optimised = self.state.flags.forceinline
        return super().compile_extra(func)


class _EntryCompiler(Compiler):
    def compile_extra(self, func: Any) -> Any:
        _announce()
        self.state.library = _EntryLibrary(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)


@cache
def _announce() -> None:
    logging.getLogger(__name__).warning(
        "Compiling the tracker for this CPU. This takes a while, and is kept for later starts."
    )


class _TolerantCache(FunctionCache):
    """numba's cache on disk, except that a damaged file or a full disk only costs compiling."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # A file that a power cut has damaged can fail to unpickle in any way.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # Saving reads the index first, which may still be damaged.
            super().save_overload(sig, data)
