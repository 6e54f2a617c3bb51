"""The first pass of a query by example in a large collection: a product with 8-bit codes, a quarter of the bytes."""

import heapq

import numpy as np

from scenecov.jit import Array, helper, inline, jit, unsigned

_LARGEST_WEIGHT, _LARGEST_SUM = 2**15 - 1, 2**30
_BLOCK = 8192  # photos whose sums stay in the nearest cache


@inline
def _rounded(weights: Array) -> tuple[Array, float]:
    """The weights in 16 bits, far finer than the codes, and their unit. Whole numbers keep up with memory."""
    sizes = np.abs(weights.astype(np.float64))
    unit = max(sizes.max() / _LARGEST_WEIGHT, 128 * sizes.sum() / _LARGEST_SUM, 1e-30)
    whole = np.zeros(len(weights) + 3, np.int16)  # a last pass of under four rows repeats one, with no weight
    for row in range(len(weights)):
        whole[row] = round(weights[row] / unit)
    return whole, unit


@helper
def _sum_block(codes: Array, whole: Array, start: int, stop: int, sums: Array) -> None:
    """``whole @ codes[:, start:stop]`` into ``sums``, with four rows to each pass over them."""
    last = len(codes) - 1
    sums[:] = 0
    for row in range(0, len(codes), 4):
        a, b = codes[row, start:stop], codes[min(row + 1, last), start:stop]
        c, d = codes[min(row + 2, last), start:stop], codes[min(row + 3, last), start:stop]
        wa, wb, wc, wd = whole[row], whole[row + 1], whole[row + 2], whole[row + 3]
        for j in range(unsigned(stop - start)):
            sums[j] += np.int32(wa * a[j] + wb * b[j] + wc * c[j] + wd * d[j])


@jit
def best_by_codes(
    codes: Array, weights: Array, costs: Array, sign: int, allowed: Array, most: int
) -> tuple[Array, Array]:
    """The ``most`` allowed photos with the highest ``sign * (weights @ codes - costs)``: their places and scores.

    ``codes`` are int8 ``(E, n)``. Places are in order, and a few more may come where scores are equal.
    """
    count = codes.shape[1]
    whole, unit = _rounded(weights)
    sums, block = np.empty(_BLOCK, np.int32), np.empty(_BLOCK, np.float32)
    highest = [np.float32(-np.inf)] * min(most, count)  # a heap, whose first is the score to beat
    places, scores, kept = np.empty(count, np.int64), np.empty(count, np.float32), 0
    bar = highest[0]
    for start in range(0, count, _BLOCK):
        stop = min(start + _BLOCK, count)
        _sum_block(codes, whole, start, stop, sums)
        own_costs = costs[start:stop]
        for j in range(unsigned(stop - start)):
            block[j] = np.float32(sign) * (np.float32(sums[j]) * np.float32(unit) - own_costs[j])
        for j in range(stop - start):
            if block[unsigned(j)] > bar and allowed[start + j]:
                heapq.heapreplace(highest, block[j])
                places[kept], scores[kept], bar = start + j, block[j], highest[0]
                kept += 1
    still_high = scores[:kept] >= bar
    return places[:kept][still_high], scores[:kept][still_high]
