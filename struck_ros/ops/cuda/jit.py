"""The one way that the package compiles a function with Triton."""

from collections.abc import Callable
from typing import Any

import triton


def kernel(function: Callable[..., None]) -> Any:
    """Compiled once for all sizes: Triton would otherwise stall a frame to suit a new one."""
    sizes = [name for name, kind in function.__annotations__.items() if kind is int]
    return triton.jit(function, do_not_specialize=sizes)
