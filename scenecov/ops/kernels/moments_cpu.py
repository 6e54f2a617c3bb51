"""Colour moments in Numba: H and S are looked up, and sums are kept for each pixel column of a grid row."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from scenecov.jit import Array, inline, jit, unsigned
from scenecov.ops.kernels.cpu import empty, flat_pixels, hue_key, read_row
from scenecov.ops.kernels.threads import share
from scenecov.ops.moments import tables


@inline
def hsv_row(red: Array, green: Array, blue: Array, hues: Array, saturations: Array, keys: Array, values: Array) -> None:
    """Fill ``values`` (3, width), by way of ``keys`` (2, width)."""
    for x in range(unsigned(len(red))):
        r, g, b = np.int16(red[x]), np.int16(green[x]), np.int16(blue[x])
        keys[0, x] = hue_key(r, g, b)
        keys[1, x] = max(r, g, b) * 256 + min(r, g, b)
        values[2, x] = np.float32(max(r, g, b)) / np.float32(255)
    for x in range(unsigned(len(red))):
        values[0, x], values[1, x] = hues[keys[0, x]], saturations[keys[1, x]]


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
    """Each job is one grid row of one image."""
    (height, width), rows, cols = size, out.shape[2], out.shape[3]
    red, green, blue = np.empty(width, np.uint8), np.empty(width, np.uint8), np.empty(width, np.uint8)
    keys, values, sums = np.empty((2, width), np.uint32), np.empty((3, width), np.float32), np.empty((6, width))
    for job in range(first, last):
        image, row = divmod(job, rows)
        top, bottom = row * height // rows, (row + 1) * height // rows
        sums[:] = 0
        for y in range(top, bottom):
            read_row(pixels, strides, image, y, red, green, blue)
            hsv_row(red, green, blue, hues, saturations, keys, values)
            for channel in range(3):
                for x in range(unsigned(width)):
                    value = np.float64(values[channel, x])
                    sums[unsigned(2 * channel), x] += value
                    sums[unsigned(2 * channel + 1), x] += value * value
        for col in range(cols):
            left, right = col * width // cols, (col + 1) * width // cols
            for place in range(0, 6, 2):
                mean = sums[place, left:right].mean() / (bottom - top)
                variance = sums[place + 1, left:right].mean() / (bottom - top) - mean * mean
                out[image, place, row, col] = mean
                out[image, place + 1, row, col] = np.sqrt(variance) if variance > 1e-13 else 0  # else only rounding


def launch(kernel: Callable[..., None], values: int, images: Tensor, grid: list[int]) -> Tensor:
    """Run a ``kernel`` like the one above, which gives so many ``values`` for each region."""
    batch, _, height, width = images.shape
    out = empty(batch, values, *grid)
    pixels, strides = flat_pixels(images)
    hues, saturations = tables(images.device)
    arguments = pixels, strides, (height, width), hues.numpy(), saturations.numpy(), out
    share(kernel, batch * grid[0], batch * height * width, *arguments)
    return torch.from_numpy(out)


run = partial(launch, _kernel, 6)
