"""Where a frame's time goes."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

PHASES = "search", "describe", "score", "decide", "learn"


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: defaultdict[str, float] = defaultdict(float)  # in all, by phase

    @contextmanager
    def __call__(self, phase: str) -> Iterator[None]:
        began = perf_counter()
        yield
        self.seconds[phase] += perf_counter() - began
