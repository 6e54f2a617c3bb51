"""Word counts in Numba. A photo's counters are cleared just before they are used, while they are in the cache."""

import numpy as np
import torch
from torch import Tensor

from scenecov.jit import Array, inline, jit, unsigned
from scenecov.ops.kernels.cpu import empty
from scenecov.ops.kernels.threads import share


@inline
def _find_regions(centres: Array, height: int, width: int, rows: int, cols: int, regions: Array) -> None:
    """−1 outside the image. Float64 quotients are exact enough to floor, and unlike whole ones they vectorise."""
    for point in range(unsigned(len(regions))):
        x, y = np.floor(np.float64(centres[point, 0])), np.floor(np.float64(centres[point, 1]))
        region = np.floor(((y + 1) * rows - 1) / height) * cols + np.floor(((x + 1) * cols - 1) / width)
        regions[point] = region if (x >= 0) & (x < width) & (y >= 0) & (y < height) else -1


@jit
def _kernel(first: int, last: int, words: Array, centres: Array, height: int, width: int, out: Array) -> None:
    """Each job is one photo. ``centres`` has a list of points for each, or one for all."""
    _, num_words, rows, cols = out.shape
    regions, cells = np.empty(words.shape[1], np.int32), unsigned(rows * cols)
    for photo in range(first, last):
        if photo == first or len(centres) > 1:
            _find_regions(centres[photo % len(centres)], height, width, rows, cols, regions)
        counts, found = out[photo].reshape(-1), words[photo]
        counts[:] = 0
        for point in range(unsigned(len(regions))):
            word, region = unsigned(np.int64(found[point])), unsigned(np.int64(regions[point]))
            if word < unsigned(num_words) and region < cells:  # a negative number wraps to a huge one
                counts[word * cells + region] += 1


def run(words: Tensor, centres: Tensor, num_words: int, height: int, width: int, rows: int, cols: int) -> Tensor:
    out = empty(words.shape[0], num_words, rows, cols)
    if centres.itemsize < 4:  # Numba has no 16-bit floats
        centres = centres.float()
    places = centres.numpy()
    if places.ndim == 2:
        places = places[None]
    elif places.strides[0] == 0:  # one list, expanded over the batch
        places = places[:1]
    found = np.ascontiguousarray(words.numpy())
    share(_kernel, len(out), found.size + out.size // 8, found, np.ascontiguousarray(places), height, width, out)
    return torch.from_numpy(out)
