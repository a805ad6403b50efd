"""Random training samples: two templates and a search crop, as a tracker would cut them.

A sample comes from three frames of a video, from an object of a still image in three poses, or
from any part of a picture. Parts teach the network to keep a box on a part, such as a face.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np

from struck_ros.box_network import BOX_PIXELS, SEARCH_PIXELS, TEMPLATE_PIXELS
from struck_ros.geometry import Box
from training.dataset import Dataset, Picture

MASK_CELLS = 24  # the side of the mask that the network learns beside the box

_VIDEO_SHARE, _PART_SHARE = 0.3, 0.17
_ABSENT_SHARE = 0.2
_DRIFTS = (0.09, 0.2), (0.09, 0.2), (0.09, 0.2), (0.16, 0.42)  # spreads of the shift and the size
_HIDDEN = 0.15  # A target of which less than this share is visible counts as absent.
_WHOLE_BOX = np.array([-0.5, -0.5, 0.5, 0.5])
_MESH = 8  # pixels between the points at which a pose is computed
_ANGLES = np.linspace(0, 2 * math.pi, 32, endpoint=False)
_CIRCLE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)


class Sample(NamedTuple):
    """Arrays and numbers for one sample, or tensors for a batch of them."""

    first: Any
    recent: Any
    search: Any
    edges: Any  # as the network gives them
    present: Any  # 1 or 0
    visible: Any  # the share of the target that nothing covers
    mask: Any  # the target's visible pixels in the search crop; -1 if they are not known


@dataclass(frozen=True)
class _Pose:
    """A bend along each axis, and then a linear map. Points are in box sizes from its centre."""

    matrix: np.ndarray
    waves: np.ndarray  # each axis's amplitude, frequency and phase

    def _bend(self, axis: int, points: np.ndarray) -> np.ndarray:
        amplitude, frequency, phase = self.waves[axis]
        return amplitude * np.sin(frequency * points[..., 1 - axis] + phase)

    def forward(self, points: np.ndarray) -> np.ndarray:
        points = points.copy()
        for axis in (0, 1):
            points[..., axis] += self._bend(axis, points)
        return points @ self.matrix.T

    def backward(self, points: np.ndarray) -> np.ndarray:
        (a, b), (c, d) = self.matrix
        points = points @ (np.array([[d, -c], [-b, a]]) / (a * d - b * c))
        for axis in (1, 0):
            points[..., axis] -= self._bend(axis, points)
        return points


@dataclass(frozen=True)
class _View:
    """The target at one moment, before it is cropped."""

    picture: Picture
    outline: np.ndarray  # points whose bounds are the true box, in any pose
    pose: _Pose
    is_cut_out: bool = False  # It is pasted on another background.
    is_part: bool = False  # The target is only a part of what the picture's mask covers.


class Sampler:
    def __init__(self, dataset: Dataset, rng: np.random.Generator) -> None:
        self._rng = rng
        self._videos = list(dataset.videos.values())
        self._groups = list(dataset.objects.values())
        self._backgrounds = [each for group in dataset.backgrounds.values() for each in group]
        if not (self._groups and self._backgrounds):
            raise ValueError("the training set needs both masks and backgrounds")
        self._noise = rng.normal(0, 32, (2 * SEARCH_PIXELS, 2 * SEARCH_PIXELS, 3)).astype(np.int8)

    def sample(self) -> Sample:
        rng, video, group = self._rng, -1, self._choice(self._groups)
        if self._videos and self._chance(_VIDEO_SHARE):
            video = int(rng.integers(len(self._videos)))
            views = self._video_views(self._videos[video])
        elif self._chance(_PART_SHARE / (1 - _VIDEO_SHARE)):
            views = self._part_views(self._choice(group))
        else:
            # The first folder should be the most varied, so it is used most.
            group = self._groups[0] if self._chance(0.45) else group
            picture = self._choice(group)
            views = self._object_views(self._repainted(picture) if self._chance(0.2) else picture)
        return self._composed(views, group, video)

    def _composed(self, views: list[_View], group: list[Picture], video: int) -> Sample:
        rng = self._rng
        # People draw boxes loosely or tightly, and the tracker should keep to their way.
        margin = np.exp(rng.normal(0.02, 0.1, 2)) if self._chance(0.25) else np.ones(2)
        error = self._box_error(*self._choice([(0.05, 0.07), (0.13, 0.16), (0.28, 0.25)]))
        if self._chance(0.08):  # The box has shrunk onto a part, or has spread far.
            error = np.clip(self._box_error(0.15, 0.5), -0.75, 0.9)
        recent_error = self._box_error(*self._choice([(0.015, 0.02), (0.04, 0.06)]))
        if self._chance(0.45):  # A box that has drifted is wrong alike in both crops.
            drift = np.clip(self._box_error(*self._choice(_DRIFTS)), -0.7, 0.8)
            error, recent_error = 0.5 * error + drift, recent_error + drift
        absence = self._choice([1, 2, 2, 3, 3]) if self._chance(_ABSENT_SHARE) else 0
        if absence == 1:
            error[:2] = self._choice(_SQUARE) * rng.uniform(1.6, 2.0) * np.exp(error[2:])
        elif absence == 2:
            views[2] = self._stranger(views[2], group, video)
            if self._chance(0.15):  # The box went over to the stranger a while ago.
                views[1] = replace(views[2], pose=self._pose(views[2].pose.matrix, 0.3))
        else:
            error[:2] = np.clip(error[:2], -0.85 * np.exp(error[2:]), 0.85 * np.exp(error[2:]))

        scene = self._scene(views[0], group)
        first, *_ = self._crop(
            views[0], margin, self._box_error(0.01, 0.012), TEMPLATE_PIXELS, scene
        )
        recent, *_ = self._crop(views[1], margin, recent_error, TEMPLATE_PIXELS, scene)
        search, mask, edges = self._crop(views[2], margin, error, SEARCH_PIXELS, scene)
        if self._chance(0.1):
            self._cover(recent, group, _WHOLE_BOX, rng.uniform(0.1, 0.8))
        visible = 1.0
        if absence == 3 or self._chance(0.22):
            distance = rng.uniform(0, 0.15) if absence == 3 else rng.uniform(0.25, 0.95)
            seed = int(rng.integers(2**32))  # It chooses the cover.
            cover = self._seeded(seed)._cover(search, group, edges, distance)
            if self._chance(0.3):  # A slow crosser is in the recent template too.
                self._seeded(seed)._cover(recent, group, _WHOLE_BOX, distance + 0.45)
            whole = mask if mask is not None else _filled(edges)
            visible = 1 - float((whole * cover).sum() / max(whole.sum(), 1.0))
            mask = None if mask is None else mask * (1 - cover)
        if not absence and self._chance(0.07):
            edges = self._cut_by_frame(search, edges)
            mask = None
        present = absence not in (1, 2) and visible > _HIDDEN
        if not present:
            mask = np.zeros((SEARCH_PIXELS, SEARCH_PIXELS), np.float32)
        cells = MASK_CELLS, MASK_CELLS
        first, recent, search = self._photographed([first, recent, search], video >= 0)
        return Sample(
            first,
            first if self._chance(0.12) else recent,
            search,
            edges.astype(np.float32),
            float(present),
            visible * present,
            np.full(cells, -1, np.float32)
            if mask is None
            else cv2.resize(mask, cells, interpolation=cv2.INTER_AREA),
        )

    # What is seen

    def _video_views(self, frames: list[Picture]) -> list[_View]:
        rng = self._rng
        now, first = rng.integers(len(frames), size=2)
        recent = min(max(now + round(rng.normal(0, 5)), 0), len(frames) - 1)
        shared = self._any_quarter_turn(0.15)
        return [
            _View(frames[index], _outline(frames[index].box, 4), self._pose(shared, 0.12))
            for index in (first, recent, now)
        ]

    def _object_views(self, picture: Picture) -> list[_View]:
        assert picture.mask is not None
        contours = cv2.findContours(picture.mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        points = np.concatenate(contours)[:, 0] + 0.5
        outline = (points - picture.box.centre) / _size(picture.box)
        strength = self._choice([0.3, 1.0, 1.0, 1.6])
        return self._posed(_View(picture, outline, self._pose(np.eye(2), 0)), strength)

    def _repainted(self, picture: Picture) -> Picture:
        """A new object: this one's outline, filled from another picture."""
        assert picture.mask is not None
        rng, paint = self._rng, self._choice(self._backgrounds)
        turn = _rotation(rng.uniform(0, 2 * math.pi)) * math.exp(rng.uniform(-1.0, 0.8))
        start = rng.uniform(0.3, 0.7, 2) * paint.box[2:] - turn @ picture.box.centre
        pixels = cv2.warpAffine(
            paint.pixels,
            np.column_stack([turn, start]),
            picture.mask.shape[::-1],
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REFLECT,
        )
        return picture._replace(pixels=cv2.copyTo(pixels, picture.mask, picture.pixels.copy()))

    def _part_views(self, whole: Picture) -> list[_View]:
        rng = self._rng
        picture = whole if self._chance(0.5) else self._choice(self._backgrounds)
        if picture.mask is None:
            size = rng.uniform(24, 90)
            centre = rng.uniform(0.25, 0.75, 2) * picture.box[2:]
        else:
            size = max(rng.uniform(0.2, 0.6) * _size(picture.box), 14)
            rows, columns = np.nonzero(picture.mask[::2, ::2])
            # Rows come in order, so the first few points are on a head.
            index = rng.integers(len(rows) // 10 + 1 if self._chance(0.4) else len(rows))
            centre = np.array([2 * columns[index], 2 * rows[index]])
        aspect = math.exp(rng.normal(0, 0.2))
        picture = picture._replace(
            box=Box.around(centre[0], centre[1], size * aspect, size / aspect)
        )
        view = _View(picture, _outline(picture.box, 2), self._pose(np.eye(2), 0), is_part=True)
        return self._posed(view, self._choice([0.2, 0.5, 0.9]))

    def _posed(self, view: _View, strength: float) -> list[_View]:
        """The first template's pose is far from the search crop's, and the recent one's is near."""
        now = self._pose(self._any_quarter_turn(0.08), strength)
        change = self._pose(np.eye(2), 0.45 * strength)
        waves = now.waves + change.waves * (1, 0, 0.2)
        recent = _Pose(change.matrix @ now.matrix, waves)
        turn = np.diag([-1, 1]) if self._chance(0.15 * strength) else np.eye(2)
        if self._chance(0.06 * strength):
            turn = _rotation(self._rng.uniform(-math.pi, math.pi))
        first = self._pose(turn @ now.matrix, strength)
        is_cut_out = view.picture.mask is not None and self._chance(0.6)
        first_is_cut_out = view.picture.mask is not None and (is_cut_out or self._chance(0.6))
        return [
            replace(view, pose=first, is_cut_out=first_is_cut_out),
            replace(view, pose=recent, is_cut_out=is_cut_out),
            replace(view, pose=now, is_cut_out=is_cut_out),
        ]

    def _stranger(self, view: _View, group: list[Picture], video: int) -> _View:
        """Another object of the same kind, where the target is expected."""
        if video >= 0 and len(self._videos) > 1 and self._chance(0.5):
            other = (video + self._rng.integers(1, len(self._videos))) % len(self._videos)
            return self._video_views(self._videos[other])[2]
        stranger = self._object_views(self._choice(group))[2]
        return replace(stranger, pose=view.pose, is_cut_out=view.is_cut_out)

    def _pose(self, start: np.ndarray, strength: float) -> _Pose:
        turn, stretch, shear, *amplitudes = self._rng.normal(0, strength, 5)
        stretched = np.array([[math.exp(0.13 * stretch), 0.09 * shear], [0, 1]])
        frequencies, phases = self._rng.uniform(2, 7, 2), self._rng.uniform(0, 2 * math.pi, 2)
        waves = np.stack([0.04 * np.array(amplitudes), frequencies, phases], axis=1)
        return _Pose(_rotation(0.16 * turn) @ stretched @ start, waves)

    def _any_quarter_turn(self, chance: float) -> np.ndarray:
        turns = self._rng.integers(1, 4) if self._chance(chance) else 0
        return _rotation(turns * math.pi / 2) @ np.diag([self._choice([-1, 1]), 1])

    # How it is cropped

    def _box_error(self, shift: float, growth: float) -> np.ndarray:
        """A box's shift in true sizes, and the logarithms of its width's and height's errors."""
        right, down, both, wider, higher = self._rng.normal(size=5)
        sizes = 0.7 * growth * (both + wider), 0.7 * growth * (both + higher)
        return np.array([shift * right, shift * down, *sizes])

    def _scene(self, target: _View, group: list[Picture]) -> _Scene:
        rng = self._rng
        background = self._choice(self._backgrounds)
        centre = rng.uniform(0.2, 0.8, 2) * background.box[2:]
        neighbours = []
        for _ in range(self._choice([0, 0, 1, 1, 2])):
            is_twin = target.picture.mask is not None and not target.is_part and self._chance(0.25)
            place = self._choice(_SQUARE) * rng.uniform(0.7, 1.4)
            neighbours.append((target.picture if is_twin else self._choice(group), place))
        return _Scene(background.pixels, centre, math.exp(rng.uniform(-1.2, 0.6)), neighbours)

    def _crop(
        self, view: _View, margin: np.ndarray, error: np.ndarray, side: int, scene: _Scene
    ) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
        """The crop around a box with this error, the target's mask, and the true box's edges."""
        rng, picture = self._rng, view.picture
        outline = view.pose.forward(view.outline)
        low, high = outline.min(axis=0), outline.max(axis=0)
        size, growth = (high - low) * margin, np.exp(error[2:])
        points = (low + high) / 2 + (error[:2] + _mesh(side) * growth) * size
        source = view.pose.backward(points) * _size(picture.box) + picture.box.centre - 0.5
        # The mesh is a cell larger on each side, because resizing does not extrapolate.
        fine = cv2.resize(source.astype(np.float32), (side + 2 * _MESH,) * 2)
        across, down = cv2.split(fine[_MESH:-_MESH, _MESH:-_MESH])
        border = cv2.BORDER_REFLECT if self._chance(0.5) else cv2.BORDER_REPLICATE
        pixels = cv2.remap(picture.pixels, across, down, cv2.INTER_LINEAR, borderMode=border)
        edges = np.concatenate([(-0.5 - error[:2]) / growth, (0.5 - error[:2]) / growth])
        if picture.mask is None:
            return pixels, None, edges
        warped = cv2.remap(picture.mask, across, down, cv2.INTER_LINEAR) * np.float32(1 / 255)
        mask = cv2.GaussianBlur(warped, (3, 3), 0.6)
        behind = pixels.copy()
        if view.is_cut_out:
            steps = scene.zoom * np.sqrt(size / size[::-1]) * growth
            start = scene.centre + rng.normal(0, 14, 2) * steps - steps * side / 2
            behind = _warped(scene.background, steps, start, side, cv2.BORDER_REFLECT)
        for neighbour, place in scene.neighbours if view.is_cut_out or self._chance(0.3) else []:
            place = (place + rng.normal(0, 0.12, 2) - error[:2]) / growth
            if np.abs(place).max() > np.abs(edges[:2] + edges[2:]).max() / 2 + 0.2:
                self._paste(behind, neighbour, place, rng.uniform(0.8, 1.2) / growth)
        pixels = cv2.blendLinear(pixels, behind, mask, 1 - mask)
        return pixels, mask * _filled(edges, side) if view.is_part else mask, edges

    def _paste(
        self, crop: np.ndarray, picture: Picture, place: np.ndarray, size: np.ndarray
    ) -> np.ndarray:
        """Draw an object on a crop, and return its opacity. Place and size are in box sizes."""
        assert picture.mask is not None
        side = len(crop)
        steps = np.array(picture.box[2:]) / (size * BOX_PIXELS) * (self._choice([-1, 1]), 1)
        start = picture.box.centre - steps * (side / 2 + place * BOX_PIXELS)
        opacity = _warped(picture.mask, steps, start, side) * np.float32(1 / 255)
        opacity = cv2.GaussianBlur(opacity, (3, 3), 0.6)
        pixels = _warped(picture.pixels, steps, start, side, cv2.BORDER_REPLICATE)
        crop[:] = cv2.blendLinear(pixels, crop, opacity, 1 - opacity)
        return opacity

    def _cover(
        self, crop: np.ndarray, group: list[Picture], edges: np.ndarray, distance: float
    ) -> np.ndarray:
        """Put an object, a wall or a pole in front of the target, and return its opacity."""
        rng, size = self._rng, edges[2:] - edges[:2]
        place = (edges[:2] + edges[2:]) / 2 + distance * size * self._choice(_SQUARE)
        if self._chance(0.65):
            growth = rng.uniform(0.9, 1.5) + 0.4 * (distance < 0.15)
            is_filmed = self._videos and self._chance(0.35)
            front = _oval(self._choice(self._choice(self._videos))) if is_filmed else None
            return self._paste(crop, front or self._choice(group), place, size * growth)
        pixels = self._choice(self._backgrounds).pixels
        left, top = (rng.uniform(0, 0.6, 2) * pixels.shape[1::-1]).astype(int)
        patch = pixels[top : top + 64, left : left + 64]
        wall = Picture(
            patch, Box(0, 0, *patch.shape[1::-1]), np.full(patch.shape[:2], 255, np.uint8)
        )
        width = rng.uniform(0.1, 0.35) if distance > 0.15 and self._chance(0.4) else 1.3
        return self._paste(crop, wall, place, size * rng.permutation([width, rng.uniform(1.3, 3)]))

    def _cut_by_frame(self, crop: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """Repeat the pixels past a line, as at a frame's edge. Returns the box inside the frame."""
        side = int(self._rng.integers(4))
        axis, sign = side % 2, 1 if side < 2 else -1
        line = edges[side] + sign * self._rng.uniform(-0.3, 0.45) * (edges[axis + 2] - edges[axis])
        index = min(max(round(SEARCH_PIXELS / 2 + line * BOX_PIXELS), 1), SEARCH_PIXELS - 2)
        lines = crop.swapaxes(0, 1 - axis)
        lines[np.s_[:index] if side < 2 else np.s_[index:]] = lines[index]
        cut = edges.copy()
        cut[side] = sign * max(sign * line, sign * edges[side])
        return cut

    # How the camera shows it

    def _photographed(self, crops: list[np.ndarray], is_video: bool) -> list[np.ndarray]:
        rng = self._rng
        colours = np.eye(3)[rng.permutation(3)] if self._chance(0.35) else np.eye(3)
        saturation = 0.0 if self._chance(0.17) else rng.uniform(0.4, 1.25)
        colours = saturation * colours + (1 - saturation) * rng.dirichlet([8, 8, 8])
        contrast = rng.uniform(0.3 if self._chance(0.3) else 0.75, 1.2)
        if self._chance(0.04 if saturation else 0.3):  # as a thermal camera may show it
            contrast = -contrast
        level = 128 + rng.normal(0, 18)
        is_small = self._chance(0.12 if is_video else 0.35)
        resolution = np.minimum(rng.uniform(0.22, 0.8) * np.exp(rng.normal(0, 0.2, 2)), 1)
        noise = abs(rng.normal(0, 0.08))
        results = []
        for number, crop in enumerate(crops):
            change, side = (1.0 if number == 0 else 0.35) * self._choice([0.3, 1.0, 2.0]), len(crop)
            tint = rng.normal(0, 0.04, (3, 1)) * (saturation > 0)
            matrix = contrast * np.exp(change * (rng.normal(0, 0.16) + tint)) * colours
            offset = level + change * rng.normal(0, 12) - 128 * matrix.sum(axis=1, keepdims=True)
            crop = cv2.transform(crop, np.hstack([matrix, offset]))
            if self._chance(0.14 if number else 0.05):
                crop = cv2.filter2D(crop, -1, _streak(rng.integers(2, 8), rng.integers(8)))
            if is_small or self._chance(0.05):
                shares = np.minimum(resolution * math.exp(change * rng.normal(0, 0.2)), 1)
                size = np.maximum(shares * side, 8).astype(int).tolist()
                crop = cv2.resize(cv2.blur(crop, (3, 3)) if shares.max() < 0.5 else crop, size)
            top, left = rng.integers(SEARCH_PIXELS, size=2)
            grain = self._noise[top : top + crop.shape[0], left : left + crop.shape[1]]
            crop = cv2.addWeighted(crop, 1, grain, noise, 0, dtype=cv2.CV_8U)
            results.append(cv2.resize(crop, (side, side)))
        return results

    def _seeded(self, seed: int) -> Sampler:
        """Return a copy whose random choices follow from the seed."""
        other = copy(self)
        other._rng = np.random.default_rng(seed)
        return other

    def _chance(self, probability: float) -> bool:
        return self._rng.random() < probability

    def _choice(self, items: Sequence[Any] | np.ndarray) -> Any:
        return items[int(self._rng.integers(len(items)))]


class _Scene(NamedTuple):
    """What stays around a cut-out object from crop to crop."""

    background: np.ndarray
    centre: np.ndarray
    zoom: float
    neighbours: list[tuple[Picture, np.ndarray]]  # with their places, in box sizes


_SQUARE = _CIRCLE / np.abs(_CIRCLE).max(axis=1, keepdims=True)


def _size(box: Box) -> float:
    return math.sqrt(box.width * box.height)


def _outline(box: Box, power: int) -> np.ndarray:
    """The ellipse in a box for a power of 2, and a shape nearer to the box for a higher one."""
    return np.sign(_CIRCLE) * np.abs(_CIRCLE) ** (2 / power) * box[2:] / (2 * _size(box))


def _oval(picture: Picture) -> Picture:
    """Give a video's target a rough mask, so that it can cover another one."""
    mask = np.zeros(picture.pixels.shape[:2], np.uint8)
    points = _outline(picture.box, 3) * _size(picture.box) + picture.box.centre
    return picture._replace(mask=cv2.fillConvexPoly(mask, points.round().astype(np.int32), (255,)))


def _rotation(angle: float) -> np.ndarray:
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])


@cache
def _mesh(side: int) -> np.ndarray:
    steps = (np.arange(-1, side // _MESH + 1) * _MESH + _MESH / 2 - side / 2) / BOX_PIXELS
    return np.stack(np.meshgrid(steps, steps), axis=-1)


def _filled(edges: np.ndarray, side: int = SEARCH_PIXELS) -> np.ndarray:
    left, top, right, bottom = np.clip(side / 2 + edges * BOX_PIXELS, 0, side).round().astype(int)
    mask = np.zeros((side, side), np.float32)
    mask[top:bottom, left:right] = 1
    return mask


def _warped(
    image: np.ndarray, steps: np.ndarray, start: np.ndarray, side: int, border: int = 0
) -> np.ndarray:
    matrix = np.array([[steps[0], 0, start[0]], [0, steps[1], start[1]]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, matrix, (side, side), flags=flags, borderMode=border)


@cache
def _streak(reach: int, eighths: int) -> np.ndarray:
    """A kernel for motion blur, at an angle of so many eighths of a half turn."""
    kernel = np.zeros((2 * reach + 1,) * 2, np.float32)
    end = np.round(reach * _CIRCLE[2 * eighths]).astype(int)
    cv2.line(kernel, (reach - end).tolist(), (reach + end).tolist(), 1.0)
    return kernel / kernel.sum()
