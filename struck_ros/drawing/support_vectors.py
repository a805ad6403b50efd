"""What each target has learnt from: support vectors, training patches and heat maps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from struck_ros.drawing.canvas import GREEN, LINE_HEIGHT, RED, blank, heat_colours, sheet, write
from struck_ros.targets.results import ModelSnapshot
from struck_ros.trackers.cue import Evidence, WeightedPatch

_SIZE = 640, 480
_MAX_TILE = 96
_DUAL_SIDE = 140
_FAINTEST = 0.35  # the brightness of the lightest patch's border


def draw_support_vectors(insights: Mapping[str, ModelSnapshot]) -> np.ndarray:
    """Green borders mark the target and red ones the background; heavier is brighter and first."""
    panels = []
    for id, snapshot in insights.items():
        panel = blank(*_SIZE)
        bands = np.array_split(panel, len(snapshot.evidence))
        for band, evidence in zip(bands, snapshot.evidence, strict=True):
            _draw_evidence(band, id, evidence)
        panels.append(panel)
    return sheet(panels, _SIZE)


def _draw_evidence(band: np.ndarray, id: str, evidence: Evidence) -> None:
    write(band, f"{id}: {evidence.title}", 0, 0)
    area = band[LINE_HEIGHT:]
    if evidence.heat is not None:
        (patch, heat), side = evidence.heat, len(area)
        colours = heat_colours(heat, (side, side))
        area[:, :side] = cv2.addWeighted(cv2.resize(patch, (side, side)), 0.5, colours, 0.7, 0)
        area = area[:, side + 4 :]
    if evidence.kernel is not None and evidence.patches:
        _draw_dual(area[-_DUAL_SIDE:], evidence.kernel, [each.weight for each in evidence.patches])
        area = area[: -_DUAL_SIDE - 4]
    if evidence.patches:
        _draw_tiles(area, evidence.patches)


def _draw_dual(area: np.ndarray, kernel: np.ndarray, betas: Sequence[float]) -> None:
    """The kernel matrix, and beside it a bar for each beta, both from the highest beta down."""
    order, side = np.argsort(betas)[::-1], len(area)
    area[:, :side] = heat_colours(kernel[order][:, order], (side, side))
    lefts = np.linspace(side + 8, area.shape[1], len(order) + 1).astype(int).tolist()
    tops = side / 2 * (1 - np.take(betas, order) / np.abs(betas).max())
    for left, right, top in zip(lefts, lefts[1:], tops.tolist(), strict=False):
        colour = GREEN if top < side / 2 else RED
        cv2.rectangle(area, (left, side // 2), (right - 2, round(top)), colour, cv2.FILLED)


def _draw_tiles(area: np.ndarray, patches: Sequence[WeightedPatch]) -> None:
    width, height = _tile_size(area, patches[0].pixels, len(patches))
    columns = area.shape[1] // width
    ordered = sorted(patches, key=lambda patch: (patch.weight < 0, -abs(patch.weight)))
    heaviest = max(abs(patch.weight) for patch in patches) or 1.0
    for index, (pixels, weight) in enumerate(ordered):
        top, left = index // columns * height, index % columns * width
        tile = area[top + 1 : top + height - 1, left + 1 : left + width - 1]
        brightness = _FAINTEST + (1 - _FAINTEST) * abs(weight) / heaviest
        tile[:] = np.multiply(RED if weight < 0 else GREEN, brightness)
        inside = tile[3:-3, 3:-3]
        inside[:] = cv2.resize(pixels, inside.shape[1::-1])


def _tile_size(area: np.ndarray, example: np.ndarray, count: int) -> tuple[int, int]:
    """The largest tiles of the example's shape of which `count` fit."""
    shape = np.array(example.shape[1::-1]) / max(example.shape[:2])
    for side in range(_MAX_TILE, 0, -1):
        width, height = np.maximum(shape * side, 10).astype(int).tolist()
        if (area.shape[1] // width) * (area.shape[0] // height) >= count:
            break
    return width, height
