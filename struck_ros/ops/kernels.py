"""Kernel functions, and their weighted sums over support vectors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from struck_ros.ops.jit import jit, subroutine

LINEAR, GAUSSIAN, INTERSECTION, CHI2 = range(4)
KERNELS = {"linear": LINEAR, "gaussian": GAUSSIAN, "intersection": INTERSECTION, "chi2": CHI2}

_BLOCK = 12  # samples that stay in the CPU's first cache
_f = np.float32


class Kernel(NamedTuple):
    """An SVM kernel on one part of the feature vector. Several kernels are averaged."""

    kind: int
    start: int
    stop: int
    gamma: float = 0.0  # of the Gaussian


@subroutine
def similarities(
    kernels: np.ndarray, vector: np.ndarray, samples: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` with a vector's kernel value for each sample. `kernels` has a `Kernel` per row."""
    for i in range(len(out)):
        out[i] = 0
    for i in range(len(kernels)):
        kind, start, stop = int(kernels[i, 0]), np.uint64(kernels[i, 1]), np.uint64(kernels[i, 2])
        _accumulate(
            kind, _f(kernels[i, 3]), start, stop, vector, samples, _f(1 / len(kernels)), out
        )


class Expansion(NamedTuple):
    """A model as the sum of beta times the kernel with each support vector."""

    kernels: Sequence[Kernel]
    vectors: np.ndarray
    betas: np.ndarray

    def scores(self, parts: Sequence[np.ndarray]) -> np.ndarray:
        """Of some samples. `parts` has their features for each kernel."""
        total, betas = np.zeros(len(parts[0]), _f), self.betas
        for (kind, start, stop, gamma), samples in zip(self.kernels, parts, strict=True):
            own = np.ascontiguousarray(self.vectors[:, start:stop])
            if kind == LINEAR:
                total += samples @ (betas @ own)
            elif kind == GAUSSIAN:
                total += _gaussian_expansion(gamma, samples, own, betas)
            else:
                total += _additive_expansion(kind, np.ascontiguousarray(samples), own, betas)
        return total / len(self.kernels)


def _gaussian_expansion(
    gamma: float, samples: np.ndarray, vectors: np.ndarray, betas: np.ndarray
) -> np.ndarray:
    """With the norms factored out, the bulk is one matrix product and one exp."""
    products = (_f(2 * gamma) * vectors) @ samples.T
    weights = betas * np.exp(-gamma * np.einsum("vd,vd->v", vectors, vectors))
    norms = np.einsum("nd,nd->n", samples, samples)
    return (weights @ np.exp(products, out=products)) * np.exp(-gamma * norms)


@jit
def _additive_expansion(
    kind: int, samples: np.ndarray, vectors: np.ndarray, betas: np.ndarray
) -> np.ndarray:
    scores = np.zeros(len(samples), _f)
    length = np.uint64(samples.shape[1])
    for first in range(0, len(samples), _BLOCK):
        block, out = samples[first : first + _BLOCK], scores[first : first + _BLOCK]
        for v in range(len(vectors)):
            _accumulate(kind, _f(0), np.uint64(0), length, vectors[v], block, betas[v], out)
    return scores


@subroutine
def _accumulate(
    kind: int,
    gamma: np.float32,
    start: np.uint64,
    stop: np.uint64,
    vector: np.ndarray,
    samples: np.ndarray,
    weight: np.float32,
    out: np.ndarray,
) -> None:
    """Three samples at a time, so that each of the vector's values is loaded once for them all."""
    last = len(samples) - 1
    for n0 in range(0, len(samples), 3):
        n1, n2 = min(n0 + 1, last), min(n0 + 2, last)
        t0 = t1 = t2 = _f(0)
        for i in range(start, stop):
            t0 += _term(kind, vector[i], samples[n0, i])
            t1 += _term(kind, vector[i], samples[n1, i])
            t2 += _term(kind, vector[i], samples[n2, i])
        for k, total in enumerate((t0, t1, t2)):
            if n0 + k <= last:
                out[n0 + k] += weight * (np.exp(-gamma * total) if kind == GAUSSIAN else total)


@subroutine
def _term(kind: int, a: np.float32, b: np.float32) -> np.float32:
    if kind == GAUSSIAN:
        return (a - b) * (a - b)
    if kind == INTERSECTION:
        return a if a < b else b
    return _f(2) * a * b / (a + b + _f(1e-12)) if kind == CHI2 else a * b
