"""The named trackers."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from struck_ros.trackers.confidence import ConfidenceSettings
from struck_ros.trackers.dense import TrackerSettings
from struck_ros.trackers.forest_cue import ForestCueSettings
from struck_ros.trackers.heat_cue import HeatSettings
from struck_ros.trackers.palette_cue import PaletteSettings
from struck_ros.trackers.struck_cue import StruckSettings

DEFAULT_TRACKER = "struck"

# The ConvNet's peak survives changes of pose that the likeness does not, and falls on look-alikes.
_CONVNET_CONFIDENCE = ConfidenceSettings(
    peak_gain=6.0,
    height_gain=10.0,
    margin_gain=0.0,
    likeness_gain=2.0,
    origin_gain=3.0,
    jump_gain=-2.5,
    offset=-5.2,
    min_likeness=0.2,
    first_peak_share=1.0,
)

PRESETS = {
    "struck": TrackerSettings(cues=(StruckSettings(), PaletteSettings())),
    "hybrid": TrackerSettings(
        cues=(HeatSettings(), ForestCueSettings(weight=0.4)), confidence=_CONVNET_CONFIDENCE
    ),
    "fusion": TrackerSettings(
        cues=(HeatSettings(), StruckSettings(weight=0.4), ForestCueSettings(weight=0.1)),
        confidence=_CONVNET_CONFIDENCE,
        weighs_by_reliability=True,
    ),
}


def known_name(name: str, known: Iterable[str]) -> str:
    """The name as `known` spells it. Raises ValueError, listing those, if it is not among them."""
    spellings = {each.lower(): each for each in known}
    if name.strip().lower() not in spellings:
        raise ValueError(f"unknown tracker {name!r}; choose from {', '.join(spellings.values())}")
    return spellings[name.strip().lower()]


def preset(name: str, backbone: str = "", weights: str = "") -> TrackerSettings:
    """A named tracker's settings, with another backbone or weights file if it has a ConvNet."""
    settings = PRESETS[known_name(name, PRESETS)]

    def customised(cue: HeatSettings) -> HeatSettings:
        chosen = backbone or cue.features.backbone
        return replace(cue, features=replace(cue.features, backbone=chosen, weights=weights))

    cues = (customised(cue) if isinstance(cue, HeatSettings) else cue for cue in settings.cues)
    return replace(settings, cues=tuple(cues))
