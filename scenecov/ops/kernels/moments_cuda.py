# mypy: disable-error-code="assignment, var-annotated"
# (Triton's tuples grow as its loops unroll.)
"""Colour moments in Triton: a program sums one region."""

from functools import partial
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from scenecov.ops.kernels.cuda import hue_key, load_rgb
from scenecov.ops.moments import tables

LARGE = 2**13  # pixels in a region that is worth eight warps


@triton.jit
def hsv(pixel: tl.tensor, stride_c: int, hues: tl.tensor, saturations: tl.tensor) -> tl.tuple:
    red, green, blue = load_rgb(pixel, stride_c)
    top, bottom = tl.maximum(tl.maximum(red, green), blue), tl.minimum(tl.minimum(red, green), blue)
    return (
        tl.load(hues + hue_key(red, green, blue)),
        tl.load(saturations + (top * 256 + bottom)),
        tl.div_rn(top.to(tl.float32), 255.0),
    )


@triton.jit
def region(
    images: tl.tensor,
    out: tl.tensor,
    stride_b: int,
    stride_y: int,
    stride_x: int,
    height: int,
    width: int,
    rows: int,
    cols: int,
    VALUES: tl.constexpr,
) -> tl.tuple:
    """This program's first result and first pixel, and its region's width and area."""
    number, cell = (tl.program_id(0) // (rows * cols)).to(tl.int64), tl.program_id(0) % (rows * cols)
    top, left = cell // cols * height // rows, cell % cols * width // cols
    span = (cell % cols + 1) * width // cols - left
    corner = images + number * stride_b + top.to(tl.int64) * stride_y + left.to(tl.int64) * stride_x
    return out + number * VALUES * rows * cols + cell, corner, span, ((cell // cols + 1) * height // rows - top) * span


@triton.jit(do_not_specialize=["height", "width", "rows", "cols"])
def kernel(
    images: tl.tensor,
    hues: tl.tensor,
    saturations: tl.tensor,
    out: tl.tensor,
    stride_b: int,
    stride_c: int,
    stride_y: int,
    stride_x: int,
    height: int,
    width: int,
    rows: int,
    cols: int,
    BLOCK: tl.constexpr,
) -> None:
    first, corner, span, area = region(images, out, stride_b, stride_y, stride_x, height, width, rows, cols, 6)
    start, zero = 0, tl.zeros((BLOCK,), tl.float64)
    sums = (zero, zero), (zero, zero), (zero, zero)
    while start < area:
        place = start + tl.arange(0, BLOCK)
        inside, place, added = place < area, tl.minimum(place, area - 1), ()
        pixel = corner + (place // span).to(tl.int64) * stride_y + (place % span).to(tl.int64) * stride_x
        values = hsv(pixel, stride_c, hues, saturations)
        for channel in tl.static_range(3):
            value = tl.where(inside, values[channel], 0.0).to(tl.float64)
            added += ((sums[channel][0] + value, sums[channel][1] + value * value),)
        start, sums = start + BLOCK, added
    for channel in tl.static_range(3):
        mean = tl.sum(sums[channel][0]) / area
        variance = (tl.sum(sums[channel][1]) / area - mean * mean).to(tl.float32)
        variance = tl.where(variance > 1e-13, variance, 0.0)  # else only rounding
        tl.store(first + 2 * channel * rows * cols, mean.to(tl.float32))
        tl.store(first + (2 * channel + 1) * rows * cols, tl.sqrt(variance))


def launch(kernel: Any, values: int, images: Tensor, grid: list[int]) -> Tensor:
    """Run a ``kernel`` like the one above, which gives so many ``values`` for each region."""
    (batch, _, height, width), (rows, cols) = images.shape, grid
    out = images.new_empty(batch, values, rows, cols, dtype=torch.float32)
    if batch:
        warps, sizes = 8 if height * width > LARGE * rows * cols else 1, (*images.stride(), height, width, rows, cols)
        kernel[(batch * rows * cols,)](images, *tables(images.device), out, *sizes, 64 * warps, num_warps=warps)
    return out


run = partial(launch, kernel, 6)
