"""Weighted sums of a kernel over support vectors, with nothing stored per pair."""

import torch
import triton
import triton.language as tl

from struck_ros.ops.cuda.jit import kernel
from struck_ros.ops.kernels import GAUSSIAN, INTERSECTION, LINEAR, Kernel

_LINEAR, _GAUSSIAN, _INTERSECTION = map(tl.constexpr, (LINEAR, GAUSSIAN, INTERSECTION))
# Samples per program, then vectors and features per step.
_PRODUCT_TILE, _TERMWISE_TILE = (32, 128, 32), (16, 128, 8)


def expansion(
    function: Kernel, samples: torch.Tensor, vectors: torch.Tensor, betas: torch.Tensor
) -> torch.Tensor:
    """(items, samples). The samples have only the function's part of the features."""
    (items, count, length), (kind, start, _, gamma) = samples.shape, function
    tile = _PRODUCT_TILE if kind in (LINEAR, GAUSSIAN) else _TERMWISE_TILE
    scores, sizes = samples.new_empty(items, count), (count, length, *vectors.shape[1:], start)
    programs = triton.cdiv(count, tile[0]), items
    _expansion[programs](samples, vectors, betas, scores, gamma, *sizes, kind, *tile, num_warps=8)
    return scores


@kernel
def _expansion(
    samples: tl.tensor,
    vectors: tl.tensor,
    betas: tl.tensor,
    scores: tl.tensor,
    gamma: float,
    count: int,
    length: int,
    budget: int,
    vector_length: int,
    start: int,
    KIND: tl.constexpr,
    SAMPLES: tl.constexpr,
    VECTORS: tl.constexpr,
    FEATURES: tl.constexpr,
) -> None:
    item = tl.program_id(1).to(tl.int64)
    own = tl.minimum(tl.program_id(0) * SAMPLES + tl.arange(0, SAMPLES), count - 1)
    sample_starts = samples + (item * count + own)[:, None] * length
    total = tl.zeros((SAMPLES,), tl.float32)
    for first_vector in range(0, budget, VECTORS):
        slot = first_vector + tl.arange(0, VECTORS)
        vector = item * budget + tl.minimum(slot, budget - 1)
        vector_starts = vectors + vector[:, None] * vector_length + start
        pairs = tl.zeros((SAMPLES, VECTORS), tl.float32)
        for first in range(0, length, FEATURES):
            feature = first + tl.arange(0, FEATURES)[None, :]
            a = tl.load(sample_starts + feature, feature < length, 0.0)
            b = tl.load(vector_starts + feature, feature < length, 0.0)
            pairs += _terms(a, b, KIND)
        if KIND == _GAUSSIAN:
            pairs = tl.exp(-gamma * pairs)
        total += tl.sum(pairs * tl.load(betas + vector, slot < budget, 0.0)[None, :], 1)
    tl.store(scores + item * count + own, total)


@triton.jit
def _terms(a: tl.tensor, b: tl.tensor, KIND: tl.constexpr) -> tl.tensor:
    """Between each row of `a` and each of `b`."""
    # Tensor cores keep three digits, too few to rank boxes that are a pixel apart.
    if KIND == _LINEAR:
        terms = tl.dot(a, tl.trans(b), input_precision="ieee")
    elif KIND == _GAUSSIAN:
        squares = tl.sum(a * a, 1)[:, None] + tl.sum(b * b, 1)[None, :]
        terms = squares - 2 * tl.dot(a, tl.trans(b), input_precision="ieee")
    elif KIND == _INTERSECTION:
        terms = tl.sum(tl.minimum(a[:, None, :], b[None, :, :]), 2)
    else:
        x, y = a[:, None, :], b[None, :, :]
        terms = tl.sum(2 * x * y / (x + y + 1e-12), 2)
    return terms
