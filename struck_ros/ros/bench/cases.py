"""What is measured, and the goal for each figure."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from struck_ros.geometry import Box
from struck_ros.ops.threads import limit_threads
from struck_ros.ros.bench.rig import Clip, Run, rigged
from struck_ros.ros.local import child_node, local_ros
from struck_ros.ros.options import NodeOptions
from struck_ros.sources.messages import SECOND
from struck_ros.targets.multi_tracker import MultiTracker

_VGA = (640, 480), (72, 56)
_FULL_HD = (1920, 1080), (240, 180)
_CLIP_RATE = 30
_FILLING = 5.5  # seconds for the node's history of frames to fill, and its memory to settle
_OVERLOAD = 10
_OVERLOADED_FRAME = 50.0  # ms that targets are added up to, so that ten times the rate can be sent
_MAX_TARGETS = 60
_FLAT_MEMORY = 10.0  # MB
_SOAK_TARGETS = 3


class Figure(NamedTuple):
    case: str
    name: str
    value: float
    at_most: float = math.inf


class Bench:
    def __init__(self, namespace: str, options: Mapping[str, Any], seconds: float) -> None:
        self._namespace, self._options, self._seconds = namespace, options, seconds
        self._filling = min(_FILLING, seconds)

    def vga(self) -> Iterator[Figure]:
        case, clip, rate = "640x480, 60 Hz", Clip(*_VGA), 60
        alone = self._tracker_alone(clip, [clip.box(0)], rate)
        echo = self._echo(clip, rate)
        with rigged("node", self._namespace, clip, self._following(clip)) as rig:
            rig.play(rate, self._filling)
            plain = rig.play(rate, self._seconds)
            with child_node("bench.viewer", rig.get_namespace(), {}, "error"):
                rig.wait(lambda: rig.count_subscribers(f"{rig.get_namespace()}/tracker/overlay"))
                rig.play(rate, self._filling / 3)
                drawn = rig.play(rate, self._seconds)
        yield from _against_echo(case, plain, echo, (4, 8))
        yield Figure(case, "tracker alone, mean ms", alone)
        yield Figure(case, "tracker in the node, mean ms", plain.tracker_ms)
        added = plain.latencies.mean() - echo.latencies.mean() - plain.tracker_ms
        yield Figure(case, "node over echo and tracker, mean ms", added, 1)
        yield Figure(case, "frames dropped while drawing", drawn.sent - len(drawn.latencies), 0)
        yield Figure(case, "delay by drawing, median ms", _more(drawn, plain, 50), 1)
        yield Figure(case, "delay by drawing, p99 ms", _more(drawn, plain, 99))

    def full_hd(self) -> Iterator[Figure]:
        clip, rate = Clip(*_FULL_HD), 30
        echo = self._echo(clip, rate)
        with rigged("node", self._namespace, clip, self._following(clip)) as rig:
            rig.play(rate, self._filling / 2)
            run = rig.play(rate, self._seconds)
        yield from _against_echo("1920x1080, 30 Hz", run, echo, (math.inf, math.inf))

    def overload(self) -> Iterator[Figure]:
        """Many targets on one object make the tracker slow; it is then fed ten times as fast."""
        clip = Clip(*_VGA)
        one = self._tracker_alone(clip, [clip.box(0)])
        boxes = [clip.box(0)] * min(math.ceil(_OVERLOADED_FRAME / one), _MAX_TARGETS)
        alone = self._tracker_alone(clip, boxes)
        rate = _OVERLOAD * 1000 / alone
        with rigged("node", self._namespace, clip, self._options) as rig:
            rig.follow_requests()
            rig.add({str(index): box for index, box in enumerate(boxes)})
            rig.wait(lambda: len(rig.answers) == len(boxes))
            rig.play(rate, self._filling, 1 / _OVERLOAD)
            before, began, asked, runs = rig.memory(), time.monotonic(), {}, []
            for id in "abcde":
                asked["add", id] = time.monotonic()
                rig.add({id: clip.box(int(rig.position))})
                runs.append(rig.play(rate, self._seconds / 10, 1 / _OVERLOAD))
                asked["remove", id] = time.monotonic()
                rig.remove(id)
                runs.append(rig.play(rate, self._seconds / 10, 1 / _OVERLOAD))
            elapsed, growth = time.monotonic() - began, rig.memory() - before
        case, ages = f"overload, {len(boxes)} targets", np.hstack([run.latencies for run in runs])
        waits = [
            1000 * (rig.answers[key] - asked[key]) for key in asked.keys() & rig.answers.keys()
        ]
        yield Figure(case, "tracker alone, mean ms", alone)
        yield Figure(case, "frames sent a second", sum(run.sent for run in runs) / elapsed)
        yield Figure(case, "frames sent per frame answered", sum(r.sent for r in runs) / len(ages))
        yield Figure(case, "age of boxes, median, in tracker frames", np.median(ages) / alone, 3)
        yield Figure(
            case, "age of boxes, p99, in tracker frames", np.percentile(ages, 99) / alone, 3
        )
        yield Figure(case, "memory growth, MB", growth, _FLAT_MEMORY)
        yield Figure(case, "requests unanswered", len(asked) - len(waits), 0)
        yield Figure(case, "slowest answer, ms", max(waits, default=math.nan))

    def soak(self, minutes: float) -> Iterator[Figure]:
        """Each frame is sent once the last is answered; a target comes and one goes each period."""
        clip, latencies, memory = Clip(*_VGA), [], []
        periods = math.ceil(minutes * 60 * _CLIP_RATE / clip.period)
        with rigged("node", self._namespace, clip, self._options, SECOND) as rig:
            rig.follow_requests()
            for period in range(_SOAK_TARGETS + periods):
                rig.add({str(period): clip.box(0)})
                if period >= _SOAK_TARGETS:
                    rig.remove(str(period - _SOAK_TARGETS))
                times = []
                for _ in range(clip.period):
                    rig.position += 1
                    times.append(rig.exchange(round(SECOND * (1 + rig.position / _CLIP_RATE))))
                if period >= _SOAK_TARGETS:  # By then the history is full, too.
                    latencies.append(np.median(times))
                    memory.append(rig.memory())
        case, part = f"soak, {periods * clip.period} frames", math.ceil(periods / 5)
        first, last = np.median(latencies[:part]), np.median(latencies[-part:])
        growth = np.median(memory[-part:]) - np.median(memory[:part])
        yield Figure(case, "latency in the first fifth, median ms", first)
        yield Figure(case, "latency in the last fifth, median ms", last, 1.2 * first)
        yield Figure(case, "memory in the first fifth, MB", np.median(memory[:part]))
        yield Figure(case, "memory growth by the last fifth, MB", growth, _FLAT_MEMORY)
        yield Figure(case, "requests unanswered", _SOAK_TARGETS + 2 * periods - len(rig.answers), 0)

    def _following(self, clip: Clip) -> dict[str, Any]:
        return {**self._options, "box": str(clip.box(0)), "camera_timeout": 60.0}

    def _echo(self, clip: Clip, rate: float) -> Run:
        with rigged("bench.echo", self._namespace, clip, {}) as rig:
            rig.play(rate, self._filling / 5)
            return rig.play(rate, self._seconds)

    def _tracker_alone(self, clip: Clip, boxes: list[Box], rate: float = math.inf) -> float:
        """Mean ms a frame in this process. It idles between frames, as the node does."""
        options = NodeOptions(**self._options)
        limit_threads(options.threads)
        targets, times = MultiTracker(**options.for_tracker()), []
        targets.warm_up()
        for box in boxes:
            targets.add(clip.image(0), box)
        deadline = time.monotonic() + self._seconds / 5
        while time.monotonic() < deadline:
            image, began = clip.image(len(times) + 1), time.monotonic()
            targets.update(image)
            times.append(time.monotonic() - began)
            time.sleep(max(1 / rate - times[-1], 0))
        return 1000 * float(np.mean(times))


def measure(
    cases: list[str], options: Mapping[str, Any], seconds: float, soak_minutes: float
) -> Iterator[Figure]:
    with local_ros("struck_bench") as namespace:
        bench = Bench(namespace, options, seconds)
        runs = {
            "vga": bench.vga(),
            "1080p": bench.full_hd(),
            "overload": bench.overload(),
            "soak": bench.soak(soak_minutes),
        }
        for case in cases:
            yield from runs[case]


def _against_echo(case: str, run: Run, echo: Run, goals: tuple[float, float]) -> Iterator[Figure]:
    yield Figure(case, "frames sent", run.sent)
    yield Figure(case, "frames dropped", run.sent - len(run.latencies), 0)
    yield Figure(case, "frames without the target", run.boxless, 0)
    for (name, percentile), goal in zip((("median", 50), ("p99", 99)), goals, strict=True):
        yield Figure(case, f"echo, {name} ms", np.percentile(echo.latencies, percentile))
        yield Figure(case, f"node, {name} ms", np.percentile(run.latencies, percentile))
        yield Figure(case, f"node over echo, {name} ms", _more(run, echo, percentile), goal)


def _more(run: Run, other: Run, percentile: float) -> float:
    return np.percentile(run.latencies, percentile) - np.percentile(other.latencies, percentile)
