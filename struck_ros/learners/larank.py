"""Struck's structured-output SVM: LaRank with a budget, and an explicit weight vector.

A pattern is one frame's feature map; its outputs are the map's windows, and the middle one is the
true output. The dual is  -sum(loss * beta) - |w|^2 / 2  with  w = sum(beta * window), where each
pattern's betas sum to zero, the true output's is at most C and the others' are at most zero.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from struck_ros.ops.correlate import correlate
from struck_ros.ops.jit import jit

MIN_GRADIENT_GAP = 1e-5
MIN_BETA = 1e-8
_FREE = -1


@dataclass(frozen=True)
class LaRankSettings:
    c: float = 100.0
    budget: int = 100  # support vectors
    reprocess_steps: int = 10  # per pattern added
    optimize_steps: int = 10  # per reprocess step


class SupportVector(NamedTuple):
    pattern: int  # the slot that `LaRank.learn` returned
    row: int
    column: int
    beta: float


class _State(NamedTuple):
    """What the compiled steps work on. Support vectors sit in slots of the last four arrays."""

    loss: np.ndarray  # (output rows, output columns)
    patterns: np.ndarray  # (slots, map rows, map columns, channels)
    c: np.ndarray  # per pattern slot
    weights: np.ndarray  # (window rows, window columns, channels)
    pattern: np.ndarray  # _FREE in an unused slot
    output: np.ndarray  # flat index into `loss`
    beta: np.ndarray
    distance: np.ndarray  # squared, from the window to its pattern's true one


class LaRank:
    """Learns to rank each pattern's middle window above the others, by a margin of their loss."""

    def __init__(
        self,
        window_shape: tuple[int, int, int],
        loss: np.ndarray,
        settings: LaRankSettings,
        rng: np.random.Generator,
    ) -> None:
        self.settings = settings
        self._rng = rng
        rows, columns, channels = window_shape
        map_shape = (rows + loss.shape[0] - 1, columns + loss.shape[1] - 1, channels)
        slots = settings.budget + 2  # a step adds up to two before the budget is enforced
        self._state = _State(
            loss=np.ascontiguousarray(loss, np.float64),
            patterns=np.empty((slots // 2, *map_shape), np.float32),
            c=np.zeros(slots // 2),
            weights=np.zeros(window_shape, np.float32),
            pattern=np.full(slots, _FREE, np.int64),
            output=np.zeros(slots, np.int64),
            beta=np.zeros(slots),
            distance=np.zeros(slots),
        )

    @property
    def weights(self) -> np.ndarray:
        return self._state.weights

    def score(self, features: np.ndarray) -> np.ndarray:
        """The score of every window of a feature map."""
        return correlate(features, self._state.weights)

    def learn(self, features: np.ndarray, importance: float = 1.0) -> int:
        """Add a pattern (ProcessNew), then reprocess. Returns the slot that the pattern took.

        `importance` multiplies this pattern's C.
        """
        slot = _add_pattern(
            self._state, features, self.settings.c * importance, self.settings.budget
        )
        self.reprocess(self.settings.reprocess_steps)
        return slot

    def reprocess(self, steps: int) -> None:
        """Each step is one ProcessOld and some Optimize steps, on patterns drawn at random."""
        draws = self._rng.random((steps, 1 + self.settings.optimize_steps))
        _reprocess(self._state, draws, self.settings.budget)

    def support_vectors(self) -> list[SupportVector]:
        state = self._state
        columns = state.loss.shape[1]
        return [
            SupportVector(pattern, output // columns, output % columns, beta)
            for pattern, output, beta in zip(
                state.pattern.tolist(), state.output.tolist(), state.beta.tolist(), strict=True
            )
            if pattern != _FREE
        ]


@jit
def _add_pattern(state: _State, features: np.ndarray, c: float, budget: int) -> int:
    used = np.zeros(len(state.patterns), np.bool_)
    for pattern in state.pattern:
        if pattern != _FREE:
            used[pattern] = True
    slot = int(np.argmin(used))
    state.c[slot] = c
    target, source = state.patterns[slot].ravel(), features.ravel()
    for i in range(len(source)):
        target[i] = source[i]
    _smo_step(state, slot, _truth(state), _worst_output(state, slot))
    _enforce_budget(state, budget)
    return slot


@jit
def _reprocess(state: _State, draws: np.ndarray, budget: int) -> None:
    for step in range(draws.shape[0]):
        for turn in range(draws.shape[1]):
            pattern = _random_pattern(state, draws[step, turn])
            if pattern == _FREE:
                return
            up, down = _extreme_support_vectors(state, pattern)
            _smo_step(state, pattern, up, _worst_output(state, pattern) if turn == 0 else down)
            _enforce_budget(state, budget)


@jit
def _truth(state: _State) -> int:
    return int(state.loss.size // 2)


@jit
def _window_row(state: _State, pattern: int, output: int, row: int) -> np.ndarray:
    top, left = divmod(output, state.loss.shape[1])
    _, width, channels = state.weights.shape
    return state.patterns[pattern, top + row].ravel()[left * channels : (left + width) * channels]


@jit
def _gradient(state: _State, pattern: int, output: int) -> float:
    score = np.float32(0)
    for row in range(len(state.weights)):
        weights, window = state.weights[row].ravel(), _window_row(state, pattern, output, row)
        for i in range(len(weights)):
            score += weights[i] * window[i]
    return float(-state.loss.ravel()[output] - score)


@jit
def _distance(state: _State, pattern: int, first: int, second: int) -> float:
    total = np.float32(0)
    for row in range(len(state.weights)):
        a, b = _window_row(state, pattern, first, row), _window_row(state, pattern, second, row)
        for i in range(len(a)):
            total += (a[i] - b[i]) * (a[i] - b[i])
    return float(total)


@jit
def _worst_output(state: _State, pattern: int) -> int:
    """The output with the lowest gradient: the one that violates its margin most."""
    return int(np.argmax(correlate(state.patterns[pattern], state.weights) + state.loss))


@jit
def _random_pattern(state: _State, draw: float) -> int:
    """Every pattern has exactly one positive support vector, so drawing among those is fair."""
    truth = _truth(state)
    positives = np.nonzero((state.pattern != _FREE) & (state.output == truth))[0]
    return int(state.pattern[positives[int(draw * len(positives))]]) if len(positives) else _FREE


@jit
def _extreme_support_vectors(state: _State, pattern: int) -> tuple[int, int]:
    """The outputs with the highest gradient among those that may rise, and with the lowest."""
    up = down = _truth(state)
    highest, lowest = -np.inf, np.inf
    for slot in range(len(state.pattern)):
        if state.pattern[slot] == pattern:
            output = state.output[slot]
            gradient = _gradient(state, pattern, output)
            if gradient > highest and state.beta[slot] < _bound(state, pattern, output) - MIN_BETA:
                highest, up = gradient, output
            if gradient < lowest:
                lowest, down = gradient, output
    return up, down


@jit
def _bound(state: _State, pattern: int, output: int) -> float:
    return float(state.c[pattern]) if output == _truth(state) else 0.0


@jit
def _slot_of(state: _State, pattern: int, output: int) -> int:
    """The support vector's slot; a free one is taken for it if it has none."""
    free = _FREE
    for slot in range(len(state.pattern)):
        if state.pattern[slot] == pattern and state.output[slot] == output:
            return slot
        if state.pattern[slot] == _FREE:
            free = slot
    state.pattern[free], state.output[free], state.beta[free] = pattern, output, 0.0
    state.distance[free] = _distance(state, pattern, output, _truth(state))
    return free


@jit
def _smo_step(state: _State, pattern: int, up: int, down: int) -> None:
    """Move as much beta from output `down` to output `up` as raises the dual most."""
    gap = _gradient(state, pattern, up) - _gradient(state, pattern, down)
    if gap < MIN_GRADIENT_GAP:
        return
    rising, falling = _slot_of(state, pattern, up), _slot_of(state, pattern, down)
    unconstrained = gap / max(_distance(state, pattern, up, down), 1e-12)
    _transfer(
        state, falling, rising, min(unconstrained, _bound(state, pattern, up) - state.beta[rising])
    )


@jit
def _transfer(state: _State, source: int, target: int, amount: float) -> None:
    """Move beta between two support vectors of one pattern, and drop those left with none."""
    pattern, step = state.pattern[source], np.float32(amount)
    state.beta[target] += amount
    state.beta[source] -= amount
    for row in range(len(state.weights)):
        weights = state.weights[row].ravel()
        gained = _window_row(state, pattern, state.output[target], row)
        lost = _window_row(state, pattern, state.output[source], row)
        for i in range(len(weights)):
            weights[i] += step * (gained[i] - lost[i])
    positive = _slot_of(state, pattern, _truth(state))
    remaining = 0
    for slot in range(len(state.pattern)):
        if state.pattern[slot] == pattern and slot != positive:
            if abs(state.beta[slot]) < MIN_BETA:
                state.beta[positive] += state.beta[slot]
                state.pattern[slot] = _FREE
            else:
                remaining += 1
    if remaining == 0:
        state.pattern[positive] = _FREE


@jit
def _enforce_budget(state: _State, budget: int) -> None:
    """Fold into their positives the negative support vectors whose loss changes w least."""
    while np.count_nonzero(state.pattern != _FREE) > budget:
        cheapest, least = _FREE, np.inf
        for slot in range(len(state.pattern)):
            cost = state.beta[slot] ** 2 * state.distance[slot]
            if state.pattern[slot] != _FREE and state.beta[slot] < 0 and cost < least:
                cheapest, least = slot, cost
        positive = _slot_of(state, state.pattern[cheapest], _truth(state))
        _transfer(state, cheapest, positive, state.beta[cheapest])
