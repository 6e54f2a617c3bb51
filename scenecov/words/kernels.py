"""The loops behind :mod:`scenecov.words.scanning`."""

import numpy as np

from scenecov.jit import Array, jit, prefetch, unsigned
from scenecov.words.stored import CODE_BYTES

_AHEAD = 2048  # bytes. The processor does not fetch ahead by itself from one page into the next.
_STRIP = 256  # photos whose products stay in the cache while they are turned into rows


@jit
def code_products(codes: Array, quarters: Array) -> Array:
    """``(n,)`` int16 for ``(n, CODE_BYTES)`` codes. All sums wrap around in 16 bits, so that a register holds many."""
    first, second, third, fourth = quarters[0], quarters[1], quarters[2], quarters[3]
    products, parts = np.empty(len(codes), np.int16), np.zeros(CODE_BYTES, np.int16)
    for row in range(unsigned(len(codes))):
        ahead = codes.ctypes.data + row * unsigned(CODE_BYTES) + unsigned(_AHEAD)
        prefetch(ahead)
        prefetch(ahead + unsigned(64))
        for at in range(unsigned(codes.shape[1])):  # apart from the sum, this compiles to a loop that is twice as quick
            byte = codes[row, at]
            parts[at] = byte * first[at] + (byte >> 2) * second[at] + (byte >> 4) * third[at] + (byte >> 6) * fourth[at]
        total = np.int16(0)
        for at in range(CODE_BYTES):
            total = np.int16(total + parts[at])
        products[row] = total
    return products


@jit
def scaled_rows(products: Array, middle: float, terms: Array, step: float, offset: float) -> Array:
    """``(n, vectors)`` products as ``(vectors, n)`` leads. Less its ``middle``, a product fits, so it is exact."""
    count, vectors = products.shape
    whole_middle, rest = np.int16(np.int64(middle)), np.float32(middle - np.int64(middle))
    leads = np.empty((vectors, count), np.float32)
    for start in range(0, count, _STRIP):
        for vector in range(unsigned(vectors)):
            for photo in range(unsigned(start), unsigned(min(start + _STRIP, count))):
                product = np.float32(np.int16(products[photo, vector] - whole_middle)) - rest
                leads[vector, photo] = product * step * terms[photo, vector, 0] + terms[photo, vector, 1] + offset
    return leads


@jit
def sum_patches(covers: Array, chosen: Array, patches: Array, counted: Array, weights: Array) -> Array:
    sums = np.empty(len(chosen), np.float32)
    for place in range(unsigned(len(chosen))):
        photo, total = unsigned(chosen[place]), np.float32(0)
        for at in range(unsigned(len(counted))):
            total += covers[patches[photo, unsigned(counted[at])], place] * weights[at]
        sums[place] = total
    return sums
