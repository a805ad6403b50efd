"""The SVM's patterns and support vectors, and the scores that follow from them.

With no kernels, the model is an explicit weight vector. With kernels, it is a table of the score of
each stored output, and a pattern's map is one row of feature vectors.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from struck_ros.ops.jit import jit
from struck_ros.ops.kernels import similarities
from struck_ros.ops.maps import correlate

FREE = -1


class Dual(NamedTuple):
    """The arrays of the structured SVM's dual problem, which the compiled steps change in place."""

    # By pattern slot:
    patterns: np.ndarray  # (map rows, map columns, channels)
    loss: np.ndarray  # (output rows, output columns); minus infinity rules an output out
    c: np.ndarray
    # By support vector slot:
    pattern: np.ndarray  # FREE in an unused slot
    output: np.ndarray  # flat index into the pattern's loss
    beta: np.ndarray
    distance: np.ndarray  # squared, from the window to its pattern's true one
    # The model:
    weights: np.ndarray  # (window rows, window columns, channels)
    kernels: np.ndarray
    similarities: np.ndarray  # (support vector slot, pattern slot, output)
    scores: np.ndarray  # (pattern slot, output)


@jit
def truth(dual: Dual) -> int:
    return int(dual.loss[0].size // 2)


@jit
def used_patterns(dual: Dual) -> np.ndarray:
    used = np.zeros(len(dual.patterns), np.bool_)
    for pattern in dual.pattern:
        if pattern != FREE:
            used[pattern] = True
    return used


@jit
def score(dual: Dual, pattern: int, output: int) -> float:
    if len(dual.kernels):
        return float(dual.scores[pattern, output])
    total = np.float32(0)
    for row in range(len(dual.weights)):
        weights, window = dual.weights[row].ravel(), _window_row(dual, pattern, output, row)
        for i in range(len(weights)):
            total += weights[i] * window[i]
    return float(total)


@jit
def all_scores(dual: Dual, pattern: int) -> np.ndarray:
    if len(dual.kernels):
        return dual.scores[pattern].astype(np.float32)
    return correlate(dual.patterns[pattern], dual.weights).ravel()


@jit
def squared_distance(dual: Dual, pattern: int, first: int, second: int) -> float:
    if len(dual.kernels):
        pair, values = (
            dual.patterns[pattern, 0][np.array([first, second])],
            np.empty((2, 2), np.float32),
        )
        for i in range(2):
            similarities(dual.kernels, pair[i], pair, values[i])
        return float(values[0, 0] + values[1, 1] - 2 * values[0, 1])
    total = np.float32(0)
    for row in range(len(dual.weights)):
        a, b = _window_row(dual, pattern, first, row), _window_row(dual, pattern, second, row)
        for i in range(len(a)):
            total += (a[i] - b[i]) * (a[i] - b[i])
    return float(total)


@jit
def store_pattern(dual: Dual, pattern: int, features: np.ndarray) -> None:
    target, source = dual.patterns[pattern].ravel(), features.ravel()
    for i in range(len(source)):
        target[i] = source[i]
    if len(dual.kernels):
        dual.scores[pattern] = 0
        for slot in range(len(dual.pattern)):
            if dual.pattern[slot] != FREE:
                _compare(dual, slot, pattern)
                for output in range(dual.scores.shape[1]):
                    dual.scores[pattern, output] += (
                        dual.beta[slot] * dual.similarities[slot, pattern, output]
                    )


@jit
def store_vector(dual: Dual, slot: int, pattern: int, output: int) -> None:
    dual.pattern[slot], dual.output[slot], dual.beta[slot] = pattern, output, 0.0
    dual.distance[slot] = squared_distance(dual, pattern, output, truth(dual))
    if len(dual.kernels):
        for other, is_used in enumerate(used_patterns(dual)):
            if is_used:
                _compare(dual, slot, other)


@jit
def move_beta(dual: Dual, source: int, target: int, amount: float) -> None:
    """Between two support vectors of one pattern."""
    dual.beta[target] += amount
    dual.beta[source] -= amount
    if len(dual.kernels):
        scores = dual.scores.ravel()
        gained, lost = dual.similarities[target].ravel(), dual.similarities[source].ravel()
        for i in range(len(scores)):
            scores[i] += amount * (gained[i] - lost[i])
        return
    pattern, step = dual.pattern[source], np.float32(amount)
    for row in range(len(dual.weights)):
        weights = dual.weights[row].ravel()
        gained = _window_row(dual, pattern, dual.output[target], row)
        lost = _window_row(dual, pattern, dual.output[source], row)
        for i in range(len(weights)):
            weights[i] += step * (gained[i] - lost[i])


@jit
def _compare(dual: Dual, slot: int, pattern: int) -> None:
    vector, outputs = (
        dual.patterns[dual.pattern[slot], 0, dual.output[slot]],
        dual.patterns[pattern, 0],
    )
    similarities(dual.kernels, vector, outputs, dual.similarities[slot, pattern])


@jit
def _window_row(dual: Dual, pattern: int, output: int, row: int) -> np.ndarray:
    top, left = divmod(output, dual.loss.shape[2])
    _, width, channels = dual.weights.shape
    return dual.patterns[pattern, top + row].ravel()[left * channels : (left + width) * channels]
