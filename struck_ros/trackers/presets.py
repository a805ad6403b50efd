"""The named trackers."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from struck_ros.features.convnet import ConvNet
from struck_ros.trackers.colour_cue import ColourSettings
from struck_ros.trackers.confidence import FITTED, ConfidenceSettings
from struck_ros.trackers.dense import TrackerSettings
from struck_ros.trackers.forest_cue import ForestCueSettings
from struck_ros.trackers.heat_cue import HeatSettings
from struck_ros.trackers.published.presets import PUBLISHED, PublishedSettings, changed
from struck_ros.trackers.struck_cue import StruckSettings

DEFAULT_TRACKER = "struck"

PRESETS = {
    "struck": TrackerSettings(
        cues=(StruckSettings(), ColourSettings()),
        cells=64,
        radius=13,
        motion_sigma=13.0,
        learning_interval=3,
    ),
    "hybrid": TrackerSettings(
        cues=(HeatSettings(), ForestCueSettings(weight=0.4)),
        confidence=ConfidenceSettings(models=FITTED / "hybrid.json"),
        first_peak_share=1.0,
    ),
    "fusion": TrackerSettings(
        cues=(HeatSettings(), StruckSettings(weight=0.4)),
        confidence=ConfidenceSettings(models=FITTED / "fusion.json"),
        first_peak_share=1.0,
    ),
}


NAMES = *PRESETS, *PUBLISHED


def known_name(name: str, known: Iterable[str]) -> str:
    """The name as `known` spells it, and any settings after its colon. May raise ValueError."""
    spellings = {each.lower(): each for each in known}
    base, colon, changes = (each.strip() for each in name.partition(":"))
    if base.lower() not in spellings:
        raise ValueError(f"unknown tracker {name!r}; choose from {', '.join(spellings.values())}")
    if colon and spellings[base.lower()] not in PUBLISHED:
        raise ValueError(f"{base} takes no settings after its name; only the papers' trackers do")
    return spellings[base.lower()] + colon + changes


def preset(name: str, backbone: str = "", weights: str = "") -> TrackerSettings | PublishedSettings:
    """A named tracker's settings, with another backbone or weights file if it has a ConvNet."""
    base, _, changes = known_name(name, NAMES).partition(":")
    if base in PUBLISHED:
        return PublishedSettings(changed(PUBLISHED[base], changes), backbone, weights)
    settings = PRESETS[base]
    if not (backbone or weights):
        return settings
    convnet = ConvNet(backbone or ConvNet.backbone, weights)
    cues = (
        replace(c, features=convnet) if isinstance(c, HeatSettings) else c for c in settings.cues
    )
    return replace(settings, cues=tuple(cues))
