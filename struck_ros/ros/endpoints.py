"""A node's topics, services and timers, made so that they can all be taken down together."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from typing import Any

from rclpy import task
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile
from rclpy.qos_overriding_options import QoSOverridingOptions
from std_srvs.srv import Trigger

from struck_ros.errors import cause
from struck_ros.ros.events import PublisherEventCallbacks

_REQUEST_DEPTH = 100
_WARNING_INTERVAL = 10.0  # seconds


class Endpoints:
    """Creates a node's endpoints, and destroys them all when `closing` is closed."""

    def __init__(self, node: Node, closing: ExitStack) -> None:
        self.node, self.on_close = node, closing.callback
        self._warned: dict[str, float] = {}
        self._ticks: dict[float, list[Callable[[], None]]] = {}

    def publisher(self, kind: type, topic: str, depth: int = 10) -> Publisher:
        overrides = QoSOverridingOptions.with_default_policies()
        # rclpy's own handlers cost time on every frame, and a subscriber warns of a mismatch too.
        no_handlers = PublisherEventCallbacks(use_default_callbacks=False)
        publisher: Publisher = self.node.create_publisher(
            kind, topic, depth, qos_overriding_options=overrides, event_callbacks=no_handlers
        )
        self.on_close(self.node.destroy_publisher, publisher)
        return publisher

    def requests(self, kind: type, topic: str, receive: Callable[[Any], None]) -> None:
        """A reliable subscription with room for a burst."""
        self.subscription(kind, topic, receive, _REQUEST_DEPTH)

    def subscription(
        self, kind: type, topic: str, receive: Callable[[Any], None], qos: QoSProfile | int
    ) -> None:
        overrides = QoSOverridingOptions.with_default_policies()
        subscription = self.node.create_subscription(
            kind, topic, receive, qos, qos_overriding_options=overrides
        )
        self.on_close(self.node.destroy_subscription, subscription)

    def trigger(self, name: str, start: Callable[[], Future[str]]) -> None:
        """A service that answers with a future's text, or fails with its error.

        The executor goes on with images and other callbacks until the future is done.
        """
        self.on_close(_Trigger(self.node, name, start).close)

    def timer(self, seconds: float, tick: Callable[[], None]) -> None:
        """Start a timer on the steady clock, which runs on while simulated time stands still."""
        if seconds not in self._ticks:  # Each timer costs the executor time on every message.
            ticks = self._ticks[seconds] = []

            def tick_all() -> None:
                for each in ticks:
                    each()

            clock = Clock(clock_type=ClockType.STEADY_TIME)
            self.on_close(
                self.node.destroy_timer, self.node.create_timer(seconds, tick_all, clock=clock)
            )
        self._ticks[seconds].append(tick)

    def warn(self, subject: str, text: str) -> None:
        """Log a warning. It is throttled by subject, so that one problem does not hide another."""
        now = time.monotonic()
        if (
            now - self._warned.get(subject, -math.inf) > _WARNING_INTERVAL
            and self.node.context.ok()
        ):
            self._warned[subject] = now
            self.node.get_logger().warning(text)


class _Trigger:
    """A `Trigger` service that outlives its closing until its last caller has had an answer."""

    def __init__(self, node: Node, name: str, start: Callable[[], Future[str]]) -> None:
        self._node, self._start = node, start
        self._callers, self._is_closed = 0, False
        # A callback that waits keeps its group, and the default group is every other callback's.
        group = ReentrantCallbackGroup()
        self._service = node.create_service(Trigger, name, self._serve, callback_group=group)

    def close(self) -> None:
        self._is_closed = True
        if not self._callers:
            self._node.destroy_service(self._service)

    async def _serve(self, request: Trigger.Request, response: Trigger.Response) -> Any:
        executor = self._node.executor
        assert executor
        job = self._start()
        done: Any = task.Future(executor=executor)

        def wake(_: Future[str]) -> None:
            done.set_result(None)
            executor.wake()

        self._callers += 1
        job.add_done_callback(wake)
        await done
        self._callers -= 1
        if self._is_closed:
            executor.create_task(self.close)  # It runs after the response has been sent.
        try:
            response.success, response.message = True, job.result()
        except Exception as error:  # Whatever the cause, the caller gets an answer.
            response.success, response.message = False, cause(error)
        return response
