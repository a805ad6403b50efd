"""Play a bag to the tracker node with simulated time, and record its tracks and status."""

from __future__ import annotations

import signal
import time
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CompressedImage, Image
from vision_msgs.msg import Detection2DArray

from struck_ros.playback.sensors import SensorPlayer
from struck_ros.playback.simulated_time import SimulatedTime
from struck_ros.ros.inputs.camera import image_topic
from struck_ros.ros.options import PlayerOptions
from struck_ros.ros.parameters import declare_options
from struck_ros.ros.process import spin
from struck_ros.sources.bags import composing
from struck_ros.sources.bags.detections import status_topic
from struck_ros.sources.bags.message_types import (
    COMPRESSED_IMAGE,
    DETECTIONS,
    DIAGNOSTICS,
    IMAGE,
    create,
)
from struck_ros.sources.bags.writing import BagWriter, bag_file
from struck_ros.sources.readers.footage import Shot, Stretch
from struck_ros.sources.readers.messages import SECOND, nanoseconds
from struck_ros.sources.readers.opening import open_source
from struck_ros.sources.readers.video_messages import video_codec

_TRACKER = "tracker"
_DEPTH = 10
_TICK = 0.005  # seconds between clock messages
_SETTLING = 0.5  # seconds for the tracker to discover this node, once this one has found it
_PATIENCE = 10.0  # seconds for an answer, after which a frame that must have one is sent again
_TAIL = SECOND // 10  # The other topics are played for this long after the last image.
_FIELDS = {
    IMAGE: ("height", "width", "encoding", "is_bigendian", "step", "data"),
    COMPRESSED_IMAGE: ("format", "data"),
}


class _Prepared(NamedTuple):
    stamp: int
    logged: int
    data: bytes


class Player(Node):
    """Publishes a recording and `/clock`, at a set speed or in step with the tracker."""

    def __init__(self) -> None:
        super().__init__("bag_player")
        self._options = options = declare_options(self, PlayerOptions)
        if not options.bag:
            raise ValueError("give the bag to play as the parameter bag")
        stretch = Stretch(options.start, options.end)
        self._frames = open_source(Path(options.bag).expanduser(), options.topic, stretch)
        if options.record and Path(options.record).expanduser().exists():
            raise FileExistsError(f"{options.record} exists; record under another name")
        self._is_raw = options.image_transport == "raw"
        self._recording: BagWriter | None = None
        self._answered: int | None = None  # the stamp of the newest tracks
        self._answers = self._sent = 0
        self._simulated, self._ticked = SimulatedTime(), 0.0
        self._tracks = self.resolve_topic_name(f"{_TRACKER}/tracks")
        self.create_subscription(Detection2DArray, self._tracks, self._on_tracks, 1000, raw=True)
        self._status = status_topic(self._tracks)
        self._reported: int | None = None  # the stamp of the newest status that was recorded
        if options.record:
            self.create_subscription(DiagnosticArray, self._status, self._on_status, 1000, raw=True)
        self._clocks = self.create_publisher(Clock, "/clock", _DEPTH)
        self._topic = image_topic(self, options.image_transport)
        kind = Image if self._is_raw else CompressedImage
        self._images = self.create_publisher(kind, self._topic, _DEPTH)
        self._sensors = SensorPlayer(self, self._frames, options.depth, options.camera_info)

    def play(self) -> None:
        with ExitStack() as running:
            if self._options.record:
                path = Path(self._options.record).expanduser()
                running.push(self._say_if_discarded)
                self._recording = running.enter_context(bag_file(path, overwrite=False))
            # On a thread, so that reading does not delay the stamping of the node's answers.
            frames = running.enter_context(closing(self._prepared()))
            reader = running.enter_context(ThreadPoolExecutor(1))
            # `ros2 launch` repeats a Ctrl-C, which must not cut the tidying short.
            running.callback(signal.signal, signal.SIGINT, signal.SIG_IGN)
            if not (upcoming := reader.submit(next, frames, None).result()):
                raise ValueError(f"cannot decode any frame of {self._options.bag}")
            self.get_logger().info(f"Waiting for {_TRACKER} to listen to {self._topic}")
            self._wait(self._tracker_listens)
            self._sensors.start(upcoming.logged, running)
            self._wait(lambda: False, _SETTLING)
            while upcoming:
                frame, reading = upcoming, reader.submit(next, frames, None)
                self._wait(reading.done)
                upcoming = reading.result()
                end = upcoming.logged - 1 if upcoming else frame.logged + _TAIL
                self._send(frame, end)
                self._simulated.hold_before(upcoming.logged if upcoming else None)
            self._sensors.send_until(end)
            self._wait(lambda: self._answered == frame.stamp, _PATIENCE)
            if self._recording and self.count_publishers(self._status):
                self._wait(lambda: self._reported == self._answered, _PATIENCE)
        self.get_logger().info(f"Played {self._sent} frames; {self._answers} were answered")

    def _say_if_discarded(self, error: type[BaseException] | None, *_: object) -> None:
        if error:
            self.get_logger().warning(f"Stopped early, so {self._options.record} was not written")

    def _send(self, frame: _Prepared, end: int) -> None:
        """Publish a frame, which is the newest until the log time `end`."""
        # The first frame is the one that `box` is drawn on, so time stands until it is answered.
        if self._sent and self._options.rate:
            self._wait(self._simulated.is_held)
            self._sensors.send_until(frame.logged)
            self._images.publish(frame.data)
        else:
            # While time stands, the frame's own depth and TF must not wait for it.
            self._sensors.send_until(end)
            self._simulated.resume(frame.logged, 0.0)
            self._tick()
            self._answered = None
            while self._answered != frame.stamp:
                self._images.publish(frame.data)
                self._wait(lambda: self._answered == frame.stamp, _PATIENCE)
        self._simulated.resume(frame.logged, self._options.rate)
        self._sent += 1

    def _prepared(self) -> Generator[_Prepared, None, None]:
        is_first = True
        for shot in self._frames.shots():
            try:
                # A broken frame gets no answer, so it must not be one that is waited for.
                data = self._serialised(shot, is_first or not self._options.rate)
            except ValueError as error:
                self.get_logger().warning(f"Skipped a frame: {error}", throttle_duration_sec=5.0)
                continue
            is_first = False
            yield _Prepared(shot.stamp, shot.logged, data)

    def _serialised(self, shot: Shot, must_decode: bool) -> bytes:
        """The recorded image with the stamp that the commands use, in the node's transport."""
        header = composing.header(shot.stamp, shot.frame_id)
        kind = IMAGE if self._is_raw else COMPRESSED_IMAGE
        # A video is sent as whole images, since the stretch may start between its key frames.
        if getattr(shot.message, "__msgtype__", None) == kind and not video_codec(shot.message):
            if must_decode:
                shot.load()
            fields = (getattr(shot.message, name) for name in _FIELDS[kind])
            return composing.serialised(create(kind, header, *fields))
        if self._is_raw:
            return composing.serialised(composing.raw_image(header, shot.load()))
        return composing.serialised(composing.compressed_image(header, shot.load(), "png"))

    def _tracker_listens(self) -> bool:
        listeners = {each.node_name for each in self.get_subscriptions_info_by_topic(self._topic)}
        trackers = {each.node_name for each in self.get_publishers_info_by_topic(self._tracks)}
        return bool(listeners & trackers and self._images.get_subscription_count())

    def _on_tracks(self, data: bytes) -> None:
        self._answered = nanoseconds(deserialize_message(data, Detection2DArray).header.stamp)
        self._answers += 1
        if self._recording:
            self._recording.write_serialised(self._tracks, DETECTIONS, self._simulated.now(), data)

    def _on_status(self, data: bytes) -> None:
        self._reported = nanoseconds(deserialize_message(data, DiagnosticArray).header.stamp)
        if self._recording:
            self._recording.write_serialised(self._status, DIAGNOSTICS, self._simulated.now(), data)

    def _wait(self, condition: Callable[[], bool], seconds: float = float("inf")) -> None:
        """Keep the clock and the recording going until the condition holds, or time is up."""
        deadline = time.monotonic() + seconds
        rclpy.spin_once(self, timeout_sec=0)
        while not condition() and time.monotonic() <= deadline:
            if self._sent and time.monotonic() - self._ticked > _TICK:
                self._tick()
            if self._sent:
                self._sensors.send_until(self._simulated.now(), waits=False)
            rclpy.spin_once(self, timeout_sec=_TICK / 5)

    def _tick(self) -> None:
        self._ticked = time.monotonic()
        self._clocks.publish(Clock(clock=Time(nanoseconds=self._simulated.now()).to_msg()))


def main() -> None:
    spin(Player, Player.play)


if __name__ == "__main__":
    main()
