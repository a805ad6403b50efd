"""TF's tree of timed transforms, for the node and for bags, with no tf2_ros.

tf2_ros cannot be had without ROS. pytransform3d's temporal manager takes whole time series, so it
would have to be rebuilt for each frame of a live stream.
"""

from __future__ import annotations

import math
import threading
from bisect import bisect_left
from collections.abc import Iterable
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from struck_ros.sources.readers.messages import seconds

_KEPT = 10.0  # Seconds of each link's past that are kept, as in tf2.
_MAX_SAMPLES = 10_000  # of one link
_MAX_LINKS = 2000  # Other nodes may name a new frame for each object, so the stalest make room.
_MAX_GAP = 1.0  # seconds; a link is not interpolated across a longer silence
_MAX_DISORDER = 1.0  # seconds; a stamp that is further back means that time has started again

Sample = tuple[float, ...]  # The stamp, the translation's x, y, z, and the quaternion's x, y, z, w.


class MissingTransformError(ValueError):
    """TF cannot give a transform, or cannot yet. The message names the link."""


class _Link(NamedTuple):
    parent: str
    samples: list[Sample]  # oldest first
    fixed: np.ndarray | None  # the matrix of a static link


class TransformTree:
    """Holds what `/tf` and `/tf_static` say. Any thread may add to it and read it."""

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}  # by the child's name, the least recently heard first
        self._lock = threading.Lock()

    def add(self, transforms: Iterable[Any], is_static: bool = False) -> None:
        """Take a `TFMessage`'s transforms. As in tf2, those that are not valid are ignored."""
        for each in transforms:
            child, parent = frame_name(each.child_frame_id), frame_name(each.header.frame_id)
            shift, turn = each.transform.translation, each.transform.rotation
            values = shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w
            is_rigid = math.isfinite(sum(values)) and abs(math.hypot(*values[3:]) - 1) < 0.01
            if is_rigid and child and parent and child != parent:
                with self._lock:
                    self._insert(child, parent, (seconds(each.header.stamp), *values), is_static)

    def lookup(
        self, target: str, source: str, stamp: float | None = None, ahead: float = 0.0
    ) -> np.ndarray:
        """Return the 4x4 matrix that takes points from `source` to `target`.

        With no stamp it is the newest. A link's motion is continued for at most `ahead` seconds.
        """
        with self._lock:
            up, down = self._lineage(frame_name(source)), self._lineage(frame_name(target))
            if up[-1] != down[-1]:
                ends = "" if up[-1] == source else f", whose tree ends at {up[-1]}"
                raise MissingTransformError(f"TF has no link from {target} to {source}{ends}")
            common = next(frame for frame in up if frame in down)
            rising, falling = (
                self._chain(frames[: frames.index(common)], stamp, ahead) for frames in (up, down)
            )
        return rising if common == down[0] else inverse(falling) @ rising

    def ancestors(self, frame: str) -> list[str]:
        """Return a frame's parent, that one's parent, and so on."""
        with self._lock:
            return self._lineage(frame_name(frame))[1:]

    def _insert(self, child: str, parent: str, sample: Sample, is_static: bool) -> None:
        link = self._links.pop(child, None)
        if is_static:
            link = _Link(parent, [], _matrix(sample))
        elif (
            not (link and link.samples)
            or link.parent != parent
            or sample[0] < link.samples[-1][0] - _MAX_DISORDER
        ):
            link = _Link(parent, [sample], None)
        else:
            samples, index = link.samples, _index(link.samples, sample[0])
            is_repeat = index < len(samples) and samples[index][0] == sample[0]
            samples[index : index + is_repeat] = [sample]
            del samples[: max(_index(samples, sample[0] - _KEPT), len(samples) - _MAX_SAMPLES)]
        self._links[child] = link
        if len(self._links) > _MAX_LINKS:
            moving = (name for name, each in self._links.items() if each.samples)
            del self._links[next(moving, child)]

    def _lineage(self, frame: str) -> list[str]:
        frames = [frame]
        while (link := self._links.get(frames[-1])) and link.parent not in frames:
            frames.append(link.parent)
        return frames

    def _chain(self, frames: list[str], stamp: float | None, ahead: float) -> np.ndarray:
        matrix = np.eye(4)
        for child in frames:
            link = self._links[child]
            step = _matrix(_sample(child, link, stamp, ahead)) if link.fixed is None else link.fixed
            matrix = step @ matrix
        return matrix


def frame_name(frame_id: str) -> str:
    """ROS 1's leading slash is no part of a frame's name."""
    return frame_id.lstrip("/")


def inverse(transform: np.ndarray) -> np.ndarray:
    """Return the inverse of a rigid 4x4 transform."""
    result = np.eye(4)
    result[:3, :3] = transform[:3, :3].T
    result[:3, 3] = -transform[:3, 3] @ transform[:3, :3]
    return result


def transformed(transform: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply a 4x4 transform to a point, or to a row of points each."""
    return points @ transform[:3, :3].T + transform[:3, 3]


def _index(samples: list[Sample], stamp: float) -> int:
    return bisect_left(samples, stamp, key=itemgetter(0))


def _sample(child: str, link: _Link, stamp: float | None, ahead: float) -> Sample:
    samples, name = link.samples, f"TF's link from {link.parent} to {child}"
    if stamp is None:
        return samples[-1]
    index = _index(samples, stamp)
    if index < len(samples) and samples[index][0] == stamp:
        return samples[index]
    if (lag := stamp - samples[-1][0]) > ahead:
        raise MissingTransformError(f"{name} is {lag:.3f} s behind the images")
    if index == 0:
        raise MissingTransformError(f"{name} begins {samples[0][0] - stamp:.3f} s after the images")
    if len(samples) == 1:
        return samples[0]
    index = min(index, len(samples) - 1)
    before, after = samples[index - 1], samples[index]
    if (gap := after[0] - before[0]) > _MAX_GAP:
        raise MissingTransformError(f"{name} was silent for {gap:.3f} s")
    return _between(before, after, (stamp - before[0]) / gap)


def _between(before: Sample, after: Sample, share: float) -> Sample:
    """Interpolate the translation along a line, and the rotation along the shorter arc."""
    cosine = sum(a * b for a, b in zip(before[4:], after[4:], strict=True))
    angle = max(math.acos(min(abs(cosine), 1.0)), 1e-6)
    early, late = math.sin((1 - share) * angle), math.sin(share * angle) * math.copysign(1, cosine)
    return (
        *(a + share * (b - a) for a, b in zip(before[:4], after[:4], strict=True)),
        *(early * a + late * b for a, b in zip(before[4:], after[4:], strict=True)),
    )


def _matrix(sample: Sample) -> np.ndarray:
    _, tx, ty, tz, x, y, z, w = sample
    s = 2 / (x * x + y * y + z * z + w * w)  # The quaternion need not have unit length.
    return np.array(
        [
            [1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w), tx],
            [s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w), ty],
            [s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y), tz],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )
