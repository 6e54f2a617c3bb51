"""Keeping each row's smallest scores in Numba: a heap, which a vectorised test spares from nearly every score."""

import torch
from torch import Tensor

from scenecov.jit import Array, inline, jit, unsigned
from scenecov.ops.kernels.threads import share

_STRETCH = 64


@inline
def _replace_largest(best: Array, indices: Array, row: int, score: float, index: int) -> None:
    place, size = 0, best.shape[1]
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and best[row, unsigned(child + 1)] > best[row, unsigned(child)]:
            child += 1
        if best[row, unsigned(child)] <= score:
            break
        best[row, unsigned(place)] = best[row, unsigned(child)]
        indices[row, unsigned(place)] = indices[row, unsigned(child)]
        place = child
    best[row, unsigned(place)], indices[row, unsigned(place)] = score, index


@jit
def _kernel(first: int, last: int, best: Array, indices: Array, scores: Array, offset: int) -> None:
    for row in range(unsigned(first), unsigned(last)):
        for start in range(0, scores.shape[1], _STRETCH):
            count, largest, any_smaller = unsigned(min(_STRETCH, scores.shape[1] - start)), best[row, 0], False
            for step in range(count):
                any_smaller |= scores[row, unsigned(start) + step] < largest
            if any_smaller:
                for column in range(start, min(start + _STRETCH, scores.shape[1])):
                    if scores[row, unsigned(column)] < best[row, 0]:
                        _replace_largest(best, indices, row, scores[row, unsigned(column)], offset + column)


def run(best: Tensor, indices: Tensor, scores: Tensor, offset: int) -> tuple[Tensor, Tensor]:
    """``best`` must be a heap with its largest first, as equal values are and as this leaves it."""
    best, indices = (part.clone(memory_format=torch.contiguous_format) for part in (best, indices))
    share(_kernel, len(best), scores.numel(), best.numpy(), indices.numpy(), scores.contiguous().numpy(), offset)
    return best, indices
