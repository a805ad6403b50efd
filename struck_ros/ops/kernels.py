"""Kernel functions, and their weighted sums over support vectors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from struck_ros.ops.jit import jit

LINEAR, GAUSSIAN, INTERSECTION, CHI2 = range(4)
KERNELS = {"linear": LINEAR, "gaussian": GAUSSIAN, "intersection": INTERSECTION, "chi2": CHI2}

_f = np.float32


class Kernel(NamedTuple):
    """One on a part of the feature vector. Several are averaged."""

    kind: int
    start: int
    stop: int
    gamma: float = 0.0  # of the Gaussian


@jit
def similarity(kernels: np.ndarray, a: np.ndarray, b: np.ndarray) -> float:
    """`kernels` has a `Kernel` in each row."""
    total = 0.0
    for i in range(len(kernels)):
        start, stop = int(kernels[i, 1]), int(kernels[i, 2])
        total += float(_one(int(kernels[i, 0]), kernels[i, 3], a[start:stop], b[start:stop]))
    return total / len(kernels)


def expansion(
    kernels: Sequence[Kernel], parts: Sequence[np.ndarray], vectors: np.ndarray, betas: np.ndarray
) -> np.ndarray:
    """Each sample's sum of beta times `similarity`. `parts` has the samples' part per kernel."""
    total = np.zeros(len(parts[0]), _f)
    for (kind, start, stop, gamma), samples in zip(kernels, parts, strict=True):
        own = np.ascontiguousarray(vectors[:, start:stop])
        if kind == LINEAR:
            total += samples @ (betas @ own)
        elif kind == GAUSSIAN:
            total += _gaussian_expansion(gamma, samples, own, betas)
        else:
            total += _additive_expansion(kind, np.ascontiguousarray(samples), own, betas)
    return total / len(kernels)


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
    for first in range(0, len(samples), 8):  # so that each vector is loaded once for several
        for v in range(len(vectors)):
            for n in range(first, min(first + 8, len(samples))):
                scores[n] += betas[v] * _one(kind, 0.0, samples[n], vectors[v])
    return scores


@jit
def _one(kind: int, gamma: float, a: np.ndarray, b: np.ndarray) -> np.float32:
    total = _f(0)
    if kind == GAUSSIAN:
        for i in range(len(a)):
            total += (a[i] - b[i]) * (a[i] - b[i])
        return np.exp(_f(-gamma) * total)
    if kind == INTERSECTION:
        for i in range(len(a)):
            total += a[i] if a[i] < b[i] else b[i]
    elif kind == CHI2:
        for i in range(len(a)):
            total += _f(2) * a[i] * b[i] / (a[i] + b[i] + _f(1e-12))
    else:
        for i in range(len(a)):
            total += a[i] * b[i]
    return total
