"""The forest as a general classifier, with scikit-learn's method names."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from struck_ros.learners.forest import ForestSettings, ObliqueForest
from struck_ros.learners.tree import Samples

_USUAL = ForestSettings(max_splits=255, nu=1.0, bootstrap=True, forces_splits=True)


class ForestClassifier:
    """The oblique forest as a classifier of any table of features, which it standardises first.

    Keyword settings are the fields of `ForestSettings`.
    """

    def __init__(self, seed: int = 0, **settings: Any) -> None:
        self._settings, self._seed = replace(_USUAL, **settings), seed
        self._forest: ObliqueForest | None = None

    @property
    def forest(self) -> ObliqueForest:
        if self._forest is None:
            raise RuntimeError("the classifier has not been fitted")
        return self._forest

    def fit(self, samples: ArrayLike, labels: ArrayLike) -> ForestClassifier:
        """Grow the trees afresh. `samples` has a row for each label."""
        values = _checked(samples, labels)
        self.classes_ = np.unique(np.asarray(labels))
        self._mean, spread = values.mean(axis=0), values.std(axis=0)
        self._scale = np.where(spread > 0, spread, 1)
        splits = max(min(self._settings.max_splits, len(values) - 1), 1)
        settings, rng = (
            replace(self._settings, max_splits=splits),
            np.random.default_rng(self._seed),
        )
        self._forest = ObliqueForest(values.shape[1], settings, rng, len(self.classes_))
        self._forest.fit(self._samples(values, labels))
        return self

    def partial_fit(self, samples: ArrayLike, labels: ArrayLike) -> ForestClassifier:
        """Move the planes and leaves. The first batch grows the trees, and must have each class."""
        if self._forest is None:
            return self.fit(samples, labels)
        self._forest.partial_fit(self._samples(_checked(samples, labels), labels))
        return self

    def predict_proba(self, samples: ArrayLike) -> np.ndarray:
        """A row per sample, and a column for each of `classes_`."""
        forest = self.forest
        values = self._standardised(_checked(samples))
        return np.column_stack([forest.predict(values, each) for each in range(len(self.classes_))])

    def predict(self, samples: ArrayLike) -> np.ndarray:
        best = self.predict_proba(samples).argmax(axis=1)
        return self.classes_[best]

    def _samples(self, values: np.ndarray, labels: ArrayLike) -> Samples:
        if len(unknown := np.setdiff1d(labels, self.classes_)):
            raise ValueError(f"the class {unknown[0]} was not in the first batch")
        numbers = np.searchsorted(self.classes_, labels)
        return Samples(self._standardised(values), numbers, np.ones(len(values)))

    def _standardised(self, values: np.ndarray) -> np.ndarray:
        if values.shape[1] != len(self._mean):
            raise ValueError(f"samples must have {len(self._mean)} features; got {values.shape[1]}")
        return np.ascontiguousarray((values - self._mean) / self._scale, np.float32)


def _checked(samples: ArrayLike, labels: ArrayLike | None = None) -> np.ndarray:
    values = np.asarray(samples, float)
    if values.ndim != 2 or not values.size or not np.isfinite(values).all():
        raise ValueError(f"samples must be a table of finite numbers; got shape {values.shape}")
    if labels is not None and np.shape(labels) != (len(values),):
        raise ValueError(f"{len(values)} samples need as many labels; got shape {np.shape(labels)}")
    return values
