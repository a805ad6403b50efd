"""What is measured, and the goal for each figure."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from sensor_msgs.msg import CameraInfo, Image
from vision_msgs.msg import Detection3DArray

from struck_ros.benchmarks.node import echo, pole, viewer
from struck_ros.benchmarks.node.following import run_following, run_turning
from struck_ros.benchmarks.node.rig import SETTLING, Clip, Rig, Run, rigged
from struck_ros.geometry import Box
from struck_ros.playback.local_ros import TRACKER_NODE, child_node, local_ros
from struck_ros.playback.simulated_robot import with_tracker
from struck_ros.sources.scene import Scene

_VGA = Scene(length=41, hides=False)
_FULL_HD = Scene((1920, 1080), (240, 180), length=41, hides=False)
_FILLING = 5.5  # seconds for the node's history of frames to fill, and its memory to settle
_TURN = 1.0  # seconds
_OVERLOAD = 10
_OVERLOAD_SETTLING = 16.0  # seconds; with so many targets, memory takes longer to level off
_OVERLOADED_FRAME = 40.0  # ms that targets are added up to, so that ten times the rate can be sent
_MAX_TARGETS = 60
_LEARNING_FRAMES = 120  # after which a target's cost has all but stopped growing
_FLAT_MEMORY = 5.0  # per cent; it moves by a target's worth as the allocator sees fit
_SOAK_TARGETS = 3


class Measurement(NamedTuple):
    """One measured value of a case, with the goal that it should not exceed."""

    case: str
    name: str
    value: float
    at_most: float = math.inf


class NodeBenchmark:
    """The cases. Each method starts its own nodes and yields its measurements."""

    def __init__(self, namespace: str, options: Mapping[str, Any], seconds: float) -> None:
        self._namespace, self._options, self._seconds = namespace, options, seconds

    def vga(self) -> Iterator[Measurement]:
        case, clip = "640x480, 60 Hz", Clip(_VGA)
        with (
            self._echo(clip) as echoing,
            self._node(clip, clip.box(0)) as unwatched,
            self._node(clip, clip.box(0)) as watched,
            child_node(viewer.__name__, watched.get_namespace(), {}, "error"),
        ):
            overlay = f"{watched.get_namespace()}/tracker/overlay"
            watched.wait(lambda: watched.count_subscribers(overlay))
            echoed, plain, drawn = self._by_turns([echoing, unwatched, watched], 60)
        yield from _against_echo(case, plain, echoed, (4, 8))
        tracker_ms = plain.reported("tracker_ms")
        yield Measurement(case, "tracker, mean ms", tracker_ms)
        added = _mean(plain.latencies) - _mean(echoed.latencies) - tracker_ms
        yield Measurement(case, "node over echo and tracker, mean ms", added, 1)
        inside = plain.reported("latency_ms") - tracker_ms
        yield Measurement(case, "node over tracker by its own clock, mean ms", inside, 1)
        yield Measurement(case, "frames dropped while drawing", drawn.dropped, 0)
        yield Measurement(
            case, "delay by drawing, median ms", drawn.latency(50) - plain.latency(50), 1
        )
        yield Measurement(case, "delay by drawing, p99 ms", drawn.latency(99) - plain.latency(99))

    def full_hd(self) -> Iterator[Measurement]:
        clip = Clip(_FULL_HD)
        with self._echo(clip) as echoing, self._node(clip, clip.box(0)) as tracking:
            echoed, run = self._by_turns([echoing, tracking], 30)
        yield from _against_echo("1920x1080, 30 Hz", run, echoed, (math.inf, math.inf))

    def overload(self) -> Iterator[Measurement]:
        """Many targets on one object make the tracker slow; it is then fed ten times as fast."""
        clip = Clip(_VGA)
        with self._node(clip, clip.box(0)) as rig:
            rig.follow_requests()
            count, frame_ms = 1, _tracker_ms(rig)
            while frame_ms < _OVERLOADED_FRAME and count < _MAX_TARGETS:
                wanted = min(math.ceil(count * _OVERLOADED_FRAME / frame_ms) + 1, _MAX_TARGETS)
                rig.add({f"copy {index}": rig.box for index in range(count, wanted)})
                count = wanted
                rig.wait(lambda: len(rig.answers) == count - 1)  # noqa: B023
                frame_ms = _tracker_ms(rig)
            rate = _OVERLOAD * 1000 / frame_ms
            _overload_with_requests(rig, rate, _OVERLOAD_SETTLING, "ABCDE")
            rig.run = run = Run()
            before, began = rig.memory(), time.monotonic()
            asked = _overload_with_requests(rig, rate, self._seconds, "abcde")
            elapsed, growth = time.monotonic() - began, rig.memory() - before
            rig.wait(lambda: asked.keys() <= rig.answers.keys(), SETTLING)
        case = f"overload, {count} targets"
        waits = [rig.answers[key] - asked[key] for key in asked.keys() & rig.answers.keys()]
        yield Measurement(case, "tracker before the overload, mean ms", frame_ms)
        yield Measurement(
            case, "frames sent per tracker frame", run.sent * frame_ms / elapsed / 1000
        )
        for name, percentile in ("median", 50), ("p99", 99):
            age = run.latency(percentile) / frame_ms
            yield Measurement(case, f"age of boxes, {name}, in tracker frames", age, 3)
        yield Measurement(case, "memory, MB", before)
        yield Measurement(case, "memory growth, %", 100 * growth / before, _FLAT_MEMORY)
        yield Measurement(case, "requests unanswered", len(asked) - len(waits), 0)
        yield Measurement(case, "slowest answer, ms", 1000 * max(waits, default=math.nan))

    def thin_pole(self) -> Iterator[Measurement]:
        heard: list[Detection3DArray] = []
        errors, depth_errors, indices = [], [], range(1, pole.POLE.length)
        with self._node(Clip(pole.POLE), pole.LOOSE_BOX) as rig:
            infos = rig.create_publisher(CameraInfo, "camera_info", 1)
            depths = rig.create_publisher(Image, "depth", 1)
            rig.create_subscription(Detection3DArray, "tracker/tracks_3d", heard.append, 1)

            def is_placed() -> bool:
                return bool(heard) and heard[-1].header == rig.header

            def discover() -> bool:
                """Send the first frame again, and say whether all three topics got through."""
                infos.publish(pole.camera_info())
                rig.exchange(pole.POLE.rate, speed=0)
                depths.publish(pole.depth_message(0, rig.header))
                return rig.wait(is_placed, SETTLING)

            if not rig.wait(discover):
                raise TimeoutError("the node gave no positions")
            for index in indices:
                rig.exchange(pole.POLE.rate)
                depths.publish(pole.depth_message(index, rig.header))
                if rig.wait(is_placed, SETTLING) and heard[-1].detections:
                    at, truth = heard[-1].detections[0].bbox.center.position, pole.position(index)
                    errors.append(100 * math.dist((at.x, at.y, at.z), truth) / math.hypot(*truth))
                    depth_errors.append(100 * abs(at.z / truth[2] - 1))
        case = "thin pole before a wall"
        yield Measurement(case, "frames without a position", len(indices) - len(errors), 0)
        yield Measurement(case, "error, mean % of the range", _mean(errors))
        yield Measurement(case, "error, worst % of the range", max(errors, default=math.nan), 2)
        yield Measurement(case, "depth's error, worst %", max(depth_errors, default=math.nan), 2)

    def follow(self, count: int) -> Iterator[Measurement]:
        """A simulated base follows one figure, in as many seeded worlds."""
        with with_tracker(f"{self._namespace}/follow", self._options) as robot:
            runs = [run_following(robot, seed) for seed in range(count)]
            strays = [run_turning(robot, seed) for seed in range(math.ceil(count / 5))]
        case = f"following, {count} runs"
        wrong = [each.wrong_states for each in runs]
        yield Measurement(case, "runs that followed a wrong figure", np.count_nonzero(wrong), 0)
        missed = sum(each.distance_error > 0.5 for each in runs)
        yield Measurement(case, "runs that ended over 0.5 m off", missed, count // 25)
        yield Measurement(
            case, "last distance off, median m", median(r.distance_error for r in runs)
        )
        yield Measurement(
            case, "frames with no state, %", 100 * _mean([r.silent_share for r in runs])
        )
        errors = [error for each in runs for error in each.speed_errors] or [math.nan]
        yield Measurement(case, "a walker's speed off, mean m/s", _mean(errors), 0.15)
        yield Measurement(case, "a walker's speed off, p95 m/s", float(np.percentile(errors, 95)))
        inside = 100 * _mean([each for run in runs for each in run.in_ellipse])
        yield Measurement(case, "truth inside the 95% ellipse, %", inside, 99)
        yield Measurement(case, "truth outside the 95% ellipse, %", 100 - inside, 10)
        yield Measurement(case, "a standing target strays while turning, worst m", max(strays), 0.1)

    def soak(self, minutes: float) -> Iterator[Measurement]:
        """Each frame is sent once the last is answered; a target comes and one goes each period."""
        clip, latencies, memory = Clip(_VGA), [], []
        periods = math.ceil(minutes * 60 * _VGA.rate / clip.period)
        with self._node(clip) as rig:
            rig.follow_requests()
            for period in range(_SOAK_TARGETS + periods):
                rig.add({str(period): clip.box(0)})
                if period >= _SOAK_TARGETS:
                    rig.remove(str(period - _SOAK_TARGETS))
                rig.run = Run()
                for _ in range(clip.period):
                    rig.exchange(_VGA.rate)
                if period >= _SOAK_TARGETS:  # By then the history is full, too.
                    latencies.append(rig.run.latency(50))
                    memory.append(rig.memory())
        case, part = f"soak, {periods * clip.period} frames", math.ceil(periods / 5)
        first, last = median(latencies[:part]), median(latencies[-part:])
        before, after = median(memory[:part]), median(memory[-part:])
        yield Measurement(case, "latency in the first fifth, median ms", first)
        yield Measurement(case, "latency in the last fifth, median ms", last, 1.2 * first)
        yield Measurement(case, "memory in the first fifth, MB", before)
        growth = 100 * (after / before - 1)
        yield Measurement(case, "memory growth by the last fifth, %", growth, _FLAT_MEMORY)
        yield Measurement(
            case, "requests unanswered", _SOAK_TARGETS + 2 * periods - len(rig.answers), 0
        )

    def _node(self, clip: Clip, box: Box | None = None) -> AbstractContextManager[Rig]:
        parameters = {**self._options, "box": str(box or ""), "camera_timeout": 600.0}
        return rigged(TRACKER_NODE, self._namespace, clip, parameters)

    def _echo(self, clip: Clip) -> AbstractContextManager[Rig]:
        return rigged(echo.__name__, self._namespace, clip, {})

    def _by_turns(self, rigs: Sequence[Rig], rate: float) -> list[Run]:
        """A second each, round and round, so that a change in the machine's load meets them all."""
        for seconds in (min(_FILLING, self._seconds), self._seconds):
            for rig in rigs:
                rig.run = Run()
            for rig in [*rigs] * math.ceil(seconds / _TURN):
                rig.play(rate, _TURN)
                rig.drain()
        return [rig.run for rig in rigs]


def measure(
    cases: list[str], options: Mapping[str, Any], seconds: float, soak_minutes: float, worlds: int
) -> Iterator[list[Measurement]]:
    """Each case's figures."""
    with local_ros("struck_bench") as namespace:
        bench = NodeBenchmark(namespace, options, seconds)
        runs = {
            "vga": bench.vga(),
            "1080p": bench.full_hd(),
            "overload": bench.overload(),
            "3d": bench.thin_pole(),
            "follow": bench.follow(worlds),
            "soak": bench.soak(soak_minutes),
        }
        for case in cases:
            yield list(runs[case])


def _tracker_ms(rig: Rig) -> float:
    """The mean time of a frame once the targets have settled, with each frame waited for."""
    for _ in range(_LEARNING_FRAMES):
        rig.exchange(_VGA.rate)
    rig.run = Run()
    while len(rig.run.reports) < 2:
        rig.exchange(_VGA.rate)
    return float(rig.run.reports[-1]["tracker_ms"])


def _overload_with_requests(
    rig: Rig, rate: float, seconds: float, ids: str
) -> dict[tuple[str, str], float]:
    """Add and remove each id meanwhile. Returns when each request was made."""
    asked, part = {}, seconds / len(ids) / 2
    for id in ids:
        asked["add", id] = time.monotonic()
        rig.add({id: rig.box})
        rig.play(rate, part, 1 / _OVERLOAD)
        asked["remove", id] = time.monotonic()
        rig.remove(id)
        rig.play(rate, part, 1 / _OVERLOAD)
    return asked


def _against_echo(
    case: str, run: Run, echo: Run, goals: tuple[float, float]
) -> Iterator[Measurement]:
    yield Measurement(case, "frames sent", run.sent)
    yield Measurement(case, "frames dropped", run.dropped, 0)
    yield Measurement(case, "frames without the target", run.boxless, 0)
    for (name, percentile), goal in zip((("median", 50), ("p99", 99)), goals, strict=True):
        ours, theirs = run.latency(percentile), echo.latency(percentile)
        yield Measurement(case, f"echo, {name} ms", theirs)
        yield Measurement(case, f"node, {name} ms", ours)
        yield Measurement(case, f"node over echo, {name} ms", ours - theirs, goal)


def _mean(values: Sequence[float]) -> float:
    return float(np.mean(values or [math.nan]))
