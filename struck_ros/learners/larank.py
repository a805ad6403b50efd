"""Struck's structured-output SVM: LaRank with a budget.

A pattern is one frame's feature map; its outputs are the map's windows, and the middle one is the
true output. The dual is  -sum(loss * beta) - |w|^2 / 2  with  w = sum(beta * window), where each
pattern's betas sum to zero, the true output's is at most C and the others' are at most zero.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from struck_ros.learners.dual import (
    FREE,
    Dual,
    is_positive,
    move_beta,
    score,
    score_all,
    score_new_pattern,
    squared_distance,
    store_vector,
    truth,
)
from struck_ros.ops.jit import jit, subroutine
from struck_ros.ops.kernels import Kernel

MIN_GRADIENT_GAP = 1e-5
MIN_BETA = 1e-8


@dataclass(frozen=True)
class LaRankSettings:
    """The structured SVM's regularisation, its size, and the work that it does per frame."""

    c: float = 100.0
    """The SVM's C. Raising it lets one frame change the model more."""
    budget: int = 100
    """The most support vectors. Raising it remembers more, and takes longer."""
    reprocess_steps: int = 10
    """How many old patterns are searched for new support vectors when a pattern is added."""
    optimize_steps: int = 10
    """How many steps adjust the existing support vectors after each of those."""


class SupportVector(NamedTuple):
    """One window of one pattern, with its coefficient, which is above zero for the target."""

    pattern: int  # the slot that `LaRank.learn` returned
    row: int
    column: int
    beta: float


class LaRank:
    """Learns to rank each pattern's middle window above the others, by a margin of their loss.

    With `kernels`, a window is one cell and the outputs are one row.
    """

    def __init__(
        self,
        window_shape: tuple[int, int, int],
        loss: np.ndarray,
        settings: LaRankSettings,
        rng: np.random.Generator,
        kernels: Sequence[Kernel] = (),
    ) -> None:
        self.settings, self._rng = settings, rng
        self._loss = np.ascontiguousarray(loss, np.float64)
        rows, columns, channels = window_shape
        map_shape = (rows + loss.shape[0] - 1, columns + loss.shape[1] - 1, channels)
        slots = settings.budget + 2  # a step adds up to two before the budget is enforced
        table = (slots // 2, loss.size if kernels else 0)
        self._state = Dual(
            patterns=np.empty((slots // 2, *map_shape), np.float32),
            loss=np.empty((slots // 2, *loss.shape)),
            c=np.zeros(slots // 2),
            pattern=np.full(slots, FREE, np.int64),
            output=np.zeros(slots, np.int64),
            beta=np.zeros(slots),
            distance=np.zeros(slots),
            weights=np.zeros(window_shape, np.float32),
            kernels=np.array(kernels, float).reshape(-1, len(Kernel._fields)),
            similarities=np.zeros((slots, *table), np.float32),
            scores=np.zeros(table),
            scratch=np.zeros(loss.shape, np.float32),
        )

    @property
    def weights(self) -> np.ndarray:
        """With no kernels, a window's score is its dot product with these."""
        return self._state.weights

    def add(
        self, features: np.ndarray, importance: float = 1.0, loss: np.ndarray | None = None
    ) -> int:
        """ProcessNew. Returns the slot that the pattern took.

        `importance` multiplies this pattern's C, and `loss` takes the place of the usual one.
        """
        state = self._state
        slot = min(set(range(len(state.patterns))).difference(state.pattern.tolist()))
        state.patterns[slot], state.c[slot] = features, self.settings.c * importance
        state.loss[slot], state.scores[slot] = self._loss if loss is None else loss, 0
        _solve(state, slot, np.zeros((1, 1)), self.settings.budget)
        return slot

    def learn(self, features: np.ndarray, importance: float = 1.0) -> int:
        """`add`, then reprocess."""
        slot = self.add(features, importance)
        self.reprocess(self.settings.reprocess_steps)
        return slot

    def reprocess(self, steps: int) -> None:
        """Each step is one ProcessOld and some Optimize steps, on patterns drawn at random."""
        draws = self._rng.random((steps, 1 + self.settings.optimize_steps))
        _solve(self._state, FREE, draws, self.settings.budget)

    def expansion(self) -> tuple[np.ndarray, np.ndarray]:
        """The features and betas of the `support_vectors`, if the outputs are one row of cells."""
        state, used = self._state, self._state.pattern != FREE
        vectors = state.patterns[state.pattern[used], 0, state.output[used]]
        return vectors, state.beta[used].astype(np.float32)

    def kernel_matrix(self) -> np.ndarray:
        """Between the vectors of the `expansion`."""
        state, used = self._state, np.flatnonzero(self._state.pattern != FREE)
        if len(state.kernels):
            return state.similarities[used[:, None], state.pattern[used], state.output[used]]
        vectors, _ = self.expansion()
        return vectors @ vectors.T

    def support_vectors(self) -> list[SupportVector]:
        state = self._state
        columns = state.loss.shape[2]
        return [
            SupportVector(pattern, output // columns, output % columns, beta)
            for pattern, output, beta in zip(
                state.pattern.tolist(), state.output.tolist(), state.beta.tolist(), strict=True
            )
            if pattern != FREE
        ]


@jit
def _solve(state: Dual, new_pattern: int, draws: np.ndarray, budget: int) -> None:
    """Take an SMO step for each draw, on the new pattern or, if that is `FREE`, on a random one.

    The first step of each row of draws looks for a new support vector. One loop serves all three
    of LaRank's kinds of step, because each further call would take seconds to compile.
    """
    if new_pattern != FREE:
        score_new_pattern(state, new_pattern)
    for step in range(draws.shape[0]):
        for turn in range(draws.shape[1]):
            drawn = _random_pattern(state, draws[step, turn])
            pattern = drawn if new_pattern == FREE else new_pattern
            if pattern == FREE:
                return
            up, down = _extreme_support_vectors(state, pattern)
            _smo_step(state, pattern, up, _worst_output(state, pattern) if turn == 0 else down)
            _enforce_budget(state, budget)


@subroutine
def _gradient(state: Dual, pattern: int, output: int) -> float:
    return float(-state.loss[pattern].reshape(-1)[output] - score(state, pattern, output))


@subroutine
def _worst_output(state: Dual, pattern: int) -> int:
    """The output with the lowest gradient: the one that violates its margin most."""
    score_all(state, pattern)
    scores, loss, worst = state.scratch.reshape(-1), state.loss[pattern].reshape(-1), 0
    for output in range(len(scores)):
        if scores[output] + loss[output] > scores[worst] + loss[worst]:
            worst = output
    return worst


@subroutine
def _random_pattern(state: Dual, draw: float) -> int:
    """Every pattern has exactly one positive support vector, so drawing among those is fair."""
    count = 0
    for slot in range(len(state.pattern)):
        count += is_positive(state, slot)
    to_skip = int(draw * count)
    for slot in range(len(state.pattern)):
        to_skip -= is_positive(state, slot)
        if to_skip < 0:
            return int(state.pattern[slot])
    return FREE


@subroutine
def _extreme_support_vectors(state: Dual, pattern: int) -> tuple[int, int]:
    """The outputs with the highest gradient among those that may rise, and with the lowest."""
    up = down = truth(state)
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


@subroutine
def _bound(state: Dual, pattern: int, output: int) -> float:
    return float(state.c[pattern]) if output == truth(state) else 0.0


@subroutine
def _slot_of(state: Dual, pattern: int, output: int) -> int:
    """Return the support vector's slot, or a free one if it has none."""
    free = FREE
    for slot in range(len(state.pattern)):
        if state.pattern[slot] == pattern and state.output[slot] == output:
            return slot
        if state.pattern[slot] == FREE:
            free = slot
    return free


@subroutine
def _smo_step(state: Dual, pattern: int, up: int, down: int) -> None:
    """Move as much beta from output `down` to output `up` as raises the dual most."""
    gap = _gradient(state, pattern, up) - _gradient(state, pattern, down)
    if gap < MIN_GRADIENT_GAP:
        return
    rising = falling = FREE
    for output in up, down:
        rising, falling = falling, _slot_of(state, pattern, output)
        if state.pattern[falling] == FREE:
            store_vector(state, falling, pattern, output)
    unconstrained = gap / max(squared_distance(state, pattern, up, down), 1e-12)
    _transfer(
        state, falling, rising, min(unconstrained, _bound(state, pattern, up) - state.beta[rising])
    )


@subroutine
def _transfer(state: Dual, source: int, target: int, amount: float) -> None:
    """Move beta between two support vectors of one pattern, and drop those left with none."""
    pattern = state.pattern[source]
    move_beta(state, source, target, amount)
    positive = _slot_of(state, pattern, truth(state))
    remaining = 0
    for slot in range(len(state.pattern)):
        if state.pattern[slot] == pattern and slot != positive:
            if abs(state.beta[slot]) < MIN_BETA:
                state.beta[positive] += state.beta[slot]
                state.pattern[slot] = FREE
            else:
                remaining += 1
    if remaining == 0:
        state.pattern[positive] = FREE


@subroutine
def _enforce_budget(state: Dual, budget: int) -> None:
    """Fold into their positives the negative support vectors whose loss changes w least."""
    while True:
        count, cheapest, least = 0, FREE, np.inf
        for slot in range(len(state.pattern)):
            cost = state.beta[slot] * state.beta[slot] * state.distance[slot]
            count += state.pattern[slot] != FREE
            if state.pattern[slot] != FREE and state.beta[slot] < 0 and cost < least:
                cheapest, least = slot, cost
        if count <= budget:
            return
        positive = _slot_of(state, state.pattern[cheapest], truth(state))
        _transfer(state, cheapest, positive, state.beta[cheapest])
