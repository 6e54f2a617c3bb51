"""Haar detail in Numba. Four rows of pixels at a time give two rows of the first level and one of the second."""

from functools import partial

import numpy as np

from scenecov.jit import Array, inline, jit, unsigned
from scenecov.ops.kernels.cpu import read_row
from scenecov.ops.kernels.moments_cpu import hsv_row, launch


@inline
def _split(upper: Array, lower: Array, smooth: Array, sums: Array, weight: float) -> None:
    """Halve two rows ``(3, width)`` into ``smooth``, and add their details' sizes to ``sums`` (3, 3, width // 2)."""
    for channel in range(unsigned(3)):
        for x in range(unsigned(smooth.shape[1])):
            left, right = unsigned(2) * x, unsigned(2) * x + unsigned(1)
            a, b, c, d = upper[channel, left], upper[channel, right], lower[channel, left], lower[channel, right]
            smooth[channel, x] = (a + c) + (b + d)
            sums[channel, 0, x] += weight * abs((a - c) + (b - d))
            sums[channel, 1, x] += weight * abs((a + c) - (b + d))
            sums[channel, 2, x] += weight * abs((a - c) - (b - d))


@inline
def _pool(sums: Array, scale: float, first: int, out: Array) -> None:
    """Scaled means of ``sums`` across each region, into ``out`` (18, cols) from each channel's value ``first`` on."""
    width, cols = sums.shape[2], out.shape[1]
    for part in range(9):
        for col in range(cols):
            left, right, total = col * width // cols, (col + 1) * width // cols, 0.0
            for x in range(unsigned(left), unsigned(right)):
                total += sums[unsigned(part // 3), unsigned(part % 3), x]
            out[part // 3 * 6 + first + part % 3, col] = total * scale / (right - left)


@jit
def _kernel(
    first: int,
    last: int,
    pixels: Array,
    strides: tuple[int, ...],
    size: tuple[int, int],
    hues: Array,
    saturations: Array,
    out: Array,
) -> None:
    """Each job is one grid row of one image. Its rows at the two levels need not cover the same pixels."""
    (height, width), rows = size, out.shape[2]
    red, green, blue = np.empty(width, np.uint8), np.empty(width, np.uint8), np.empty(width, np.uint8)
    keys, hsv = np.empty((2, width), np.uint32), np.empty((2, 3, width), np.float32)
    halves, quarters = np.empty((2, 3, width // 2), np.float32), np.empty((3, width // 4), np.float32)
    fine, coarse = np.empty((3, 3, width // 2), np.float32), np.empty((3, 3, width // 4), np.float32)
    for job in range(first, last):
        image, row = divmod(job, rows)
        top, bottom = row * (height // 2) // rows, (row + 1) * (height // 2) // rows
        start, end = 2 * (row * (height // 4) // rows), 2 * ((row + 1) * (height // 4) // rows)
        fine[:], coarse[:] = 0, 0
        for y in range(min(top, start), max(bottom, end)):
            for line in range(2):
                read_row(pixels, strides, image, 2 * y + line, red, green, blue)
                hsv_row(red, green, blue, hues, saturations, keys, hsv[line])
            _split(hsv[0], hsv[1], halves[y % 2], fine, np.float32(top <= y < bottom))
            if y % 2 and start <= y < end:
                _split(halves[0], halves[1], quarters, coarse, np.float32(1))
        _pool(fine, 1 / (2 * (bottom - top)), 0, out[image, :, row])
        _pool(coarse, 1 / (2 * (end - start)), 3, out[image, :, row])


run = partial(launch, _kernel, 18)
