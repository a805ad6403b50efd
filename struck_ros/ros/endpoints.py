"""A node's topics, services and timers, made so that they can all be taken down together."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.publisher import Publisher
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
        overrides = QoSOverridingOptions.with_default_policies()
        subscription = self.node.create_subscription(
            kind, topic, receive, _REQUEST_DEPTH, qos_overriding_options=overrides
        )
        self.on_close(self.node.destroy_subscription, subscription)

    def trigger(self, name: str, act: Callable[[], str]) -> None:
        """A service that answers with what `act` returns, or fails with what it raises."""

        def serve(request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            try:
                response.success, response.message = True, act()
            except Exception as error:  # Whatever the cause, the caller gets an answer.
                response.success, response.message = False, cause(error)
            return response

        self.on_close(self.node.destroy_service, self.node.create_service(Trigger, name, serve))

    def timer(self, seconds: float, tick: Callable[[], None]) -> None:
        """Start a timer on the steady clock, which runs on while simulated time stands still."""
        timer = self.node.create_timer(seconds, tick, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self.on_close(self.node.destroy_timer, timer)

    def warn(self, subject: str, text: str) -> None:
        """Log a warning. It is throttled by subject, so that one problem does not hide another."""
        now = time.monotonic()
        if (
            now - self._warned.get(subject, -math.inf) > _WARNING_INTERVAL
            and self.node.context.ok()
        ):
            self._warned[subject] = now
            self.node.get_logger().warning(text)
