"""A generated scene with known truth: a textured target that moves, grows and is briefly hidden."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from struck_ros.geometry import Box
from struck_ros.sources import Frame

_PERIOD = 240  # The scene repeats without a jump after this many frames.
_HIDDEN_AT = 150  # The frame on which the cover is centred on the target.
_COVER_SPEED = 0.1  # In target heights a frame.
_COVER_SIZE = 1.8, 2.2  # In target widths and heights.
_TEXTURE_SIZE = 160


@dataclass(frozen=True)
class Scene:
    """Generated footage with a known true box. Iterating gives its frames.

    The target follows a figure of eight, which repeats every 240 frames.
    """

    size: tuple[int, int] = (640, 480)
    """The frame's width and height."""
    target_size: tuple[int, int] = (72, 56)
    """The target's width and height on the first frame."""
    length: int = _PERIOD
    """How many frames iterating gives."""
    seed: int = 0
    """Another seed gives other textures."""
    hides: bool = True
    """Whether another object covers the target around frame 150."""
    noise: float = 2.0
    """The standard deviation of the sensor's noise, in grey levels."""
    rate: float = 30.0
    """Frames a second. It changes only the stamps."""
    travel: float = 1.0
    """Scales the path. With 0 the target stays in the middle."""
    growth: tuple[float, float] = (0.6, 0.6)
    """The shares by which the width and the height have grown half way through."""

    def box(self, index: int) -> Box:
        """The target's true box on a frame."""
        turn = 2 * math.pi * index / _PERIOD
        across, down = (1 + each * (1 - math.cos(turn)) / 2 for each in self.growth)
        (width, height), (target_width, target_height) = self.size, self.target_size
        # A small target takes a short path, so that its speed in its own widths stays plausible.
        reach_x, reach_y = min(0.28 * width, 3 * target_width), min(0.2 * height, 2 * target_height)
        x = width / 2 - self.travel * reach_x * math.cos(turn)
        y = height / 2 - self.travel * reach_y * math.sin(2 * turn)
        return Box.around(x, y, target_width * across, target_height * down)

    def visible_share(self, index: int) -> float:
        """The share of the target that is not covered on a frame."""
        box, cover = self.box(index), self._cover(index)
        hidden = box.moved(-cover.x, -cover.y).clipped(cover.width, cover.height)
        return 1 - self.hides * hidden.width * hidden.height / (box.width * box.height)

    def image(self, index: int) -> np.ndarray:
        """A frame as an 8-bit BGR array."""
        background, target, cover, noise = self._textures
        image = background.copy()
        _paste(image, target, self.box(index))
        if self.hides:
            _paste(image, cover, self._cover(index))
        start = np.random.default_rng([self.seed, index]).integers(noise.size - image.size)
        grain = noise[start : start + image.size].reshape(image.shape)
        return cv2.add(image, grain, dtype=cv2.CV_8U)

    def __iter__(self) -> Iterator[Frame]:
        return (Frame(self.image(index), index / self.rate) for index in range(self.length))

    def _cover(self, index: int) -> Box:
        box = self.box(_HIDDEN_AT)
        drop = (index % _PERIOD - _HIDDEN_AT) * _COVER_SPEED * box.height
        return box.scaled(*_COVER_SIZE).moved(0, drop)

    @cached_property
    def _textures(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        rng = np.random.default_rng(self.seed)
        background = cv2.resize(_texture(rng, (640, 480), 160, (70, 170)), self.size)
        target = _texture(rng, (_TEXTURE_SIZE, _TEXTURE_SIZE), 30, (0, 256))
        cover = _texture(rng, (_TEXTURE_SIZE, _TEXTURE_SIZE), 60, (60, 100))
        noise = self.noise * rng.standard_normal(background.size + 10_000, np.float32)
        return background, target, cover, noise.round().astype(np.int8)


def _texture(
    rng: np.random.Generator, size: tuple[int, int], shapes: int, levels: tuple[int, int]
) -> np.ndarray:
    """Smooth colour under random discs and triangles."""
    blotches = rng.integers(*levels, (6, 8, 3)).astype(np.uint8)
    image = cv2.resize(blotches, size, interpolation=cv2.INTER_CUBIC)
    for shape in range(shapes):
        colour, centre = rng.integers(*levels, 3).tolist(), rng.integers(0, size)
        if shape % 2:
            cv2.circle(image, centre.tolist(), int(rng.integers(5, 22)), colour, -1, cv2.LINE_AA)
        else:
            corners = (centre + rng.integers(-45, 45, (3, 2))).astype(np.int32)
            cv2.fillConvexPoly(image, corners, colour, cv2.LINE_AA)
    return image


def _paste(image: np.ndarray, texture: np.ndarray, box: Box) -> None:
    """Draw a texture over a box, to a fraction of a pixel."""
    left, top, width, height = map(round, box.clipped(*image.shape[1::-1]))
    area = image[top : top + height, left : left + width]
    if area.size:
        sized = cv2.resize(
            texture, (round(box.width), round(box.height)), None, 0, 0, cv2.INTER_AREA
        )
        zoom_x, zoom_y = box.width / sized.shape[1], box.height / sized.shape[0]
        placing = np.array([[zoom_x, 0, box.x - left], [0, zoom_y, box.y - top]])
        area[:] = cv2.warpAffine(sized, placing, area.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
