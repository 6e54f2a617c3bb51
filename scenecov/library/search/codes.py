"""The first pass of a query by example in a large collection: a product with 8-bit codes, a quarter of the bytes."""

import numpy as np

from scenecov.jit import Array, jit, unsigned


@jit
def code_products(codes: Array, weights: Array) -> Array:
    """``weights @ codes`` for float32 ``(E,)`` and int8 ``(E, n)``."""
    width, count = codes.shape
    sums = np.zeros(count, np.float32)
    for first in range(0, width, 4):  # four rows to each pass over the sums
        a, b, c, d = (
            unsigned(first),
            unsigned(min(first + 1, width - 1)),
            unsigned(min(first + 2, width - 1)),
            unsigned(min(first + 3, width - 1)),
        )
        wa, wb, wc, wd = (
            weights[a],
            weights[b] * np.float32(b > a),
            weights[c] * np.float32(c > b),
            weights[d] * np.float32(d > c),
        )
        for j in range(unsigned(count)):
            sums[j] += wa * codes[a, j] + wb * codes[b, j] + wc * codes[c, j] + wd * codes[d, j]
    return sums
