# mypy: disable-error-code="assignment, var-annotated"
# (Triton's tuples grow as its loops unroll.)
"""Haar detail in Triton: a program sums one region, at each level in turn."""

from functools import partial

import triton
import triton.language as tl

from scenecov.ops.kernels.moments_cuda import hsv, launch, region


@triton.jit
def _block(
    pixel: tl.tensor, strides: tl.tuple, hues: tl.tensor, saturations: tl.tensor, LEVEL: tl.constexpr
) -> tl.tuple:
    """The sums of H, S and V over a pixel at level 0, or over a square of four at level 1."""
    total = hsv(pixel, strides[0], hues, saturations)
    for corner in tl.static_range(1, 4**LEVEL):
        more = hsv(pixel + corner // 2 * strides[1] + corner % 2 * strides[2], strides[0], hues, saturations)
        total = total[0] + more[0], total[1] + more[1], total[2] + more[2]
    return total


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
    strides, zero = (stride_c, stride_y, stride_x), tl.zeros((BLOCK // 2,), tl.float32)
    for level in tl.static_range(2):
        down, across = tl.cast(stride_y, tl.int64) << level, tl.cast(stride_x, tl.int64) << level
        first, corner, span, area = region(
            images, out, stride_b, 2 * down, 2 * across, height >> level + 1, width >> level + 1, rows, cols, 18
        )
        start, sums = 0, (zero, zero, zero, zero, zero, zero, zero, zero, zero)
        while start < area:
            place = start + tl.arange(0, BLOCK // 2)
            inside, place, added = place < area, tl.minimum(place, area - 1), ()
            pixel = corner + 2 * (place // span * down + place % span * across)
            a = _block(pixel, strides, hues, saturations, level)
            b = _block(pixel + across, strides, hues, saturations, level)
            c = _block(pixel + down, strides, hues, saturations, level)
            d = _block(pixel + down + across, strides, hues, saturations, level)
            for n in tl.static_range(3):
                left, right = a[n] - c[n], b[n] - d[n]
                details = left + right, (a[n] + c[n]) - (b[n] + d[n]), left - right
                for k in tl.static_range(3):
                    added += (sums[3 * n + k] + tl.where(inside, tl.abs(details[k]), 0.0),)
            start, sums = start + BLOCK // 2, added
        for part in tl.static_range(9):
            tl.store(
                first + (part // 3 * 6 + 3 * level + part % 3) * rows * cols, tl.sum(sums[part]) / (area << level + 1)
            )


run = partial(launch, kernel, 18)
