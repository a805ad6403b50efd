"""The thread that owns the tracker: it takes the newest frame, then the requests that are due."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np

from struck_ros.ros.history import Arrival, History
from struck_ros.ros.requests import MAX_WAITING, AddRequest
from struck_ros.sources.messages import decode, seconds
from struck_ros.targets.multi_tracker import MultiTracker

_REQUEST_BUDGET = 0.01  # seconds a frame, after which no further target is started


class Outcome(NamedTuple):
    action: str
    id: str
    refusal: str = ""


class Processed(NamedTuple):
    arrival: Arrival
    image: np.ndarray


class Listener(Protocol):
    def report(self, frame: Processed | None, outcomes: list[Outcome]) -> None:
        """Called after each frame or change, while the tracker is safe to read."""

    def fail(self, error: Exception) -> None: ...


@dataclass
class Counts:
    received: int = 0
    processed: int = 0
    dropped: int = 0  # passed over for a newer frame
    failed: int = 0
    latency: float = 0.0  # seconds from receipt to boxes, summed over processed frames


class Worker:
    def __init__(self, targets: MultiTracker, listener: Listener) -> None:
        self.counts = Counts()
        self._targets, self._listener = targets, listener
        self._changed = threading.Condition()  # guards the next five, and is never held for long
        self._history = History()
        self._fresh: Arrival | None = None
        self._waiting: list[AddRequest] = []
        self._stopping = False
        self._changes: list[Callable[[], list[Outcome]]] = []
        self._current: Processed | None = None
        self._thread = threading.Thread(target=self._run, name="tracking", daemon=True)
        self._thread.start()

    def receive(self, message: Any) -> None:
        arrival = Arrival(message, seconds(message.header.stamp), time.monotonic())
        with self._changed:
            self.counts.received += 1
            self.counts.dropped += self._fresh is not None
            self._fresh = arrival
            self._history.append(arrival)
            self._changed.notify()

    def add(self, requests: Iterable[AddRequest]) -> None:
        requests = [each._replace(before_any_image=not self.counts.received) for each in requests]
        with self._changed:
            room = MAX_WAITING - len(self._waiting)
            self._waiting += requests[:room]
            if excess := len(requests[room:]):
                reason = f"{excess} boxes left out: at most {MAX_WAITING} may wait"
                self._changes.append(lambda: [Outcome("add", "", reason)])
            self._changed.notify()

    def remove(self, id: str) -> None:
        def change() -> list[Outcome]:
            try:
                self._targets.remove(id)
            except ValueError as error:
                return [Outcome("remove", id, "" if cancelled else str(error))]
            return [Outcome("remove", id)]

        with self._changed:
            cancelled = self._cancel(lambda request: request.id == id)
            self._submit(change)

    def reset(self) -> None:
        def change() -> list[Outcome]:
            self._targets.clear()
            return [Outcome("reset", "")]

        with self._changed:
            self._cancel(lambda request: True)
            self._submit(change)

    def lose_all(self) -> None:
        def change() -> list[Outcome]:
            self._targets.lose_all()
            return []

        self._submit(change)

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join()

    def _cancel(self, chosen: Callable[[AddRequest], bool]) -> bool:
        before = len(self._waiting)
        self._waiting = [request for request in self._waiting if not chosen(request)]
        return len(self._waiting) < before

    def _submit(self, change: Callable[[], list[Outcome]]) -> None:
        with self._changed:
            self._changes.append(change)
            self._changed.notify()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(self._has_work)
                if self._stopping:
                    return
                fresh, self._fresh = self._fresh, None
            try:
                self._work(fresh)
            except Exception as error:  # No one frame or request may stop the node.
                self.counts.failed += 1
                self._listener.fail(error)

    def _has_work(self) -> bool:
        return bool(self._stopping or self._fresh or self._changes or self._due())

    def _due(self) -> AddRequest | None:
        current = self._current
        return current and next(
            (each for each in self._waiting if each.is_due(current.arrival)), None
        )

    def _work(self, fresh: Arrival | None) -> None:
        if fresh:
            image = decode(fresh.message)
            self._targets.update(image, fresh.stamp or None)
            self._current = Processed(fresh, image)
        outcomes = self._serve_requests()
        self._listener.report(self._current if fresh else None, outcomes)
        if fresh:
            self.counts.processed += 1
            self.counts.latency += time.monotonic() - fresh.received

    def _serve_requests(self) -> list[Outcome]:
        outcomes, deadline = [], time.monotonic() + _REQUEST_BUDGET
        while time.monotonic() < deadline:
            with self._changed:
                changes, self._changes = self._changes, []
                if request := self._due():
                    self._waiting.remove(request)
                    history = list(self._history.frames)
            for change in changes:
                outcomes += change()
            if not request:
                break
            outcomes.append(self._start(request, history))
        return outcomes

    def _start(self, request: AddRequest, history: list[Arrival]) -> Outcome:
        try:
            frames = self._readable_frames(request, history)
            if len({frame.image.shape[:2] for frame in frames}) > 1:
                raise ValueError("the image size has changed since the frame with that stamp")
            id = self._targets.add(frames[0].image, request.box, request.id)
            for last, frame in pairwise(frames):
                self._targets.catch_up(id, frame.image, frame.arrival.stamp - last.arrival.stamp)
        except Exception as error:  # Whatever the cause, the asker gets an answer.
            return Outcome("add", request.id, str(error) or repr(error))
        return Outcome("add", id)

    def _readable_frames(self, request: AddRequest, history: list[Arrival]) -> list[Processed]:
        """The request's frames up to the one that the other targets are on, less broken ones."""
        assert self._current
        newest = self._current.arrival
        past = [each for each in history if each.received < newest.received]
        while True:
            frames = []
            for arrival in request.frames([*past, newest])[:-1]:
                try:
                    frames.append(Processed(arrival, decode(arrival.message)))
                except ValueError:
                    past = [each for each in past if each is not arrival]
                    break
            else:
                return [*frames, self._current]
