"""Struck as published: every whole-pixel shift in a disc is a candidate."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from struck_ros.features import Extractor, FeatureType
from struck_ros.features.boxwise import FEATURES, feature
from struck_ros.geometry import Box, overlap
from struck_ros.learners.binary_svm import BinarySvm
from struck_ros.learners.larank import LaRank, LaRankSettings
from struck_ros.ops.cpu import Ops
from struck_ros.ops.integrals import Boxes, Layout, Size, box_features, each_box
from struck_ros.ops.kernels import CHI2, INTERSECTION, KERNELS, LINEAR, Expansion, Kernel
from struck_ros.ops.threads import Later
from struck_ros.trackers.cue import Evidence, WeightedPatch
from struck_ros.values import check_ranges

_RINGS, _ANGLES = 5, 16
_MAX_NEGATIVE_OVERLAP = 0.5  # for the classification baseline
_LIMITS = {
    "search_radius": (1, 200),
    "learning_radius": (1, 200),
    "reprocess": (0, 1000),
    "optimize": (0, 1000),
    "c": (1e-6, 1e6),
    "budget": (2, 1000),
    "min_scale": (0.5, 1),
    "max_scale": (1, 2),
    "scale_step": (0.005, 1),
}


@dataclass(frozen=True)
class PublishedStruck:
    """The settings of Struck as its paper describes it."""

    features: str = "haar"
    """haar, haar588, raw or histogram. Several are joined by +, each with its own kernel."""
    kernel: str = "gaussian"
    """linear, gaussian, intersection or chi2, one for each of the features."""
    search_radius: int = 30
    """The largest shift in one frame, in pixels."""
    learning_radius: int = 60
    """Training samples are taken up to this many pixels from the target."""
    reprocess: int = 10
    """The solver's reprocess steps for each frame."""
    optimize: int = 10
    """Its optimize steps after each of those."""
    c: float = 100.0
    """The SVM's C. Raising it lets one frame change the model more."""
    budget: int = 100
    """The most support vectors. Raising it remembers more, and takes longer."""
    min_scale: float = 1.0
    """The smallest size that is tried, as a multiple of the last frame's."""
    max_scale: float = 1.0
    """The largest such size."""
    scale_step: float = 0.01
    """The step between those sizes."""
    structured: bool = True
    """Whether the SVM is structured, or else a binary classifier."""

    def __post_init__(self) -> None:
        check_ranges(self, _LIMITS)
        names, kinds = self.features.split("+"), self.kernel.split("+")
        if len(names) != len(kinds) or set(names) - set(FEATURES) or set(kinds) - set(KERNELS):
            raise ValueError(
                f"give features from {', '.join(FEATURES)} and as many kernels from "
                f"{', '.join(KERNELS)}, joined by +; got {self.features} and {self.kernel}"
            )
        for name, kind in zip(names, kinds, strict=True):
            if KERNELS[kind] in (INTERSECTION, CHI2) and name.startswith("haar"):
                raise ValueError(f"the {kind} kernel cannot take {name} features, which have signs")

    def kernels(self) -> list[Kernel]:
        kernels, start = [], 0
        for name, kind in zip(self.features.split("+"), self.kernel.split("+"), strict=True):
            length, _, gamma = feature(name)
            kernels.append(Kernel(KERNELS[kind], start, start := start + length, gamma))
        return kernels

    def feature_types(self, backbone: str, weights: str) -> list[FeatureType]:
        return []

    def start(
        self,
        frame: np.ndarray,
        box: Box,
        extractors: list[Extractor],
        ops: Ops,
        rng: np.random.Generator,
    ) -> StruckModel:
        return StruckModel(self, frame, box, ops, rng)


class StruckModel:
    """One target's kernel SVM, which scores every box within the search radius."""

    def __init__(
        self,
        settings: PublishedStruck,
        frame: np.ndarray,
        box: Box,
        ops: Ops,
        rng: np.random.Generator,
    ) -> None:
        self._ops = ops
        self._settings, self._box, self._kernels = settings, box, settings.kernels()
        self._features = [feature(name) for name in settings.features.split("+")]
        self._samples = _polar_grid(settings.learning_radius)
        shifts = np.arange(-settings.search_radius, settings.search_radius + 1)
        self._disc = shifts, np.sqrt(settings.search_radius**2 - shifts**2).astype(int)
        ends = (
            round((end - 1) / settings.scale_step)
            for end in (settings.min_scale, settings.max_scale)
        )
        steps = sorted(range(next(ends), next(ends) + 1), key=abs)  # A tie keeps the size.
        self._scales = [1 + step * settings.scale_step for step in steps]
        solver = LaRankSettings(settings.c, settings.budget, settings.reprocess, settings.optimize)
        length = self._kernels[-1].stop
        is_linear = [each.kind for each in self._kernels] == [LINEAR]
        if settings.structured:
            outputs = np.zeros((1, len(self._samples)))
            self._svm = LaRank(
                (1, 1, length), outputs, solver, rng, () if is_linear else self._kernels
            )
        else:
            self._svm = BinarySvm(self._kernels, solver, rng)
        self._sources: dict[int, tuple[Boxes, int | None]] = {}  # by pattern
        self._last: tuple[np.ndarray, np.ndarray] | None = None
        self.learn(frame)

    @property
    def scores(self) -> np.ndarray:
        if self._last is None:
            return np.zeros((3, 3), np.float32)
        runs, scores = self._last
        y, x = (each - each.min() for each in each_box(runs))
        picture = np.full((y.max() + 1, x.max() + 1), scores.min())
        picture[y, x] = scores
        return picture

    def locate(self, frame: np.ndarray, last: Box) -> Later[Box]:
        model, asked = Expansion(self._kernels, *self._svm.expansion()), []
        for scale in self._scales if len(model.betas) else ():
            box = last.scaled(scale, scale)
            corner, size = _in_pixels(box, frame)
            if scale != 1 and (min(box[2:]) < 4 or any(np.greater(box[2:], frame.shape[1::-1]))):
                continue
            runs = self._candidates(corner, size, frame)
            scores = self._ops.box_scores(Boxes.of(frame, runs, size), self._layouts(size), model)
            asked.append((box, runs, scores))

        return lambda: self._move_to_best(last, [(box, runs, each()) for box, runs, each in asked])

    def _move_to_best(self, last: Box, sizes: list[tuple[Box, np.ndarray, np.ndarray]]) -> Box:
        """Each size has its box, runs and scores. One whose scores are all equal says nothing."""
        self._box = last
        if telling := [each for each in sizes if np.ptp(each[2]) > 0]:
            box, runs, scores = max(telling, key=lambda each: each[2].max())
            top, left = (float(each[scores.argmax()]) for each in each_box(runs))
            self._box, self._last = Box(left, top, *box[2:]), (runs, scores)
        return self._box

    def learn(self, frame: np.ndarray) -> None:
        corner, size = _in_pixels(self._box, frame)
        wanted = corner + self._samples
        corners = wanted.clip(0, np.subtract(frame.shape[1::-1], size))
        is_inside, count = (corners == wanted).all(axis=1), len(corners)
        boxes = Boxes.of(frame, np.column_stack([corners[:, ::-1], np.ones(count, int)]), size)
        parts = [box_features(boxes, each) for each in self._layouts(size)]
        features = np.ascontiguousarray(np.hstack(parts))
        overlaps = overlap(np.hstack([corners, np.tile(size, (count, 1))]), (*corner, *size))
        if isinstance(self._svm, BinarySvm):
            negatives = np.flatnonzero(is_inside & (overlaps < _MAX_NEGATIVE_OVERLAP))
            for each in (count // 2, *negatives):
                pattern = self._svm.add_sample(features[each], each == count // 2)
                self._sources[pattern] = boxes, each
        else:
            loss = np.where(is_inside, 1 - overlaps, -np.inf)
            self._sources[self._svm.add(features[None], loss=loss[None])] = boxes, None
        self._svm.reprocess(self._settings.reprocess)

    def evidence(self) -> list[Evidence]:
        patches = []
        for pattern, _, output, beta in self._svm.support_vectors():
            boxes, sample = self._sources[pattern]
            pixels = boxes.pixels(output if sample is None else sample)
            patches.append(
                WeightedPatch(np.broadcast_to(pixels[..., None], (*pixels.shape, 3)), beta)
            )
        return [
            Evidence(f"{len(patches)} support vectors", patches, kernel=self._svm.kernel_matrix())
        ]

    def _layouts(self, size: Size) -> list[Layout]:
        return [each.layout(size) for each in self._features]

    def _candidates(self, corner: np.ndarray, size: Size, frame: np.ndarray) -> np.ndarray:
        """The runs of the disc that keep the box in the frame."""
        (left, top), (shifts, reaches) = corner, self._disc
        first = np.maximum(left - reaches, 0)
        last = np.minimum(left + reaches, frame.shape[1] - size[0])
        runs = np.column_stack([top + shifts, first, last - first + 1])
        return runs[(runs[:, 0] >= 0) & (runs[:, 0] <= frame.shape[0] - size[1])]


def _polar_grid(radius: int) -> np.ndarray:
    """Shifts (right, down) on rings, odd ones turned half a step, with no shift in the middle."""
    ring, step = np.mgrid[1 : _RINGS + 1, :_ANGLES]
    points = (radius * ring / _RINGS * np.exp(2j * np.pi * (step + ring % 2 / 2) / _ANGLES)).ravel()
    points = np.insert(points, len(points) // 2, 0)
    return np.column_stack([points.real, points.imag]).round().astype(int)


def _in_pixels(box: Box, frame: np.ndarray) -> tuple[np.ndarray, Size]:
    """The top-left corner and the size of the nearest whole-pixel box inside the frame."""
    height, width = frame.shape[:2]
    size = min(max(round(box.width), 1), width), min(max(round(box.height), 1), height)
    left, top = (
        min(max(round(box.x), 0), width - size[0]),
        min(max(round(box.y), 0), height - size[1]),
    )
    return np.array([left, top]), size
