"""The SVM's patterns and support vectors, and the scores that follow from them.

With no kernels, the model is an explicit weight vector. With kernels, it is a table of the score of
each stored output, and a pattern's map is one row of feature vectors.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from struck_ros.ops.jit import subroutine
from struck_ros.ops.kernels import similarities
from struck_ros.ops.maps import correlate_into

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
    scratch: np.ndarray  # (output rows, output columns), since the steps create no arrays


@subroutine
def truth(dual: Dual) -> int:
    return int(dual.scratch.size // 2)


@subroutine
def is_positive(dual: Dual, slot: int) -> bool:
    """Whether a slot holds a true output. Each pattern that is in use has exactly one such."""
    return bool(dual.pattern[slot] != FREE and dual.output[slot] == truth(dual))


@subroutine
def score(dual: Dual, pattern: int, output: int) -> float:
    if len(dual.kernels):
        return float(dual.scores[pattern, output])
    total, values = np.float32(0), dual.patterns.reshape(-1)
    for row in range(len(dual.weights)):
        weights, window = (
            dual.weights[row].reshape(-1),
            values[_start(dual, pattern, output, row) :],
        )
        for i in range(len(weights)):
            total += weights[i] * window[i]
    return float(total)


@subroutine
def score_all(dual: Dual, pattern: int) -> None:
    """Put the score of each of a pattern's outputs in `dual.scratch`."""
    if len(dual.kernels):
        for output in range(dual.scratch.size):
            dual.scratch[0, output] = dual.scores[pattern, output]
    else:
        correlate_into(dual.patterns[pattern], dual.weights, dual.scratch)


@subroutine
def squared_distance(dual: Dual, pattern: int, first: int, second: int) -> float:
    total = np.float32(0)
    if len(dual.kernels):
        outputs, value = dual.patterns[pattern, 0], dual.scratch[0, :1]
        for one, other, factor in (first, first, 1), (second, second, 1), (first, second, -2):
            similarities(dual.kernels, outputs[one], outputs[other : other + 1], value)
            total += np.float32(factor) * value[0]
        return float(total)
    values = dual.patterns.reshape(-1)
    for row in range(len(dual.weights)):
        a = values[_start(dual, pattern, first, row) :]
        b = values[_start(dual, pattern, second, row) :]
        for i in range(dual.weights[row].size):
            total += (a[i] - b[i]) * (a[i] - b[i])
    return float(total)


@subroutine
def score_new_pattern(dual: Dual, pattern: int) -> None:
    """Fill a new pattern's part of the tables, if there are kernels."""
    if not len(dual.kernels):
        return
    for slot in range(len(dual.pattern)):
        if dual.pattern[slot] != FREE:
            _compare(dual, slot, pattern)
            scores, values = dual.scores[pattern], dual.similarities[slot, pattern]
            for output in range(len(scores)):
                scores[output] += dual.beta[slot] * values[output]


@subroutine
def store_vector(dual: Dual, slot: int, pattern: int, output: int) -> None:
    dual.pattern[slot], dual.output[slot], dual.beta[slot] = pattern, output, 0.0
    dual.distance[slot] = squared_distance(dual, pattern, output, truth(dual))
    if len(dual.kernels):
        for other in range(len(dual.pattern)):
            if is_positive(dual, other):
                _compare(dual, slot, dual.pattern[other])


@subroutine
def move_beta(dual: Dual, source: int, target: int, amount: float) -> None:
    """Move beta between two support vectors of one pattern, and change the model to match."""
    dual.beta[target] += amount
    dual.beta[source] -= amount
    if len(dual.kernels):
        scores = dual.scores.reshape(-1)
        gained, lost = dual.similarities[target].reshape(-1), dual.similarities[source].reshape(-1)
        for i in range(len(scores)):
            scores[i] += amount * (gained[i] - lost[i])
        return
    pattern, step, values = dual.pattern[source], np.float32(amount), dual.patterns.reshape(-1)
    for row in range(len(dual.weights)):
        weights = dual.weights[row].reshape(-1)
        gained = values[_start(dual, pattern, dual.output[target], row) :]
        lost = values[_start(dual, pattern, dual.output[source], row) :]
        for i in range(len(weights)):
            weights[i] += step * (gained[i] - lost[i])


@subroutine
def _compare(dual: Dual, slot: int, pattern: int) -> None:
    vector = dual.patterns[dual.pattern[slot], 0, dual.output[slot]]
    similarities(dual.kernels, vector, dual.patterns[pattern, 0], dual.similarities[slot, pattern])


@subroutine
def _start(dual: Dual, pattern: int, output: int, row: int) -> int:
    """Return where one row of an output's window starts in the flattened patterns."""
    top, left = divmod(output, dual.loss.shape[2])
    _, rows, columns, channels = dual.patterns.shape
    return int(((pattern * rows + top + row) * columns + left) * channels)
