"""The two passes over stored segments. ``compiled``, they are quicker, but Numba takes half a second to load."""

import numpy as np

from scenecov.words.stored import Array, Floats, Segments

LONGEST = 900  # the length of a word's whole-number weights, such that a product with a code fits in 16 bits
_BLOCK = 512  # codes that are turned into floats at once, within a core's cache


def unpacked(codes: Array) -> Floats:
    """Byte ``i`` of a code holds dimension ``i`` of each quarter of a vector, lowest bits first.

    >>> unpacked(np.array([0b11100100], np.uint8)).tolist()
    [-1.5, -0.5, 0.5, 1.5]
    """
    return np.concatenate([codes >> shift & 3 for shift in (0, 2, 4, 6)], -1) - np.float32(1.5)


def leads_of(weights: Array, step: float, offset: float, photos: Segments, compiled: bool) -> Floats:
    """``(vectors, n)`` for a word that is ``step`` times the int16 ``weights``, with leads from ``offset``.

    Nothing is masked: a byte that is shifted down still holds its higher values, four times over, which the next
    quarter's weights undo.
    """
    quarters = weights.reshape(4, -1).copy()
    quarters[1:] -= 4 * quarters[:-1]
    codes, terms, middle = photos.word_codes.reshape(-1, quarters.shape[1]), photos.word_terms, 1.5 * weights.sum()
    if compiled:
        from scenecov.words.kernels import code_products, scaled_rows

        wrapped = code_products(codes, quarters).reshape(terms.shape[:2])
        return scaled_rows(wrapped, middle, terms, np.float32(step), np.float32(offset))
    products, as_floats = np.full(len(codes), -middle, np.float32), quarters.astype(np.float32)
    for start in range(0, len(codes), _BLOCK):
        block = slice(start, start + _BLOCK)
        for quarter, its_weights in enumerate(as_floats):
            products[block] += (codes[block] >> 2 * quarter).astype(np.float32) @ its_weights
    leads = products.reshape(terms.shape[:2]) * np.float32(step) * terms[..., 0] + terms[..., 1] + np.float32(offset)
    return np.ascontiguousarray(leads.T)


def shares_of(covers: Floats, chosen: Array, patch_weights: Floats, photos: Segments, compiled: bool = False) -> Floats:
    """For each of the ``chosen`` photos, the mean of its segments' ``covers`` over its patches, with those weights."""
    counted = np.flatnonzero(patch_weights)
    if compiled:
        from scenecov.words.kernels import sum_patches

        return sum_patches(covers, chosen, photos.word_patches, counted, patch_weights[counted])
    by_patch = np.take_along_axis(covers.T, photos.word_patches[chosen].take(counted, 1), 1)
    return by_patch @ patch_weights[counted]
