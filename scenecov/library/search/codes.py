"""The first pass of a query by example in a large collection: a product with 8-bit codes, a quarter of the bytes."""

import numpy as np

from scenecov.jit import Array, jit, unsigned

_LARGEST_WEIGHT, _LARGEST_SUM = 2**15 - 1, 2**30


@jit
def code_products(codes: Array, weights: Array) -> Array:
    """``weights @ codes`` for float32 ``(E,)`` and int8 ``(E, n)``.

    Weights are rounded to 16 bits, far finer than the codes. Whole numbers keep up with memory, where floats do not.
    """
    width, count = codes.shape
    sizes = np.abs(weights.astype(np.float64))
    unit = max(sizes.max() / _LARGEST_WEIGHT, 128 * sizes.sum() / _LARGEST_SUM, 1e-30)
    whole = np.zeros(width + 3, np.int16)  # a last pass of under four rows repeats one, with no weight
    for row in range(width):
        whole[row] = round(weights[row] / unit)
    sums, last = np.zeros(count, np.int32), width - 1
    for row in range(0, width, 4):  # four rows to each pass over the sums
        a, b, c, d = codes[row], codes[min(row + 1, last)], codes[min(row + 2, last)], codes[min(row + 3, last)]
        wa, wb, wc, wd = whole[row], whole[row + 1], whole[row + 2], whole[row + 3]
        for j in range(unsigned(count)):
            sums[j] += np.int32(wa * a[j] + wb * b[j] + wc * c[j] + wd * d[j])
    products, scale = np.empty(count, np.float32), np.float32(unit)
    for j in range(unsigned(count)):
        products[j] = np.float32(sums[j]) * scale
    return products
