"""Nearest words in Triton: distances live in registers, a tile at a time, and only the best word is written."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from scenecov.ops.kernels.cuda import programs

POINTS, WORDS, DIMENSIONS = 128, 128, 32  # per tile, chosen on an H100


@triton.jit(do_not_specialize=["total"])
def kernel(
    descriptors: tl.tensor,
    vocabulary: tl.tensor,
    lengths: tl.tensor,
    out: tl.tensor,
    total: int,
    NUM_WORDS: tl.constexpr,
    WIDTH: tl.constexpr,
    POINTS: tl.constexpr,
    WORDS: tl.constexpr,
    DIMENSIONS: tl.constexpr,
) -> None:
    point = tl.program_id(0).to(tl.int64) * POINTS + tl.arange(0, POINTS)
    best, nearest = tl.full((POINTS,), float("inf"), tl.float32), tl.zeros((POINTS,), tl.int32)
    for first in range(0, NUM_WORDS, WORDS):
        word = first + tl.arange(0, WORDS)
        product = tl.zeros((POINTS, WORDS), tl.float32)
        for start in range(0, WIDTH, DIMENSIONS):
            entry = start + tl.arange(0, DIMENSIONS)
            real = (point[:, None] < total) & (entry[None, :] < WIDTH)
            left = tl.load(descriptors + point[:, None] * WIDTH + entry[None, :], mask=real, other=0.0)
            known = (word[None, :] < NUM_WORDS) & (entry[:, None] < WIDTH)
            right = tl.load(vocabulary + word[None, :] * WIDTH + entry[:, None], mask=known, other=0.0)
            product = tl.dot(left, right, product, input_precision="tf32x3")  # float32's accuracy on tensor cores
        scores = tl.load(lengths + word, mask=word < NUM_WORDS, other=float("inf"))[None, :] - 2 * product
        lowest, where = tl.min(scores, 1, return_indices=True)
        nearest = tl.where(lowest < best, first + where, nearest)
        best = tl.minimum(lowest, best)
    tl.store(out + point, nearest.to(tl.int64), mask=point < total)


def run(descriptors: Tensor, vocabulary: Tensor) -> Tensor:
    out = descriptors.new_empty(len(descriptors), dtype=torch.int64)
    if len(out):
        tensors = descriptors.contiguous(), vocabulary.contiguous(), vocabulary.square().sum(1), out
        kernel[programs(len(out), POINTS)](
            *tensors, len(out), *vocabulary.shape, POINTS, WORDS, DIMENSIONS, num_warps=8
        )
    return out
