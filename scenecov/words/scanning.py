"""The two passes over photos' stored segments. A large scan runs as a compiled loop, with the same result."""

import numpy as np

from scenecov.words.records import Array, Floats, Segments

COMPILED_FROM = 16_384  # photos: below this, loading Numba costs more than it saves
LONGEST = 900  # the length of a word's whole-number weights, such that a product with a code fits in 16 bits
_BLOCK = 64  # photos whose codes are unpacked at once


def leads_of(weights: Array, step: float, offset: float, photos: Segments) -> Floats:
    """``(vectors, n)`` for a word that is ``step`` times the int16 ``weights``, and whose leads start at ``offset``.

    Byte ``i`` of a code holds dimension ``i`` of each quarter of a vector, lowest bits first. The values 0 to 3 stand
    for −1.5 to 1.5.
    """
    codes, terms = photos.word_codes, photos.word_terms
    if len(codes) >= COMPILED_FROM:
        from scenecov.words.kernels import scan_codes

        return scan_codes(codes, terms, weights.reshape(4, -1), np.float32(step), np.float32(offset))
    products, quarters = np.empty(codes.shape[:2], np.float32), weights.reshape(4, -1).astype(np.float32)
    for start in range(0, len(codes), _BLOCK):
        block = codes[start : start + _BLOCK].reshape(-1, codes.shape[2])
        sums = sum(((block >> 2 * quarter) & 3).astype(np.float32) @ quarters[quarter] for quarter in range(4))
        products[start : start + _BLOCK] = np.reshape(sums, (-1, codes.shape[1]))
    products -= 1.5 * quarters.sum()
    return np.ascontiguousarray((products * np.float32(step) * terms[..., 0] + terms[..., 1] + np.float32(offset)).T)


def shares_of(covers: Floats, chosen: Array, patch_weights: Floats, photos: Segments) -> Floats:
    """For each of the ``chosen`` photos, the mean of its segments' ``covers`` over its patches, with those weights."""
    counted = np.flatnonzero(patch_weights)
    if len(photos.word_patches) >= COMPILED_FROM:
        from scenecov.words.kernels import sum_patches

        return sum_patches(covers, chosen, photos.word_patches, counted, patch_weights[counted])
    by_patch = np.take_along_axis(covers.T, photos.word_patches[np.ix_(chosen, counted)], 1)
    return by_patch @ patch_weights[counted]
