"""The scores of each target's candidates."""

from collections.abc import Mapping

import numpy as np

from struck_ros.drawing.canvas import heat_colours, sheet, write
from struck_ros.targets.results import ModelSnapshot

_SIZE = 264, 264


def draw_score_maps(insights: Mapping[str, ModelSnapshot]) -> np.ndarray:
    panels = [heat_colours(snapshot.scores, _SIZE) for snapshot in insights.values()]
    for id, panel in zip(insights, panels, strict=True):
        write(panel, id, 0, 0)
    return sheet(panels, _SIZE)
