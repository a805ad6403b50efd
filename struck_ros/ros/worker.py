"""The thread that owns the tracker: it takes the newest frame, then the work that is due."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Protocol

from struck_ros.errors import cause
from struck_ros.geometry import overlap
from struck_ros.ros.inputs.history import DecodedImage, ImageHistory, ReceivedImage
from struck_ros.ros.inputs.requests import (
    MAX_WAITING,
    AddRequest,
    Detections,
    RequestOutcome,
    RequestQueue,
)
from struck_ros.ros.priority import TrackingPriority, after_as_long_again
from struck_ros.ros.selection import Selection
from struck_ros.targets.multi_tracker import MultiTracker
from struck_ros.targets.results import Result

STOPPED = "the node is no longer active"

_SAME_OBJECT = 0.5  # A picked box that overlaps a target by this much shows that target.


class Listener(Protocol):
    """Takes the worker's results, on the worker's thread."""

    def wants_insights(self) -> bool:
        """Whether the next frame's result is to have what is needed to draw the models."""

    def expected(self, image: DecodedImage) -> Mapping[str, tuple[float, float]]:
        """Where in a new frame to look for targets, by id."""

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

    It always takes the newest image, and starts at most one target between two images. Only its
    own thread may use `targets` and change `selection`.
    """

    def __init__(
        self,
        targets: MultiTracker,
        selection: Selection,
        read: Callable[[ReceivedImage], DecodedImage],
        listener: Listener,
        priority: TrackingPriority,
    ) -> None:
        self.counts = FrameCounts()
        self.targets, self.selection = targets, selection
        self._read, self._listener, self._priority = read, listener, priority
        self._changed = threading.Condition()  # guards the next five, and is never held for long
        self._history = ImageHistory()
        self._fresh: ReceivedImage | None = None
        self._queue = RequestQueue()
        self._jobs: list[Callable[[], None]] = []
        self._stopping = False
        self._current: DecodedImage | None = None
        self._resting_until = 0.0  # no target is started before then
        self._has_held_up_since = 0.0  # when the job that runs now last let a frame through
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
        # The executor waits too, so that it does not compete with the tracker for Python's lock.
        # It must not wait on a tracker that is behind, or frames would queue in DDS and be late.
        if has_time_to_spare:
            self._priority.give_way()

    def image_at(self, stamp: float) -> ReceivedImage | None:
        """Return the image with this stamp, or else the newest."""
        with self._changed:
            images = list(self._history.frames)[::-1]
        return next((each for each in images if each.stamp == stamp), next(iter(images), None))

    def add(self, requests: Sequence[AddRequest]) -> None:
        now = time.monotonic() if self._current else 0.0
        with self._changed:
            if excess := self._queue.add(
                [each._replace(made=each.made or now) for each in requests]
            ):
                reason = f"{excess} boxes left out: at most {MAX_WAITING} may wait"
                self.request("add", "", lambda: [RequestOutcome("add", "", reason)])
            self._changed.notify()

    def detect(self, detections: Detections) -> None:
        with self._changed:
            self._queue.detections.append(detections)
            self._changed.notify()

    def cancel(self, chosen: Callable[[AddRequest], bool], reason: str) -> list[RequestOutcome]:
        """Drop these waiting requests, and return the answers to them."""
        with self._changed:
            cancelled = self._queue.cancel(chosen)
        return [RequestOutcome(each.action, each.id, reason) for each in cancelled]

    def drop_detections(self) -> None:
        """Forget the detector's waiting messages, which would bring back what a user removes."""
        with self._changed:
            self._queue.detections.clear()

    def select_once_started(self, id: str) -> bool:
        """Select a target that waits to start, when it does. False if there is none such."""
        with self._changed:
            return self._queue.select(id)

    def request(
        self, action: str, id: str, job: Callable[[], Sequence[RequestOutcome]]
    ) -> Future[str]:
        """Run a job between frames, ahead of waiting targets, and report the answers that it gives.

        If it raises, that is reported as the refusal of `action`, and the future has the error.
        Otherwise the future has the text of the job's last answer.
        """
        future: Future[str] = Future()

        def run() -> None:
            self._has_held_up_since = time.monotonic()
            try:
                outcomes = job()
            except Exception as error:  # Whatever the cause, the asker gets an answer.
                future.set_exception(error)
                outcomes = [RequestOutcome(action, id, cause(error))]
            else:
                future.set_result(outcomes[-1].detail if outcomes else "")
            self._report(outcomes)

        with self._changed:
            self._jobs.append(run)
            self._changed.notify()
        return future

    def let_frames_through(self) -> None:
        """In a long job, track frames for as long as the job has held them up since the last call.

        Raises RuntimeError if the worker is to stop.
        """
        until = after_as_long_again(self._has_held_up_since) if self._fresh else 0.0
        while (rest := until - time.monotonic()) > 0 and not self._stopping:
            with self._changed:
                self._changed.wait_for(lambda: self._fresh or self._stopping, rest)
            self._track_newest(may_serve=False)
        if self._stopping:
            raise RuntimeError(STOPPED)
        self._has_held_up_since = time.monotonic()

    def stop(self) -> None:
        """Run the jobs that wait, and end the thread."""
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while self._jobs or not self._stopping:
            with self._changed:
                self._wait_for_work()
            self._track_newest(may_serve=True)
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

    def _track_newest(self, may_serve: bool) -> None:
        with self._changed:
            fresh, self._fresh = self._fresh, None
        if fresh:
            self._guarded(self._track, fresh, may_serve)
            with self._changed:
                if not self._fresh:
                    self._priority.release()

    def _track(self, arrival: ReceivedImage, may_serve: bool) -> None:
        image, with_insights = self._read(arrival), self._listener.wants_insights()
        expected, began = self._listener.expected(image), time.monotonic()
        result = self.targets.update(image.frame, with_insights=with_insights, expected=expected)
        tracking, self._current = time.monotonic() - began, image
        self.selection.keep_within(result)
        # A first target is in its first frame's boxes; later ones must not hold up the others.
        outcomes = []
        if may_serve and not result:
            outcomes, result = self._start_next(), self.targets.result(with_insights)
        self._listener.report_frame(image, result, outcomes)
        self.counts.processed += 1
        self.counts.tracking += tracking
        self.counts.latency += time.monotonic() - arrival.received

    def _report(self, outcomes: Sequence[RequestOutcome]) -> None:
        result = self.targets.result()
        self.selection.keep_within(result)
        self._listener.report(result, outcomes)

    def _serve_and_report(self) -> None:
        """Run the jobs, or else start one target."""
        if not self._jobs and (outcomes := self._start_next()):
            self._report(outcomes)
        for _ in range(len(self._jobs)):
            self._jobs.pop(0)()

    def _start_next(self) -> list[RequestOutcome]:
        with self._changed:
            # Jobs go first, since they may remove targets or cancel requests.
            if (
                not (current := self._current)
                or self._jobs
                or time.monotonic() < self._resting_until
            ):
                return []
            self._match_detections(current.arrival)
            request = self._queue.take_request(current.arrival)
            history = list(self._history.frames) if request else []
        return [self._start(request, history, current)] if request else []

    def _match_detections(self, newest: ReceivedImage) -> None:
        if taken := self._queue.take_detections(newest):
            stamp = taken.stamp or newest.stamp
            self._queue.detected = [
                AddRequest(id, box, stamp, class_id, made=newest.received, is_detected=True)
                for id, box, class_id in self.targets.match_detections(taken.found, stamp)
            ]

    def _start(
        self, request: AddRequest, history: list[ReceivedImage], current: DecodedImage
    ) -> RequestOutcome:
        began = time.monotonic()
        try:
            first, later = request.frames(history, current, lambda each: self._read(each).frame)
            add = self.targets.add_detected if request.is_detected else self.targets.add
            id = self._picked_before(request, first.stamp or 0.0) or add(
                first, request.box, request.id, request.class_id, later
            )
            self.selection.offer(id, request.selects)
            return RequestOutcome(request.action, id)
        except Exception as error:  # Whatever the cause, the asker gets an answer.
            return RequestOutcome(request.action, request.id, cause(error))
        finally:
            if self._fresh:  # It held up a frame, so the frames get as long to themselves.
                self._resting_until = after_as_long_again(began)

    def _picked_before(self, request: AddRequest, stamp: float) -> str:
        """Return the target that a picked box shows, as after a double click, or else nothing."""
        boxes = self.targets.boxes_at(stamp) if request.action == "pick" else {}
        same = (id for id, box in boxes.items() if overlap(box, request.box) >= _SAME_OBJECT)
        return next(same, "")
