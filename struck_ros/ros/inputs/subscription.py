"""A subscription to a sensor or a detector, whose reliability follows its publishers'."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.qos import (
    DurabilityPolicy,
    QoSCompatibility,
    QoSPolicyKind,
    QoSProfile,
    ReliabilityPolicy,
    qos_check_compatible,
)
from rclpy.qos_overriding_options import QoSOverridingOptions

from struck_ros.ros.endpoints import Endpoints
from struck_ros.ros.events import SubscriptionEventCallbacks

TOLERATED_DROPS = 0.1  # share of the frames

_DEPTH = 10  # Room for a burst while the executor is busy; messages leave it at once.
_MATCH_INTERVAL = 0.2  # seconds
_LATCHED = DurabilityPolicy.TRANSIENT_LOCAL
_RELIABLE, _BEST_EFFORT = ReliabilityPolicy.RELIABLE, ReliabilityPolicy.BEST_EFFORT
_CHOICES = {"auto": None, "reliable": _RELIABLE, "best_effort": _BEST_EFFORT}
# rclpy would fix the reliability at its first value, so that override is read here.
_OVERRIDES = QoSOverridingOptions(
    (QoSPolicyKind.HISTORY, QoSPolicyKind.DEPTH, QoSPolicyKind.DURABILITY)
)


class SensorSubscription:
    """Subscribes reliably if all publishers are reliable, and with best effort otherwise.

    Best effort loses most large frames, but a reliable subscriber cannot hear a best-effort camera.
    With `hears_latched`, it also gets what a latching publisher sent before the node was there.
    """

    def __init__(
        self,
        endpoints: Endpoints,
        kind: type,
        topic: str,
        receive: Callable[[Any], None],
        hears_latched: bool = False,
    ) -> None:
        self._on_close, self._awaits_latched = endpoints.on_close, hears_latched
        self._node, self._kind, self._receive = endpoints.node, kind, receive
        self.topic = str(self._node.resolve_topic_name(topic))
        self.lost = 0  # messages that were sent and never came
        self._reported = 0
        self._fixed = self._reliability_override()
        self._subscribe(self._fixed or _RELIABLE)
        endpoints.on_close(lambda: self._node.destroy_subscription(self._subscription))
        if hears_latched or not self._fixed:
            endpoints.timer(_MATCH_INTERVAL, self._match)

    @property
    def reliability(self) -> ReliabilityPolicy:
        return self._subscription.qos_profile.reliability

    def newly_lost(self) -> int:
        """Return how many messages the transport has lost since the last call."""
        before, self._reported = self._reported, self.lost
        return self._reported - before

    def publishers(self) -> list[Any]:
        return self._node.get_publishers_info_by_topic(self.topic)

    def mismatch(self) -> str:
        """Why a publisher on the topic cannot be heard; empty if all can."""
        for each in self.publishers():
            if each.topic_type.rpartition("/")[2] != self._kind.__name__:
                return f"{name_of(each)} sends {each.topic_type} on {self.topic}"
            verdict, reason = qos_check_compatible(each.qos_profile, self._subscription.qos_profile)
            if verdict == QoSCompatibility.ERROR:
                reason = reason.removeprefix("ERROR: ").rstrip(";")
                return f"QoS mismatch with {name_of(each)} on {self.topic}: {reason}"
        return ""

    def _reliability_override(self) -> ReliabilityPolicy | None:
        name = f"qos_overrides.{self.topic}.subscription.reliability"
        if not self._node.has_parameter(name):
            about = ParameterDescriptor(description="auto follows the publishers.", read_only=True)
            self._node.declare_parameter(name, "auto", about)
        if (choice := self._node.get_parameter(name).value) not in _CHOICES:
            raise ValueError(f"{name} is {' or '.join(_CHOICES)}; got {choice!r}")
        return _CHOICES[choice]

    def _match(self) -> None:
        offers = [each.qos_profile for each in self.publishers()]
        is_reliable = all(each.reliability != _BEST_EFFORT for each in offers)
        wanted = self._fixed or (_RELIABLE if is_reliable else _BEST_EFFORT)
        if offers and wanted != self.reliability:
            self._node.destroy_subscription(self._subscription)
            self._subscribe(wanted)
        # A second subscription, since one that asks for the past cannot hear other publishers.
        if self._awaits_latched and any(each.durability == _LATCHED for each in offers):
            self._awaits_latched, qos = False, QoSProfile(depth=1, durability=_LATCHED)
            quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
            latched = self._node.create_subscription(
                self._kind, self.topic, self._receive, qos, event_callbacks=quiet
            )
            self._on_close(self._node.destroy_subscription, latched)

    def _subscribe(self, reliability: ReliabilityPolicy) -> None:
        self._subscription = self._node.create_subscription(
            self._kind,
            self.topic,
            self._receive,
            QoSProfile(depth=_DEPTH, reliability=reliability),
            qos_overriding_options=_OVERRIDES,
            # rclpy's own warning of a mismatch would come just before `_match` cures it.
            event_callbacks=SubscriptionEventCallbacks(
                message_lost=self._on_lost, use_default_callbacks=False
            ),
        )

    def _on_lost(self, event: Any) -> None:
        self.lost += event.total_count_change


def name_of(endpoint: Any) -> str:
    return f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}"
