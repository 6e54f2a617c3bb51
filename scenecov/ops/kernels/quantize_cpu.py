"""Nearest words on a CPU: products in tiles that fit the cache, and NumPy's argmin, which unlike torch's uses SIMD.

Each thread takes whole tiles, so it searches the products that it has just made, and the search is shared too.
"""

import math

import torch
from torch import Tensor

from scenecov.jit import Array
from scenecov.ops.kernels.threads import share
from scenecov.ops.products import products

_SCORES = 1_600_000  # in a tile. From about 8 MB, each would be given fresh pages.


def _count_tiles(descriptors: int, words: int) -> int:
    """As many for each thread; or just one, whose product torch shares out."""
    rows, threads = min(max(_SCORES // words, 256), 2560), torch.get_num_threads()
    if descriptors <= rows:
        return 1
    return threads * math.ceil(descriptors / (rows * threads))


def _search(first: int, last: int, tiles: list[Tensor], scaled: Tensor, lengths: Tensor, found: list[Array]) -> None:
    for tile in range(first, last):
        products(tiles[tile], scaled, lengths).numpy().argmin(1, out=found[tile])


def run(descriptors: Tensor, vocabulary: Tensor) -> Tensor:
    descriptors, vocabulary = descriptors.detach(), vocabulary.detach()  # other threads would record gradients
    scaled, lengths = -2 * vocabulary, vocabulary.square().sum(1)
    words = descriptors.new_empty(len(descriptors), dtype=torch.int64)
    count = _count_tiles(len(descriptors), len(vocabulary))
    tiles, found = descriptors.tensor_split(count), [part.numpy() for part in words.tensor_split(count)]
    share(_search, count, len(descriptors) * vocabulary.numel() // 64, tiles, scaled, lengths, found)
    return words
