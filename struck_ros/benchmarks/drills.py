"""What a tracker must be able to do, each on a generated scene that asks for that alone."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from struck_ros.evaluation.runs import run_tracker
from struck_ros.evaluation.trackers import AnyTracker
from struck_ros.geometry import Box, overlap
from struck_ros.sources import Frame
from struck_ros.sources.scene import Scene

_STILL = Scene(length=40, hides=False, travel=0.0, growth=(0.0, 0.0), noise=3.0)


def jitter(tracker: AnyTracker) -> float:
    """On a still target: the largest standard deviation of any edge of the box, in pixels."""
    boxes = _follow(tracker, _STILL, _STILL.box(0))
    return float(np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]).std(axis=0).max())


def jerk_overlap(tracker: AnyTracker) -> float:
    """The worst overlap when the picture jumps by the target's width, left and right."""
    box = _STILL.box(0)
    shifts = np.repeat([0, 1, 0, -1, 0, 1, 2], 4) * round(box.width)
    frames = (
        replace(frame, image=np.roll(frame.image, shift, axis=1))
        for frame, shift in zip(_STILL, shifts, strict=False)
    )
    truth = [box.moved(shift, 0) for shift in shifts]
    return float(overlap(_follow(tracker, frames, box), truth).min())


def shape_error(tracker: AnyTracker) -> float:
    """After the width alone has grown by 60%: the larger relative error of width and height."""
    scene = replace(_STILL, length=121, travel=1.0, growth=(0.6, 0.0))
    last = _follow(tracker, scene, scene.box(0))[-1]
    return float(np.abs(last[2:] / scene.box(scene.length - 1)[2:] - 1).max())


def _follow(tracker: AnyTracker, frames: Iterable[Frame], box: Box) -> np.ndarray:
    return run_tracker(tracker, frames, np.array([box])).boxes
