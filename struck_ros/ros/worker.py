"""The thread that owns the tracker: it takes the newest frame, then the work that is due."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from struck_ros.errors import cause
from struck_ros.ros.inputs.history import DecodedImage, ImageHistory, ReceivedImage
from struck_ros.ros.inputs.requests import (
    MAX_WAITING,
    AddRequest,
    Detections,
    RequestOutcome,
    RequestQueue,
)
from struck_ros.ros.priority import TrackingPriority
from struck_ros.targets.multi_tracker import MultiTracker
from struck_ros.targets.results import Result

Answer = TypeVar("Answer")


class Listener(Protocol):
    """Takes the worker's results, on the worker's thread."""

    def wants_insights(self) -> bool:
        """Whether the next frame's result is to have what is needed to draw the models."""

    def report_frame(
        self, frame: DecodedImage, result: Result, outcomes: Sequence[RequestOutcome]
    ) -> None: ...

    def report(self, result: Result, outcomes: Sequence[RequestOutcome] = ()) -> None:
        """Called after a change between frames."""

    def fail(self, error: Exception) -> None: ...


@dataclass
class FrameCounts:
    """Running totals of the frames, for the diagnostics."""

    received: int = 0
    processed: int = 0
    dropped: int = 0
    """The frames that were passed over for a newer one."""
    failed: int = 0
    latency: float = 0.0
    """The seconds from receiving each processed frame to publishing all of it, summed."""
    tracking: float = 0.0
    """The part of those seconds that the tracker took."""


class Worker:
    """Runs the tracker on a thread of its own. Any thread may hand it images and requests.

    It always takes the newest image, and starts at most one target between two images.
    """

    def __init__(
        self, targets: MultiTracker, listener: Listener, priority: TrackingPriority
    ) -> None:
        self.counts = FrameCounts()
        self._targets, self._listener, self._priority = targets, listener, priority
        self._changed = threading.Condition()  # guards the next five, and is never held for long
        self._history = ImageHistory()
        self._fresh: ReceivedImage | None = None
        self._queue = RequestQueue()
        self._jobs: list[Callable[[], None]] = []
        self._stopping = False
        self._current: DecodedImage | None = None
        self._resting_until = 0.0  # no target is started before then
        self._thread = threading.Thread(target=self._run, name="tracking", daemon=True)
        self._thread.start()

    def receive(self, message: Any) -> None:
        arrival = ReceivedImage.of(message)
        with self._changed:
            self.counts.received += 1
            self.counts.dropped += self._fresh is not None
            self._fresh = arrival
            self._history.append(arrival)
            has_time_to_spare = self._priority.claim()
            self._changed.notify()
        if has_time_to_spare:  # Otherwise frames would queue in DDS, and all come out late.
            self._priority.give_way()

    def has_frame(self, stamp: float) -> bool:
        with self._changed:
            return any(each.stamp == stamp for each in self._history.frames)

    def add(self, requests: Sequence[AddRequest]) -> None:
        made = time.monotonic() if self._current else 0.0
        with self._changed:
            if excess := self._queue.add([each._replace(made=made) for each in requests]):
                reason = f"{excess} boxes left out: at most {MAX_WAITING} may wait"
                self.submit(lambda: self.report(RequestOutcome("add", "", reason)))
            self._changed.notify()

    def detect(self, detections: Detections) -> None:
        with self._changed:
            self._queue.detections.append(detections)
            self._changed.notify()

    def cancel(self, chosen: Callable[[AddRequest], bool]) -> bool:
        """Drop these waiting requests. True if one of them was a user's."""
        with self._changed:
            self._queue.detections.clear()
            return self._queue.cancel(chosen)

    def submit(self, job: Callable[[], Answer]) -> Future[Answer]:
        """Run a job between frames, where it may use the tracker, ahead of waiting requests."""
        future: Future[Answer] = Future()

        def run() -> None:
            try:
                future.set_result(job())
            except Exception as error:
                future.set_exception(error)

        with self._changed:
            self._jobs.append(run)
            self._changed.notify()
        return future

    def report(self, *outcomes: RequestOutcome) -> None:
        """Tell the listener of a change between frames. Call it only from a submitted job."""
        self._listener.report(self._targets.result(), outcomes)

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._wait_for_work()
                if self._stopping:
                    return
                fresh, self._fresh = self._fresh, None
            if fresh:
                self._guarded(self._track, fresh)
                with self._changed:
                    if not self._fresh:
                        self._priority.release()
            self._guarded(self._serve_and_report)

    def _wait_for_work(self) -> None:
        while not (self._stopping or self._fresh or self._jobs):
            rest, newest = self._resting_until - time.monotonic(), self._current
            if rest > 0:
                self._changed.wait(rest)
            elif newest and self._queue.has_work(newest.arrival):
                return
            else:
                self._changed.wait()

    def _guarded(self, work: Callable[..., None], *arguments: Any) -> None:
        try:
            work(*arguments)
        except Exception as error:  # No one frame or request may stop the node.
            self.counts.failed += 1
            self._listener.fail(error)

    def _track(self, arrival: ReceivedImage) -> None:
        frame, with_insights = DecodedImage.of(arrival), self._listener.wants_insights()
        began = time.monotonic()
        result = self._targets.update(frame.frame, with_insights=with_insights)
        tracking, self._current = time.monotonic() - began, frame
        # A first target is in its first frame's boxes; later ones must not hold up the others.
        outcomes = []
        if not result:
            outcomes, result = self._serve(), self._targets.result(with_insights)
        self._listener.report_frame(frame, result, outcomes)
        self.counts.processed += 1
        self.counts.tracking += tracking
        self.counts.latency += time.monotonic() - arrival.received

    def _serve_and_report(self) -> None:
        if outcomes := self._serve():
            self.report(*outcomes)

    def _serve(self) -> list[RequestOutcome]:
        """Run the jobs, or else start one target."""
        current = self._current if time.monotonic() >= self._resting_until else None
        request = None
        with self._changed:
            jobs, self._jobs = self._jobs, []
            if current and not jobs:  # They go first: they may remove targets or cancel requests.
                self._match_detections(current.arrival)
                request = self._queue.take_request(current.arrival)
            history = list(self._history.frames) if request else []
        for job in jobs:
            job()
        return [self._start(request, history, current)] if request and current else []

    def _match_detections(self, newest: ReceivedImage) -> None:
        if taken := self._queue.take_detections(newest):
            stamp = taken.stamp or newest.stamp
            self._queue.detected = [
                AddRequest(id, box, stamp, class_id, made=newest.received)
                for id, box, class_id in self._targets.match_detections(taken.found, stamp)
            ]

    def _start(
        self, request: AddRequest, history: list[ReceivedImage], current: DecodedImage
    ) -> RequestOutcome:
        began = time.monotonic()
        try:
            first, later = request.frames(history, current)
            id = self._targets.add(first, request.box, request.id, request.class_id, later)
            return RequestOutcome("add", id)
        except Exception as error:  # Whatever the cause, the asker gets an answer.
            return RequestOutcome("add", request.id, cause(error))
        finally:
            if self._fresh:  # It held up a frame, so the frames get as long to themselves.
                self._resting_until = 2 * time.monotonic() - began
