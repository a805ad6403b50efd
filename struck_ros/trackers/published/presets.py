"""The variants that the papers name, and users' changes to them."""

from __future__ import annotations

import re
from dataclasses import asdict, dataclass, replace
from typing import Any

from struck_ros.features import FeatureType
from struck_ros.features.hog_colour import HogColour
from struck_ros.trackers.published import ModelSettings
from struck_ros.trackers.published.particles import PublishedParticles
from struck_ros.trackers.published.struck import PublishedStruck
from struck_ros.values import as_kind

_FCNT = PublishedParticles(600, 10.0, 0.004, 0.0, convnet=True, forest_weight=0.0)

PUBLISHED: dict[str, ModelSettings] = {
    "struck-haar": PublishedStruck(),
    "fkbHG100": PublishedStruck(),
    "fkbHI100": PublishedStruck("histogram", "intersection"),
    "fcH588": PublishedStruck("haar588"),
    "mklHGHI": PublishedStruck("haar+histogram", "gaussian+intersection"),
    "svm-baseline": PublishedStruck(structured=False),
    **{
        f"s{letters}{100 - reach}_{100 + reach}_1": PublishedStruck(
            features, kernel, min_scale=1 - reach / 100, max_scale=1 + reach / 100
        )
        for letters, features, kernel in (("HG", "haar", "gaussian"), ("RL", "raw", "linear"))
        for reach in (5, 3, 1)
    },
    **{
        f"lp{learning}_{search}": PublishedStruck(learning_radius=learning, search_radius=search)
        for learning, search in ((30, 30), (30, 60), (60, 60), (60, 90), (90, 60), (90, 90))
    },
    **{
        f"ro{reprocess}_{optimize}": PublishedStruck(reprocess=reprocess, optimize=optimize)
        for reprocess, optimize in ((5, 5), (5, 10), (10, 5), (15, 15))
    },
    "obli-raf": PublishedParticles(),
    "orth-raf": PublishedParticles(oblique=False),
    "fcnt": _FCNT,
    "hybrid-vgg16": replace(_FCNT, forest_weight=0.3),
}


@dataclass(frozen=True)
class PublishedSettings:
    """One of the papers' trackers, with the ConvNet's name and weights if it needs them."""

    model: ModelSettings
    backbone: str = ""
    weights: str = ""
    gallery_features: HogColour = HogColour()

    @property
    def model_features(self) -> list[FeatureType]:
        return self.model.feature_types(self.backbone, self.weights)

    @property
    def feature_types(self) -> list[FeatureType]:
        return [*self.model_features, self.gallery_features]


def changed(model: Any, changes: str) -> ModelSettings:
    """`changes` is like "budget=64,c=10"."""
    usual, values = asdict(model), {}
    for name, _, text in (each.partition("=") for each in re.findall(r"[^,;]+", changes.lower())):
        if (name := name.strip().replace("-", "_")) not in usual:
            raise ValueError(f"unknown setting {name!r}; choose from {', '.join(usual)}")
        values[name] = as_kind(name, text.strip(), type(usual[name]))
    return replace(model, **values)
