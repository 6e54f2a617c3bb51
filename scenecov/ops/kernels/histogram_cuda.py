"""Region histograms in Triton: a program counts up to ``CHUNK`` pixels of one region in registers."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from scenecov.ops import rules
from scenecov.ops.grid import region_areas
from scenecov.ops.kernels.cuda import load_grey, load_rgb

BLOCK, CHUNK = 256, 4096
HUE_REACH, HUE_SIDE = tl.constexpr(rules.HUE_REACH), tl.constexpr(rules.HUE_SIDE)
EDGE_REACH, EDGE_SIDE = tl.constexpr(rules.EDGE_REACH), tl.constexpr(rules.EDGE_SIDE)
LEVELS = tl.constexpr(rules.LEVELS)


@triton.jit
def _flush(out: tl.tensor, counts: tl.tensor, regions: int, BINS: tl.constexpr, SLOTS: tl.constexpr) -> None:
    slot = tl.arange(0, SLOTS)
    tl.atomic_add(out + slot * regions, counts, mask=(slot < BINS) & (counts > 0), sem="relaxed")


@triton.jit
def kernel(
    images: tl.tensor,
    hue_table: tl.tensor,
    tone_table: tl.tensor,
    edge_table: tl.tensor,
    counts: tl.tensor,
    stride_b: int,
    stride_c: int,
    stride_y: int,
    stride_x: int,
    height: int,
    width: int,
    rows: int,
    cols: int,
    chunks: int,
    HSV: tl.constexpr,
    HUES: tl.constexpr,
    SATURATIONS: tl.constexpr,
    BRIGHTNESSES: tl.constexpr,
    DIRECTIONS: tl.constexpr,
    HUE_SLOTS: tl.constexpr,
    SATURATION_SLOTS: tl.constexpr,
    BRIGHTNESS_SLOTS: tl.constexpr,
    DIRECTION_SLOTS: tl.constexpr,
    BLOCK: tl.constexpr,
    CHUNK: tl.constexpr,
) -> None:
    regions = rows * cols
    chunk, region = tl.program_id(0) % chunks, tl.program_id(0) // chunks % regions
    number = (tl.program_id(0) // chunks // regions).to(tl.int64)
    image = images + number * stride_b
    top, left = region // cols * height // rows, region % cols * width // cols
    span = (region % cols + 1) * width // cols - left
    area = ((region // cols + 1) * height // rows - top) * span

    hues, saturations = tl.zeros((HUE_SLOTS,), tl.int32), tl.zeros((SATURATION_SLOTS,), tl.int32)
    brightnesses, directions = tl.zeros((BRIGHTNESS_SLOTS,), tl.int32), tl.zeros((DIRECTION_SLOTS,), tl.int32)
    start, end = chunk * CHUNK, tl.minimum(area, (chunk + 1) * CHUNK)
    while start < end:
        place = start + tl.arange(0, BLOCK)
        inside = place < end
        place = tl.minimum(place, end - 1)
        y, x = top + place // span, left + place % span
        if HUES > 0:
            red, green, blue = load_rgb(image, y, x, stride_c, stride_y, stride_x)
            level = tl.maximum(tl.maximum(red, green), blue) if HSV else red + green + blue
            hue = tl.load(hue_table + (red - green + HUE_REACH) * HUE_SIDE + green - blue + HUE_REACH).to(tl.int32)
            tone = tl.load(tone_table + tl.minimum(tl.minimum(red, green), blue) * LEVELS + level).to(tl.int32)
            hues += tl.histogram(hue, HUE_SLOTS, mask=inside)
            saturations += tl.histogram(tone % SATURATIONS, SATURATION_SLOTS, mask=inside)
            brightnesses += tl.histogram(tone // SATURATIONS, BRIGHTNESS_SLOTS, mask=inside)
        if DIRECTIONS > 0:
            gx, gy = tl.zeros((BLOCK,), tl.int32), tl.zeros((BLOCK,), tl.int32)
            for dy in tl.static_range(-1, 2):
                for dx in tl.static_range(-1, 2):
                    value = load_grey(image, y + dy, x + dx, height, width, stride_c, stride_y, stride_x)
                    gx += dx * (2 - dy * dy) * value
                    gy += dy * (2 - dx * dx) * value
            edge = tl.load(edge_table + (gy + EDGE_REACH) * EDGE_SIDE + gx + EDGE_REACH).to(tl.int32)
            directions += tl.histogram(edge, DIRECTION_SLOTS, mask=inside & (edge < DIRECTIONS))
        start += BLOCK

    out = counts + number * (HUES + SATURATIONS + BRIGHTNESSES + DIRECTIONS) * regions + region
    if HUES > 0:
        _flush(out, hues, regions, HUES, HUE_SLOTS)
        _flush(out + HUES * regions, saturations, regions, SATURATIONS, SATURATION_SLOTS)
        _flush(out + (HUES + SATURATIONS) * regions, brightnesses, regions, BRIGHTNESSES, BRIGHTNESS_SLOTS)
    if DIRECTIONS > 0:
        _flush(out + (HUES + SATURATIONS + BRIGHTNESSES) * regions, directions, regions, DIRECTIONS, DIRECTION_SLOTS)


def run(images: Tensor, grid: list[int], hsv: bool, bins: list[int], threshold: float) -> Tensor:
    images = images.expand(-1, 3, -1, -1)
    (batch, _, height, width), (rows, cols) = images.shape, grid
    counts = images.new_zeros(batch, sum(bins), rows, cols, dtype=torch.int32)
    chunks = triton.cdiv(triton.cdiv(height, rows) * triton.cdiv(width, cols), CHUNK)
    slots = [max(32, triton.next_power_of_2(count)) for count in bins]  # tl.histogram's sizes, and a warp's at least
    tables = rules.tables(hsv, bins, threshold, images.device)
    sizes = *images.stride(), height, width, rows, cols, chunks
    if batch:
        kernel[(batch * rows * cols * chunks,)](
            images, *tables, counts, *sizes, hsv, *bins, *slots, BLOCK, CHUNK, num_warps=2
        )
    return counts / region_areas(height, width, grid, images.device)
