# mypy: disable-error-code="assignment, var-annotated"
# (Triton's tuples grow as its loops unroll.)
"""Dense SIFT in Triton: one kernel pools gradients into cells, and one gathers cells into descriptors."""

from functools import lru_cache

import torch
import triton
import triton.language as tl
from torch import Tensor

from scenecov.ops import sift_rules
from scenecov.ops.kernels.cuda import grey, load_rgb, programs, within
from scenecov.ops.replaying import kept_for_graphs

CELLS, DESCRIPTORS = 128, 16  # per program
WIDEST = 8  # pixels of a row that a thread holds
CLIP, DIRECTIONS = tl.constexpr(sift_rules.CLIP), tl.constexpr(sift_rules.DIRECTIONS)


@triton.jit
def _greys(row: tl.tensor, columns: tl.tuple, stride_c: int) -> tl.tuple:
    pixels = [load_rgb(row + column, stride_c) for column in columns]
    return [grey(pixel[0], pixel[1], pixel[2]).to(tl.float32) for pixel in pixels]


@triton.jit
def _weight(weights: tl.tensor, tap: int, first: tl.tensor, length: int, TAPS: tl.constexpr) -> tl.tensor:
    """A tap's weight, or 0 outside the image."""
    weight = tl.load(weights + tap, mask=tap < TAPS, other=0.0)
    return tl.where((first + tap >= 0) & (first + tap < length), weight, 0.0)


@triton.jit
def _mix(A: tl.constexpr, gx: tl.tensor, B: tl.constexpr, gy: tl.tensor) -> tl.tensor:
    """``A·gx + B·gy``. The compiler may not drop a product with 0 itself."""
    return B * gy if A == 0 else A * gx if B == 0 else A * gx + B * gy


@triton.jit(do_not_specialize=["height", "width", "cell_rows", "cell_cols", "total", "pitch", "lead"])
def cell_kernel(
    images: tl.tensor,
    weights: tl.tensor,
    cells: tl.tensor,
    stride_b: int,
    stride_c: int,
    stride_y: int,
    stride_x: int,
    height: int,
    width: int,
    cell_rows: int,
    cell_cols: int,
    total: int,
    pitch: int,
    lead: int,
    TAPS: tl.constexpr,
    WIDE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """A thread pools one cell, in strips of ``WIDE`` pixels."""
    number = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    cell = tl.minimum(number, total - 1)
    image = images + (cell // (cell_rows * cell_cols)).to(tl.int64) * stride_b
    top, left = cell // cell_cols % cell_rows * pitch - lead, cell % cell_cols * pitch - lead
    zero = tl.zeros((BLOCK,), tl.float32)
    pooled = zero, zero, zero, zero, zero, zero, zero, zero
    for start in range(0, TAPS, WIDE):
        columns, across = (), ()
        for x in tl.static_range(-1, WIDE + 1):
            columns += (within(left + start + x, width, stride_x),)
        for x in tl.static_range(WIDE):
            across += (_weight(weights, start + x, left, width, TAPS),)
        above = _greys(image + within(top - 1, height, stride_y), columns, stride_c)
        middle = _greys(image + within(top, height, stride_y), columns, stride_c)
        for y in range(TAPS):
            below = _greys(image + within(top + y + 1, height, stride_y), columns, stride_c)
            down = _weight(weights, y, top, height, TAPS)
            for x in tl.static_range(WIDE):
                gx, gy, added = middle[x + 2] - middle[x], below[x + 1] - above[x + 1], ()
                for k in tl.static_range(8):
                    one = _mix(DIRECTIONS[k][0], gx, DIRECTIONS[k][1], gy)
                    other = _mix(DIRECTIONS[k][2], gx, DIRECTIONS[k][3], gy)
                    added += (pooled[k] + down * across[x] * tl.maximum(tl.minimum(one, other), 0.0),)
                pooled = added
            above, middle = middle, below
    even = tl.join(tl.join(pooled[0], pooled[4]), tl.join(pooled[2], pooled[6]))
    odd = tl.join(tl.join(pooled[1], pooled[5]), tl.join(pooled[3], pooled[7]))
    places = cells + number.to(tl.int64)[:, None] * 8 + tl.arange(0, 8)[None, :]
    tl.store(places, tl.join(even, odd).reshape(BLOCK, 8), mask=number[:, None] < total)


@triton.jit(do_not_specialize=["rows", "cols", "cell_rows", "cell_cols", "total", "stride", "spread"])
def descriptor_kernel(
    cells: tl.tensor,
    window: tl.tensor,
    out: tl.tensor,
    rows: int,
    cols: int,
    cell_rows: int,
    cell_cols: int,
    total: int,
    stride: int,
    spread: int,
    min_contrast: float,
    ROOT: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    number = (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))[:, None]
    entry = tl.arange(0, 128)[None, :]
    y = number // (rows * cols) * cell_rows + number // cols % rows * stride + entry // 32 * spread
    x = number % cols * stride + entry // 8 % 4 * spread
    raw = tl.load(cells + (y * cell_cols + x).to(tl.int64) * 8 + entry % 8, mask=number < total, other=0.0)
    raw *= tl.load(window + entry // 8)
    capped = tl.minimum(raw, tl.sqrt(tl.sum(raw * raw, 1))[:, None] * CLIP)
    if ROOT:
        capped = tl.sqrt(capped)
    length = tl.maximum(tl.sqrt(tl.sum(capped * capped, 1)), 1e-12)
    scale = tl.where(tl.sum(raw, 1) > min_contrast, 1 / length, 0.0)
    tl.store(out + number.to(tl.int64) * 128 + entry, capped * scale[:, None], mask=number < total)


@lru_cache(maxsize=16)
def _constants(cell: int, device: torch.device) -> list[Tensor]:
    tables = sift_rules.tent(cell), sift_rules.WINDOW
    return [torch.tensor(values, dtype=torch.float32, device=device) for values in tables]


def run(images: Tensor, step: int, patch: int, min_contrast: float, root: bool) -> Tensor:
    images = images.expand(-1, 3, -1, -1)
    batch, _, height, width = images.shape
    at = sift_rules.Lattice.of(images, step, patch)
    weights, window = kept_for_graphs(_constants(at.cell, images.device))
    cells = images.new_empty(batch * at.height * at.width, 8, dtype=torch.float32)
    out = images.new_empty(batch, at.rows * at.cols, 128, dtype=torch.float32)
    if batch:
        sizes = *images.stride(), height, width, at.height, at.width, len(cells), at.pitch, at.lead
        taps = len(weights)
        cell_kernel[programs(len(cells), CELLS)](images, weights, cells, *sizes, taps, min(taps, WIDEST), CELLS)
        total = batch * at.rows * at.cols
        sizes = at.rows, at.cols, at.height, at.width, total, at.stride, at.spread
        descriptor_kernel[programs(total, DESCRIPTORS)](cells, window, out, *sizes, min_contrast, root, DESCRIPTORS)
    return out
