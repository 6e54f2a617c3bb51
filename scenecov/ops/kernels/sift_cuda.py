"""Dense SIFT in Triton: one kernel pools gradients into cells, and one gathers cells into descriptors."""

from functools import lru_cache

import torch
import triton
import triton.language as tl
from torch import Tensor

from scenecov.ops import sift_rules
from scenecov.ops.kernels.cuda import load_grey

CELLS, DESCRIPTORS = 128, 8  # per program
CLIP = tl.constexpr(sift_rules.CLIP)


@triton.jit
def cell_kernel(
    images: tl.tensor,
    directions: tl.tensor,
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
    BLOCK: tl.constexpr,
) -> None:
    number = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    cell = tl.minimum(number, total - 1)
    image = images + cell // (cell_rows * cell_cols) * stride_b
    top, left = (
        (cell // cell_cols % cell_rows).to(tl.int32) * pitch - lead,
        (cell % cell_cols).to(tl.int32) * pitch - lead,
    )
    k = tl.arange(0, 8)[None, :]
    a, b = tl.load(directions + 4 * k), tl.load(directions + 4 * k + 1)
    c, d = tl.load(directions + 4 * k + 2), tl.load(directions + 4 * k + 3)
    pooled = tl.zeros((BLOCK, 8), tl.float32)
    for row in range(TAPS):
        y = top + row
        before = load_grey(image, y, left - 1, height, width, stride_c, stride_y, stride_x)
        here = load_grey(image, y, left, height, width, stride_c, stride_y, stride_x)
        for col in range(TAPS):
            x = left + col
            after = load_grey(image, y, x + 1, height, width, stride_c, stride_y, stride_x)
            above = load_grey(image, y - 1, x, height, width, stride_c, stride_y, stride_x)
            below = load_grey(image, y + 1, x, height, width, stride_c, stride_y, stride_x)
            inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
            weight = tl.where(inside, tl.load(weights + row) * tl.load(weights + col), 0.0)
            gx, gy = (weight * (after - before))[:, None], (weight * (below - above))[:, None]
            pooled += tl.maximum(tl.minimum(a * gx + b * gy, c * gx + d * gy), 0.0)
            before, here = here, after
    tl.store(cells + number[:, None] * 8 + k, pooled, mask=number[:, None] < total)


@triton.jit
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
    number = (tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK))[:, None]
    entry = tl.arange(0, 128)[None, :]
    y = number // (rows * cols) * cell_rows + number // cols % rows * stride + entry // 32 * spread
    x = number % cols * stride + entry // 8 % 4 * spread
    raw = tl.load(cells + (y * cell_cols + x) * 8 + entry % 8, mask=number < total, other=0.0)
    raw *= tl.load(window + entry // 8)
    capped = tl.minimum(raw, tl.sqrt(tl.sum(raw * raw, 1))[:, None] * CLIP)
    if ROOT:
        capped = tl.sqrt(capped)
    length = tl.maximum(tl.sqrt(tl.sum(capped * capped, 1)), 1e-12)
    scale = tl.where(tl.sum(raw, 1) > min_contrast, 1 / length, 0.0)
    tl.store(out + number * 128 + entry, capped * scale[:, None], mask=number < total)


@lru_cache(maxsize=16)
def _constants(cell: int, device: torch.device) -> list[Tensor]:
    tables = sift_rules.DIRECTIONS, sift_rules.tent(cell), sift_rules.WINDOW
    return [torch.tensor(values, dtype=torch.float32, device=device) for values in tables]


def run(images: Tensor, step: int, patch: int, min_contrast: float, root: bool) -> Tensor:
    images = images.expand(-1, 3, -1, -1)
    batch, _, height, width = images.shape
    at = sift_rules.Lattice.of(images, step, patch)
    directions, weights, window = _constants(at.cell, images.device)
    cells = images.new_empty(batch * at.height * at.width, 8, dtype=torch.float32)
    out = images.new_empty(batch, at.rows * at.cols, 128, dtype=torch.float32)
    if batch:
        sizes = *images.stride(), height, width, at.height, at.width, len(cells), at.pitch, at.lead
        cell_kernel[(triton.cdiv(len(cells), CELLS),)](images, directions, weights, cells, *sizes, len(weights), CELLS)
        total = batch * at.rows * at.cols
        sizes = at.rows, at.cols, at.height, at.width, total, at.stride, at.spread
        descriptor_kernel[(triton.cdiv(total, DESCRIPTORS),)](
            cells, window, out, *sizes, min_contrast, root, DESCRIPTORS
        )
    return out
