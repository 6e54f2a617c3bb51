"""The loops behind :mod:`scenecov.words.scanning`."""

import numpy as np

from scenecov.jit import Array, jit, unsigned

short = np.int16


@jit
def scan_codes(codes: Array, terms: Array, weights: Array, step: float, offset: float) -> Array:
    """All sums wrap around in 16 bits, so that a register holds many. The final product fits, so it is exact.

    Nothing is masked: a byte shifted down still holds its higher values, four times over, which the next weight undoes.
    """
    count, vectors, width = codes.shape
    folded = weights.copy()
    folded[1:] -= short(4) * weights[:-1]
    first, second, third, fourth = folded[0], folded[1], folded[2], folded[3]
    middle = 1.5 * weights.sum()
    whole_middle, rest = short(np.int64(middle)), np.float32(middle - np.int64(middle))
    leads = np.empty((vectors, count), np.float32)
    for photo in range(unsigned(count)):
        for vector in range(unsigned(vectors)):
            total = short(0)
            for at in range(unsigned(width)):
                byte = short(codes[photo, vector, at])
                low = short(byte * first[at]) + short((byte >> 2) * second[at])
                high = short((byte >> 4) * third[at]) + short((byte >> 6) * fourth[at])
                total = short(total + low + high)
            product = np.float32(short(total - whole_middle)) - rest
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
