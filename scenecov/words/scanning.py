"""The two passes over photos' stored segments. A large scan runs as a compiled loop, with the same result."""

import numpy as np

from scenecov.words.stored import Array, Floats, Segments

COMPILED_FROM = 16_384  # photos: below this, loading Numba costs more than it saves
LONGEST = 900  # the length of a word's whole-number weights, such that a product with a code fits in 16 bits
_BLOCK = 16  # photos whose codes are unpacked at once


def unpacked(codes: Array) -> Floats:
    """Byte ``i`` of a code holds dimension ``i`` of each quarter of a vector, lowest bits first.

    >>> unpacked(np.array([0b11100100], np.uint8)).tolist()
    [-1.5, -0.5, 0.5, 1.5]
    """
    return np.concatenate([codes >> shift & 3 for shift in (0, 2, 4, 6)], -1) - np.float32(1.5)


def leads_of(weights: Array, step: float, offset: float, photos: Segments) -> Floats:
    """``(vectors, n)`` for a word that is ``step`` times the int16 ``weights``, with leads from ``offset``."""
    codes, terms = photos.word_codes, photos.word_terms
    if len(codes) >= COMPILED_FROM:
        from scenecov.words.kernels import code_products, scaled_rows

        products = code_products(codes.reshape(-1, codes.shape[2]), weights.reshape(4, -1)).reshape(codes.shape[:2])
        return scaled_rows(products, 1.5 * weights.sum(), terms, np.float32(step), np.float32(offset))
    blocks = (codes[start : start + _BLOCK] for start in range(0, max(1, len(codes)), _BLOCK))
    products = np.concatenate([unpacked(block) @ weights.astype(np.float32) for block in blocks])
    return np.ascontiguousarray((products * np.float32(step) * terms[..., 0] + terms[..., 1] + np.float32(offset)).T)


def shares_of(covers: Floats, chosen: Array, patch_weights: Floats, photos: Segments) -> Floats:
    """For each of the ``chosen`` photos, the mean of its segments' ``covers`` over its patches, with those weights."""
    counted = np.flatnonzero(patch_weights)
    if len(photos.word_patches) >= COMPILED_FROM:
        from scenecov.words.kernels import sum_patches

        return sum_patches(covers, chosen, photos.word_patches, counted, patch_weights[counted])
    by_patch = np.take_along_axis(covers.T, photos.word_patches[np.ix_(chosen, counted)], 1)
    return by_patch @ patch_weights[counted]
