"""Nearest words on a CPU: products in tiles that fit the cache, and NumPy's argmin, which unlike torch's uses SIMD.

Each thread takes whole tiles, so it searches its own products, and no thread waits for another's search.
"""

import torch
from torch import Tensor

from scenecov.jit import Array
from scenecov.ops.kernels.threads import share
from scenecov.ops.products import products


def _search(first: int, last: int, tiles: list[Tensor], scaled: Tensor, lengths: Tensor, words: list[Array]) -> None:
    for tile in range(first, last):
        products(tiles[tile], scaled, lengths).numpy().argmin(1, out=words[tile])


def run(descriptors: Tensor, vocabulary: Tensor) -> Tensor:
    descriptors, vocabulary = descriptors.detach(), vocabulary.detach()
    scaled, lengths = -2 * vocabulary, vocabulary.square().sum(1)
    words = torch.empty(len(descriptors), dtype=torch.int64, device="cpu")
    rows = max(512, 2**18 // len(vocabulary))
    count = max(1, len(descriptors) // rows)
    places = [part.numpy() for part in words.tensor_split(count)]
    share(_search, count, len(descriptors) * len(vocabulary), descriptors.tensor_split(count), scaled, lengths, places)
    return words
