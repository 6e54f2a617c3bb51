"""Word counts in Triton: an atomic addition for each point."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from scenecov.ops.kernels.cuda import programs

BLOCK = 256


@triton.jit(do_not_specialize=["total", "points", "lists", "num_words", "height", "width", "rows", "cols"])
def kernel(
    words: tl.tensor,
    centres: tl.tensor,
    out: tl.tensor,
    total: int,
    points: int,
    lists: int,
    num_words: int,
    height: int,
    width: int,
    rows: int,
    cols: int,
    BLOCK: tl.constexpr,
) -> None:
    """``centres`` holds ``lists`` lists of points: one for each photo, or one for all."""
    number = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    word = tl.load(words + number, mask=number < total, other=0).to(tl.int64)
    centre = centres + number % (lists * points) * 2
    x, y = tl.load(centre).to(tl.float64), tl.load(centre + 1).to(tl.float64)
    counted = (number < total) & (word >= 0) & (word < num_words) & (x >= 0) & (x < width) & (y >= 0) & (y < height)
    row, col = ((y.to(tl.int64) + 1) * rows - 1) // height, ((x.to(tl.int64) + 1) * cols - 1) // width
    tl.atomic_add(out + ((number // points * num_words + word) * rows + row) * cols + col, 1.0, counted, "relaxed")


def run(words: Tensor, centres: Tensor, num_words: int, height: int, width: int, rows: int, cols: int) -> Tensor:
    batch, points = words.shape
    out = words.new_zeros(batch, num_words, rows, cols, dtype=torch.float32)
    if total := batch * points:
        sizes = total, points, centres.numel() // (2 * points), num_words, height, width, rows, cols
        kernel[programs(total, BLOCK)](words.contiguous(), centres.contiguous(), out, *sizes, BLOCK)
    return out
