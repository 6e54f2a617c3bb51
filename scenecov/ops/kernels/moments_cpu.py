"""Colour moments in Numba: H and S are looked up, and sums are kept for each pixel column of a grid row."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from scenecov.jit import Array, jit, unsigned
from scenecov.ops.kernels.cpu import flat_pixels, read_row
from scenecov.ops.kernels.threads import share
from scenecov.ops.moments import to_hsv
from scenecov.ops.rules import HUE_REACH, HUE_SIDE


@cache
def _tables() -> tuple[Array, Array]:
    """Hue by the two differences, as in the histograms' table, and saturation by the brightest and darkest channel."""
    steps, levels = torch.arange(HUE_SIDE, device="cpu") - HUE_REACH, torch.arange(256, device="cpu")
    red_green, green_blue = torch.meshgrid(steps, steps, indexing="ij")
    top, bottom = torch.meshgrid(levels, levels, indexing="ij")
    hues = to_hsv(torch.stack([red_green, 0 * red_green, -green_blue])[None])[0, 0]
    return hues.flatten().numpy(), to_hsv(torch.stack([top, bottom, bottom])[None])[0, 1].flatten().numpy()


@jit
def _kernel(
    first: int,
    last: int,
    pixels: Array,
    strides: tuple[int, ...],
    size: tuple[int, int],
    tables: tuple[Array, Array],
    out: Array,
) -> None:
    """Each job is one grid row of one image."""
    (height, width), rows, cols, (hues, saturations) = size, out.shape[2], out.shape[3], tables
    red, green, blue = np.empty(width, np.uint8), np.empty(width, np.uint8), np.empty(width, np.uint8)
    keys, values, sums = np.empty((2, width), np.uint32), np.empty((3, width), np.float32), np.empty((6, width))
    for job in range(first, last):
        image, row = divmod(job, rows)
        top, bottom = row * height // rows, (row + 1) * height // rows
        sums[:] = 0
        for y in range(top, bottom):
            read_row(pixels, strides, image, y, red, green, blue)
            for x in range(unsigned(width)):
                r, g, b = np.int16(red[x]), np.int16(green[x]), np.int16(blue[x])
                keys[0, x] = (r - g + HUE_REACH) * HUE_SIDE + g - b + HUE_REACH
                keys[1, x] = max(r, g, b) * 256 + min(r, g, b)
                values[2, x] = np.float32(max(r, g, b)) / np.float32(255)
            for x in range(unsigned(width)):
                values[0, x], values[1, x] = hues[keys[0, x]], saturations[keys[1, x]]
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


def run(images: Tensor, grid: list[int]) -> Tensor:
    batch, _, height, width = images.shape
    out = images.new_empty(batch, 6, *grid, dtype=torch.float32)
    share(
        _kernel, batch * grid[0], batch * height * width, *flat_pixels(images), (height, width), _tables(), out.numpy()
    )
    return out
