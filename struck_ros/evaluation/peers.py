"""Other people's trackers, to compare with: OpenCV's, NanoTrack, VitTrack, and a user's own class.

Each has OpenCV's two methods, `init(frame, box)` and `update(frame)`. NanoTrack and VitTrack are
run here on ONNX Runtime, because OpenCV has neither before 4.7, cannot load NanoTrack v3, and
scales VitTrack's input wrongly.
"""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from importlib import import_module
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from struck_ros.errors import brief, install_advice
from struck_ros.geometry import Box, as_box, trackable_part
from struck_ros.ops.crop import to_bgr8
from struck_ros.targets.results import Estimate
from struck_ros.trackers.confidence import State

CSRT, NANO, VIT = "csrt", "nano", "vit"
OPENCV_CLASSES = {CSRT: "TrackerCSRT", "kcf": "TrackerKCF"}
NAMES = (*OPENCV_CLASSES, NANO, VIT)

_NO_SCORE = -1  # In OpenCV 5, trackers that have no score give this.
# The words in the names of each network's files, and where the files are published.
_WEIGHTS = {
    NANO: (
        ("backbone", "head"),
        "NanoTrack/models/nanotrackv3 at github.com/HonglinChu/SiamTrackers",
    ),
    VIT: (("vit",), "models/object_tracking_vittrack at github.com/opencv/opencv_zoo"),
}


def is_users_class(name: str) -> bool:
    """Whether a tracker's name has the form module:Class."""
    return ":" in name


def is_peer(name: str) -> bool:
    return name in NAMES or is_users_class(name)


def weights_files(name: str, places: Sequence[Path]) -> list[Path]:
    """The ONNX files that a peer needs, from among these files and folders."""
    if name not in _WEIGHTS:
        return []
    words, home = _WEIGHTS[name]
    files = {file for each in places for file in (each.glob("*.onnx") if each.is_dir() else [each])}
    found = [sorted(file for file in files if word in file.name.lower()) for word in words]
    for word, candidates in zip(words, found, strict=True):
        if len(candidates) != 1:
            raise ValueError(
                f"{name} needs one .onnx file with {word!r} in its name, and found "
                f"{', '.join(map(str, candidates)) or 'none'}. Get its weights from {home}, and "
                "give the files or their folder as --peer-weights"
            )
    return [candidates[0] for candidates in found]


class PeerTracker:
    """Gives a peer our trackers' interface. It keeps the last box when the peer reports a failure.

    The peer's `update` returns a box, None, or OpenCV's pair of a success flag and a box. Its
    confidence is what `getTrackingScore()` returns, or else 1 with a box and 0 without.
    """

    def __init__(self, name: str, weights: Sequence[Path] = ()) -> None:
        self._create = _factory(name, weights)
        with _failures_named("start"):
            self._tracker = self._create()
        if missing := [each for each in ("init", "update") if not hasattr(self._tracker, each)]:
            raise ValueError(f"{name} has no method called {missing[0]}")

    def init(self, frame: np.ndarray, box: Iterable[float]) -> Estimate:
        self._box = trackable_part(as_box(box), *frame.shape[1::-1])
        with _failures_named(f"start on the box {self._box}"):
            self._tracker = self._create()
            self._tracker.init(_as_bgr8(frame), tuple(round(value) for value in self._box))
        return Estimate(self._box, 1.0, State.TRACKING)

    def update(self, frame: np.ndarray, stamp: float | None = None) -> Estimate:
        with _failures_named(f"go on from the box {self._box}"):
            answer = self._tracker.update(_as_bgr8(frame))
            found, box = answer if answer is not None and len(answer) == 2 else (True, answer)
            box = as_box(box) if found and box is not None else None
            score = float(getattr(self._tracker, "getTrackingScore", lambda: 1)())
        if box is None or not all(map(math.isfinite, box)):
            return Estimate(self._box, 0.0, State.LOST)
        self._box = box
        score = 1.0 if score == _NO_SCORE else score
        return Estimate(box, min(score, 1.0) if score > 0 else 0.0, State.TRACKING)


class NanoTrack:
    """Honglin Chu's NanoTrack v2 or v3: a Siamese network that regresses a box from each cell."""

    _TEMPLATE, _SEARCH, _STRIDE = 127, 255, 16  # In pixels of the network's input.
    # The published settings, by the side of the score map, which tells v3 from v2: the penalty on
    # a change of shape, the weight of nearness to the last box, and the rate at which size adapts.
    _SETTINGS = ((15, (0.138, 0.455, 0.348)), (16, (0.15, 0.49, 0.385)))

    def __init__(self, backbone: Callable[..., list[np.ndarray]], head: Callable[..., Any]) -> None:
        self._backbone, self._head, self._score = backbone, head, 1.0

    def init(self, frame: np.ndarray, box: Sequence[float]) -> None:
        self._size = np.array(box[2:], float)
        self._centre, self._padding = box[:2] + (self._size - 1) / 2, cv2.mean(frame)
        self._template = self._features(frame, _with_context(self._size), self._TEMPLATE)

    def update(self, frame: np.ndarray) -> Box:
        scale = self._TEMPLATE / _with_context(self._size)
        search = self._features(frame, self._SEARCH / scale, self._SEARCH)
        logits, edges = (each[0] for each in self._head(self._template, search))
        cells = logits.shape[-1]
        penalty_gain, window_weight, rate = dict(self._SETTINGS)[cells]
        scores = 1 / (1 + np.exp(np.minimum(logits[0] - logits[1], 50)))
        sizes = (edges[:2] + edges[2:]) / scale
        growth = _with_context(sizes) / _with_context(self._size)
        stretch = sizes[0] / sizes[1] * self._size[1] / self._size[0]
        change = np.maximum(growth, 1 / growth) * np.maximum(stretch, 1 / stretch)
        likely = scores * np.exp(-(change - 1) * penalty_gain)
        window = np.outer(np.hanning(cells), np.hanning(cells))
        row, column = divmod(int(np.argmax(likely + window_weight * (window - likely))), cells)

        cell = (np.array([column, row]) - cells // 2) * self._STRIDE
        shift = (cell + (edges[2:, row, column] - edges[:2, row, column]) / 2) / scale
        size = self._size + rate * likely[row, column] * (sizes[:, row, column] - self._size)
        limits = frame.shape[1::-1]
        self._centre, self._size = (self._centre + shift).clip(0, limits), size.clip(10, limits)
        self._score = float(scores[row, column])
        return Box.around(*self._centre, *self._size)

    def getTrackingScore(self) -> float:
        return self._score

    def _features(self, frame: np.ndarray, side: float, pixels: int) -> np.ndarray:
        corner = np.floor(self._centre - round(side) / 2)
        return self._backbone(_square(frame, corner, round(side), pixels, self._padding))[0]


class VitTrack:
    """Pengyu Liu's VitTrack: a small vision transformer that predicts a centre and a size."""

    _MIN_SCORE = 0.2  # Below this, OpenCV reports a failure.
    _MEAN = 255 * np.array([0.485, 0.456, 0.406], np.float32)[:, None, None]
    _DEVIATION = 255 * np.array([0.229, 0.224, 0.225], np.float32)[:, None, None]

    def __init__(self, network: Callable[..., list[np.ndarray]]) -> None:
        self._network, self._score = network, 1.0

    def init(self, frame: np.ndarray, box: Sequence[float]) -> None:
        self._box = Box(*box)
        self._template = self._crop(frame, 2, 128)[0]

    def update(self, frame: np.ndarray) -> Box | None:
        search, corner, side = self._crop(frame, 4, 256)
        scores, sizes, offsets = (each[0] for each in self._network(self._template, search))
        cells = scores.shape[-1]
        window = np.hanning(cells + 2)[1:-1]
        scores = scores[0] * np.outer(window, window)
        row, column = divmod(int(scores.argmax()), cells)
        self._score = float(scores[row, column])
        if self._score < self._MIN_SCORE:
            return None
        centre = corner + side * ((column, row) + offsets[:, row, column]) / cells
        limits = np.array(frame.shape[1::-1])
        size = (side * sizes[:, row, column]).clip(2, 2 * limits)
        self._box = Box.around(*centre.clip(0, limits), *size)
        return self._box

    def getTrackingScore(self) -> float:
        """Rescaled so that VitTrack's own threshold is at one half, where ours is."""
        return float(np.interp(self._score, (0, self._MIN_SCORE, 1), (0, 0.5, 1)))

    def _crop(self, frame: np.ndarray, sizes: int, pixels: int) -> tuple[np.ndarray, Any, int]:
        """The network's input for a square of this many box sizes, with its corner and side."""
        side = math.ceil(sizes * math.sqrt(self._box.width * self._box.height))
        corner = np.round(np.subtract(self._box.centre, side / 2))
        return (_square(frame, corner, side, pixels) - self._MEAN) / self._DEVIATION, corner, side


def _with_context(size: np.ndarray) -> Any:
    """The side of the square that a Siamese tracker cuts around a width and a height."""
    margin = (size[0] + size[1]) / 2
    return np.sqrt((size[0] + margin) * (size[1] + margin))


def _square(
    frame: np.ndarray, corner: np.ndarray, side: int, pixels: int, padding: Sequence[float] = (0,)
) -> np.ndarray:
    """A padded square of the frame as a network's input of (1, 3, pixels, pixels)."""
    step = side / pixels
    placing = np.column_stack([step * np.eye(2), corner + (step - 1) / 2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    patch = cv2.warpAffine(frame, placing, (pixels, pixels), flags=flags, borderValue=padding)
    return cv2.dnn.blobFromImage(patch)


def _factory(name: str, weights: Sequence[Path]) -> Callable[[], Any]:
    """A function that makes a fresh tracker."""
    if name in _WEIGHTS:
        networks = map(_network, weights_files(name, weights))
        return partial(NanoTrack if name == NANO else VitTrack, *networks)
    if name in OPENCV_CLASSES:
        if not hasattr(cv2, OPENCV_CLASSES[name]):
            raise ImportError(
                f"{name} needs OpenCV's contrib build, which ROS ships. Outside ROS, run: pip "
                "uninstall opencv-python && pip install --force-reinstall --no-deps "
                "'opencv-contrib-python<5'"
            )
        name = f"cv2:{OPENCV_CLASSES[name]}"
    elif os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    module, _, path = name.partition(":")
    try:
        kind: Any = reduce(getattr, path.split("."), import_module(module))
    except Exception as error:  # The user's module may raise anything.
        raise ImportError(f"cannot import {path} from {module} ({brief(error)})") from error
    return getattr(kind, "create", kind)  # OpenCV's classes are made so.


def _network(file: Path) -> Callable[..., list[np.ndarray]]:
    """A function from an ONNX model's inputs to its outputs, both in the model's order."""
    try:
        import onnx
        import onnxruntime
    except ImportError as error:
        advice = install_advice("peers", "onnx")
        raise ImportError(f"{NANO} and {VIT} need ONNX. {advice}") from error
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = cv2.getNumThreads(), 3
    try:
        model = onnx.load(file)
        if "backbone" in file.name.lower():  # It is published for one size, and used at two.
            del model.graph.value_info[:]
            for end in (model.graph.input[0], model.graph.output[0]):
                for side in end.type.tensor_type.shape.dim[2:]:
                    side.dim_param = f"{end.name}_side"
        data = model.SerializeToString()
        session = onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"])
    except Exception as error:  # protobuf and ONNX Runtime share no narrower type.
        raise ValueError(f"cannot load {file} as an ONNX model ({brief(error)})") from error
    names = [each.name for each in session.get_inputs()]
    return lambda *inputs: session.run(None, dict(zip(names, inputs, strict=True)))


@contextmanager
def _failures_named(action: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Other people's code may raise anything.
        reason = f"OpenCV: {error.err}" if isinstance(error, cv2.error) else brief(error)
        raise ValueError(f"it could not {action} ({reason})") from error


def _as_bgr8(frame: np.ndarray) -> np.ndarray:
    """As OpenCV's own readers would give it, with no needless copy inside the timing."""
    return frame if frame.dtype == np.uint8 and frame.shape[2:] == (3,) else to_bgr8(frame)
