"""Antialiased resizing in Triton, in the fixed point of torch's CPU code, so that both give the same bytes."""

from functools import lru_cache

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from scenecov.ops.kernels.cuda import load_rgb, programs
from scenecov.ops.replaying import kept_for_graphs
from scenecov.ops.resize_rules import resize_filter

BLOCK = 128


@lru_cache(maxsize=4096)
def _filter(length: int, size: int, device: torch.device) -> tuple[Tensor, int, int]:
    """How a side goes from ``length`` pixels to ``size``: a table, its number of taps and its bits after the point.

    The table has a row of first pixels, then a row of weights for each tap.
    """
    first, weights, bits = resize_filter(length, size)
    return torch.from_numpy(np.vstack([first, weights])).to(device), len(weights), bits


@triton.jit
def _byte(total: tl.tensor, bits: int) -> tl.tensor:
    return tl.minimum(total + (1 << bits - 1) >> bits, 255)


@triton.jit(do_not_specialize=["taps_down", "bits_down", "taps_across", "bits_across", "height", "width", "total"])
def kernel(
    images: tl.tensor,
    out: tl.tensor,
    down: tl.tensor,
    taps_down: int,
    bits_down: int,
    across: tl.tensor,
    taps_across: int,
    bits_across: int,
    stride_b: int,
    stride_c: int,
    stride_y: int,
    stride_x: int,
    height: int,
    width: int,
    total: int,
    CHANNELS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """A thread makes one pixel of the result: across, then down, rounding each time."""
    number = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    place = tl.minimum(number, total - 1)
    y, x = (place // width % height).to(tl.int32), (place % width).to(tl.int32)
    row = images + place // (height * width) * stride_b
    row += tl.load(down + y).to(tl.int64) * stride_y + tl.load(across + x).to(tl.int64) * stride_x
    zero, tap_down = tl.zeros((BLOCK,), tl.int32), 0
    sums = zero, zero, zero
    while tap_down < taps_down:
        line, pixel, tap = (zero, zero, zero), row, 0
        while tap < taps_across:
            tap += 1
            weight, rgb = tl.load(across + (tap * width + x)), load_rgb(pixel, stride_c)
            line = line[0] + weight * rgb[0], line[1] + weight * rgb[1], line[2] + weight * rgb[2]
            pixel += stride_x
        tap_down += 1
        weight, rgb = tl.load(down + (tap_down * height + y)), [_byte(part, bits_across) for part in line]
        sums = sums[0] + weight * rgb[0], sums[1] + weight * rgb[1], sums[2] + weight * rgb[2]
        row += stride_y
    for channel in tl.static_range(CHANNELS):
        tl.store(out + number * CHANNELS + channel, _byte(sums[channel], bits_down).to(tl.uint8), mask=number < total)


def run(images: Tensor, size: list[int]) -> Tensor:
    (batch, channels, *sides), device = images.shape, images.device
    out = torch.empty(batch, channels, *size, dtype=torch.uint8, device=device, memory_format=torch.channels_last)
    if total := batch * size[0] * size[1]:
        filters = kept_for_graphs((*_filter(sides[0], size[0], device), *_filter(sides[1], size[1], device)))
        strides = images.expand(-1, 3, -1, -1).stride()
        kernel[programs(total, BLOCK)](images, out, *filters, *strides, *size, total, channels, BLOCK)
    return out
