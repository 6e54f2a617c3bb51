"""Nearest words on a CPU: products in tiles that fit the cache, and NumPy's argmin, which unlike torch's uses SIMD."""

import torch
from torch import Tensor

from scenecov.ops.products import products


def run(descriptors: Tensor, vocabulary: Tensor) -> Tensor:
    scaled, lengths = -2 * vocabulary, vocabulary.square().sum(1)
    words = descriptors.new_empty(len(descriptors), dtype=torch.int64)
    step = max(256, 2**21 // len(vocabulary))
    for tile, nearest in zip(descriptors.split(step), words.split(step), strict=True):
        products(tile, scaled, lengths).numpy().argmin(1, out=nearest.numpy())
    return words
