"""Moving the work from a GPU that fails to the CPU, without the trackers noticing."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from struck_ros.errors import brief
from struck_ros.ops.cpu import Ops
from struck_ros.ops.threads import Later

Built = TypeVar("Built")
Result = TypeVar("Result")


def cpu_because(reason: str) -> Ops:
    logging.getLogger(__name__).warning("Not using the GPU: %s", reason)
    return Ops(placement=f"all on the CPU, because {reason}")


def _forwarded(name: str) -> Any:
    def operation(self: Ops, *arguments: Any) -> Later[Any]:
        return self.attempt_later(lambda ops: getattr(ops, name)(*arguments))

    return operation


class Fallback(Ops):
    """Uses a GPU until anything fails on it, and the CPU from then on.

    The operation that failed is done again from its arguments, so its frame is not lost.
    """

    def __init__(self, gpu: Ops) -> None:
        self._lock = threading.Lock()
        self._use(gpu)

    describe = _forwarded("describe")
    correlate = _forwarded("correlate")
    votes = _forwarded("votes")
    warp_votes = _forwarded("warp_votes")
    box_scores = _forwarded("box_scores")

    def attempt(self, work: Callable[[Ops], Result]) -> Result:
        return self._unless_it_fails(ops := self._ops, lambda: work(ops), work)

    def attempt_later(self, ask: Callable[[Ops], Later[Result]]) -> Later[Result]:
        ops, later = self.attempt(lambda ops: (ops, ask(ops)))
        return lambda: self._unless_it_fails(ops, later, lambda cpu: ask(cpu)())

    def _unless_it_fails(
        self, ops: Ops, work: Callable[[], Result], again: Callable[[Ops], Result]
    ) -> Result:
        if not ops.has_gpu:
            return work()
        try:
            if ops is self._ops:  # Otherwise the GPU has failed since it was asked.
                return work()
        except Exception as error:  # torch, Triton and the driver share no narrower type.
            with self._lock:
                if ops is self._ops:
                    self._use(cpu_because(f"the GPU failed ({brief(error.__cause__ or error)})"))
        return again(self._ops)

    def _use(self, ops: Ops) -> None:
        self._ops, self.has_gpu = ops, ops.has_gpu
        self.device, self.placement = ops.device, ops.placement


class OnDevice(Generic[Built]):
    """Something that lives on the device, such as a network. It is built again if the work moves.

    `build` must not refer to whatever holds this object: that cycle would keep CUDA graphs alive.
    """

    def __init__(self, ops: Ops, build: Callable[[Ops], Built]) -> None:
        self._ops, self._build = ops, build
        self._built_for: Ops | None = None
        self.built: Built
        self.use(lambda _: None)

    def use(self, work: Callable[[Built], Result]) -> Result:
        return self._ops.attempt(lambda ops: self._use_on(ops, work))

    def use_later(self, ask: Callable[[Built], Later[Result]]) -> Later[Result]:
        return self._ops.attempt_later(lambda ops: self._use_on(ops, ask))

    def _use_on(self, ops: Ops, work: Callable[[Built], Result]) -> Result:
        with ops.in_use():
            if ops is not self._built_for:
                self.built, self._built_for = self._build(ops), ops
            return work(self.built)
