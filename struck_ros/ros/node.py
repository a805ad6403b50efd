"""The tracker node's lifecycle. What it does while active is in `pipeline`."""

from __future__ import annotations

import gc
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.srv import ChangeState
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from std_msgs.msg import Header

from struck_ros.ops.threads import limit_threads
from struck_ros.ros.endpoints import Endpoints
from struck_ros.ros.messages import ERROR, WARN, status
from struck_ros.ros.options import NodeOptions
from struck_ros.ros.parameters import Parameters
from struck_ros.ros.pipeline import Pipeline
from struck_ros.ros.process import interruptibly, spin
from struck_ros.ros.selection import Selection
from struck_ros.ros.targets_file import TargetsFile
from struck_ros.targets.multi_tracker import MultiTracker


class TrackerNode(LifecycleNode):
    """A managed node. Configuring creates the tracker, and activating connects the topics."""

    def __init__(self) -> None:
        self._active = ExitStack()
        super().__init__("tracker")
        self._settings = Parameters(self)
        self._targets: MultiTracker | None = None
        self._selection = Selection()
        self._file: TargetsFile | None = None
        self._pipeline: Pipeline | None = None
        self._failure: Exception | None = None  # of the last transition
        always = Endpoints(self, ExitStack())
        self._diagnostics = always.publisher(DiagnosticArray, "/diagnostics")
        always.timer(1.0, self._publish_diagnostics)
        [service] = (each for each in self.services if each.srv_type is ChangeState)
        service.callback = partial(_refusing_invalid, service.callback)

    def run(self) -> None:
        if self._settings.options.autostart:
            for trigger in (self.trigger_configure, self.trigger_activate):
                trigger()
                if self._failure:
                    raise self._failure
        rclpy.spin(self)

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._attempt(self._configure)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._attempt(self._activate)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._attempt(self._deactivate)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._attempt(self._clean_up)

    on_shutdown = on_cleanup

    def destroy_node(self) -> None:
        self._active.close()
        super().destroy_node()
        # rclpy leaves this, which keeps DDS from removing its 64 MB file in /dev/shm.
        self._state_machine.destroy_when_not_in_use()

    def _attempt(self, transition: Callable[[], None]) -> TransitionCallbackReturn:
        self._failure = None
        try:
            transition()
        except Exception as error:  # rclpy would keep it silent.
            self._failure = error
            if self.executor and rclpy.ok():  # Otherwise `run` ends the process with it.
                self.get_logger().error(str(error))
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def _configure(self) -> None:
        options = self._settings.options
        self.get_logger().info(
            f"Preparing {options.tracker}. The first start compiles code for some seconds."
        )
        self._targets, self._settings.is_configured = (
            interruptibly(partial(_tracker, options)),
            True,
        )
        limit_threads(options.threads)  # again, now that every library with a BLAS is loaded
        self._selection = Selection()
        self._file = TargetsFile(self._targets, self._selection)
        if loaded := self._file.load_if_there(options.targets_file):
            self.get_logger().info(loaded)
        if self._file.fault:
            self.get_logger().error(self._file.fault)
        # A full collection of all that numba and torch have made would hold up several frames.
        gc.collect()
        gc.freeze()

    def _activate(self) -> None:
        assert self._targets
        assert self._file
        with ExitStack() as parts:
            endpoints = Endpoints(self, parts)
            self._pipeline = Pipeline(
                endpoints, self._settings, self._targets, self._selection, self._file
            )
            self._active = parts.pop_all()
        targets = self._targets
        self.get_logger().info(f"Ready: {targets.options.tracker}, {targets.placement}")

    def _deactivate(self) -> None:
        self._active.close()
        self._pipeline = None
        if self._targets:
            self._targets.lose_all()

    def _clean_up(self) -> None:
        self._deactivate()
        self._targets, self._file, self._settings.is_configured = None, None, False
        gc.unfreeze()

    def _publish_diagnostics(self) -> None:
        if self._pipeline:
            statuses = self._pipeline.diagnose()
        elif self._failure:
            statuses = [status(ERROR, "tracking", f"not active: {self._failure}")]
        else:
            step = "activate" if self._targets else "configure"
            statuses = [status(WARN, "tracking", f"not active: waiting to be told to {step}")]
        for each in statuses:
            each.name = f"{self.get_fully_qualified_name()[1:]}: {each.name}"
        header = Header(stamp=self.get_clock().now().to_msg())
        self._diagnostics.publish(DiagnosticArray(header=header, status=statuses))


def _tracker(options: NodeOptions) -> MultiTracker:
    limit_threads(options.threads)
    targets = MultiTracker(**options.for_tracker())
    targets.warm_up()
    return targets


def _refusing_invalid(change: Callable[[Any, Any], Any], request: Any, response: Any) -> Any:
    """Up to Jazzy, a transition that the state does not allow raises out of `spin`."""
    try:
        return change(request, response)
    except RuntimeError:
        response.success = False
        return response


def main() -> None:
    spin(TrackerNode, TrackerNode.run)


if __name__ == "__main__":
    main()
