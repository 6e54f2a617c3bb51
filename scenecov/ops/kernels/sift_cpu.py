"""Dense SIFT in Numba. Rows stream through small buffers, so an image's gradients never leave the cache."""

import math

import numpy as np
import torch
from torch import Tensor

from scenecov.jit import Array, inline, jit, unsigned
from scenecov.ops.kernels.cpu import add, empty, flat_pixels, grey_row, read_row
from scenecov.ops.kernels.threads import share
from scenecov.ops.sift_rules import CLIP, DIRECTIONS, WINDOW, Lattice, tent

_BAND = 16  # rows of descriptors in one job


@inline
def _split_gradients(above: Array, middle: Array, below: Array, directions: Array, shares: Array) -> None:
    """Fill ``shares`` (8, width) with each direction's part of one row's gradients."""
    for k in range(unsigned(8)):
        a, b, c, d = directions[k, 0], directions[k, 1], directions[k, 2], directions[k, 3]
        for x in range(unsigned(shares.shape[1])):
            gx = middle[x + unsigned(2)] - middle[x]
            gy = below[x + unsigned(1)] - above[x + unsigned(1)]
            shares[k, x] = max(min(a * gx + b * gy, c * gx + d * gy), np.float32(0))


@inline
def _describe(
    cells: Array, row: int, lattice: Lattice, window: Array, min_contrast: float, root: bool, out: Array
) -> None:
    """Gather and normalise one row of descriptors into ``out`` (cols, 128)."""
    for col in range(unsigned(lattice.cols)):
        for part in range(16):
            y = row * lattice.stride + part // 4 * lattice.spread
            x = np.intp(col) * lattice.stride + part % 4 * lattice.spread
            start = unsigned((y * lattice.width + x) * 8)
            for k in range(unsigned(8)):
                out[col, unsigned(part * 8) + k] = cells[start + k]
        contrast = squares = np.float32(0)
        for i in range(unsigned(out.shape[1])):
            value = out[col, i] * window[i]
            out[col, i] = value
            contrast += value
            squares += value * value
        cap, squares = np.float32(CLIP) * np.sqrt(squares), np.float32(0)
        for i in range(unsigned(out.shape[1])):
            value = np.sqrt(min(out[col, i], cap)) if root else min(out[col, i], cap)
            out[col, i] = value
            squares += value * value
        scale = np.float32(1) / np.sqrt(squares) if contrast > min_contrast else np.float32(0)
        for i in range(unsigned(out.shape[1])):
            out[col, i] *= scale


@jit
def _kernel(
    first: int,
    last: int,
    pixels: Array,
    strides: tuple[int, ...],
    size: tuple[int, int],
    lattice: Lattice,
    directions: Array,
    weights: Array,
    window: Array,
    min_contrast: float,
    root: bool,
    out: Array,
) -> None:
    """Each job is ``_BAND`` rows of one image's descriptors."""
    (height, width), taps, pitch = size, len(weights), lattice.pitch
    red, green, blue = np.empty(width, np.uint8), np.empty(width, np.uint8), np.empty(width, np.uint8)
    above, middle, below = (
        np.empty(width + 2, np.float32),
        np.empty(width + 2, np.float32),
        np.empty(width + 2, np.float32),
    )
    padded = width + 2 * taps  # each direction's row sits between zeros, so all eight are filtered in one pass
    shares = np.empty((8, width), np.float32)
    flat_shares = shares.reshape(-1)
    slots = taps // pitch + 1  # lattice rows that are being summed at once
    columns, pooled = np.zeros(slots * 8 * padded + taps, np.float32), np.empty(8 * padded, np.float32)
    cells = np.empty(((_BAND - 1) * lattice.stride + 3 * lattice.spread + 1) * lattice.width * 8, np.float32)

    for job in range(first, last):
        image, band = divmod(job, -(-lattice.rows // _BAND))
        rows = min(_BAND, lattice.rows - band * _BAND)
        cell_rows = (rows - 1) * lattice.stride + 3 * lattice.spread + 1
        top = band * _BAND * lattice.stride * pitch - lattice.lead
        for line in range(-2, (cell_rows - 1) * pitch + taps):
            read_row(pixels, strides, image, min(max(top + line + 1, 0), height - 1), red, green, blue)
            above, middle, below = middle, below, above
            grey_row(red, green, blue, below)
            if line >= 0 and 0 <= top + line < height:
                _split_gradients(above, middle, below, directions, shares)
                for row in range(max(0, (line - taps) // pitch + 1), min(cell_rows, line // pitch + 1)):
                    for k in range(8):
                        offset = (row % slots * 8 + k) * padded + lattice.lead
                        add(flat_shares, k * width, weights[line - row * pitch], columns, offset, width)
            row, rest = divmod(line - taps + 1, pitch)
            if row >= 0 and rest == 0:
                start = row % slots * 8 * padded
                pooled[:] = 0
                for tap in range(taps):
                    add(columns, start + tap, weights[tap], pooled, 0, 8 * padded)
                columns[start : start + 8 * padded] = 0
                for x in range(lattice.width):
                    for k in range(8):
                        cells[unsigned((row * lattice.width + x) * 8 + k)] = pooled[unsigned(k * padded + x * pitch)]
        for row in range(rows):
            _describe(cells, row, lattice, window, min_contrast, root, out[image, band * _BAND + row])


def run(images: Tensor, step: int, patch: int, min_contrast: float, root: bool) -> Tensor:
    batch, _, height, width = images.shape
    lattice = Lattice.of(images, step, patch)
    out = empty(batch, lattice.rows, lattice.cols, 128)
    pixels, strides = flat_pixels(images)
    directions = np.array(DIRECTIONS, np.float32)
    weights = np.array(tent(lattice.cell), np.float32)
    window = np.repeat(WINDOW, 8).astype(np.float32)
    arguments = pixels, strides, (height, width), lattice, directions, weights, window, min_contrast, root, out
    bands = math.ceil(lattice.rows / _BAND)
    share(_kernel, batch * bands, batch * height * width, *arguments)
    return torch.from_numpy(out).flatten(1, 2)
