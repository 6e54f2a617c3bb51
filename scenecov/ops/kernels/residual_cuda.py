"""The steps between a network's products in Triton: its running sum in float32, and its layer norms into float16."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor, nn

from scenecov.ops.kernels.cuda import programs

VALUES = 2048  # for each program


@triton.jit(do_not_specialize=["count"])
def kernel(
    tokens: tl.tensor,
    change: tl.tensor,
    gain: tl.tensor,
    summed: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    normed: tl.tensor,
    eps: float,
    count: int,
    width: int,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    """Without a ``change`` it adds nothing, and without ``normed`` it takes no norm."""
    row, column = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None], tl.arange(0, WIDTH)[None, :]
    place, within = row.to(tl.int64) * width + column, column < width
    real = within & (row < count)
    values = tl.load(tokens + place, mask=real, other=0).to(tl.float32)
    if change is not None:
        step = tl.load(change + place, mask=real, other=0).to(tl.float32)
        if gain is not None:
            step *= tl.load(gain + column, mask=within, other=0)
        values += step
        tl.store(summed + place, values, mask=real)
    if normed is not None:
        centred = tl.where(within, values - tl.sum(values, 1)[:, None] / width, 0)
        standard = centred * tl.rsqrt(tl.sum(centred * centred, 1)[:, None] / width + eps)
        result = standard * tl.load(weight + column, mask=within) + tl.load(bias + column, mask=within)
        tl.store(normed + place, result.to(tl.float16), mask=real)


def run(tokens: Tensor, change: Tensor | None, gain: Tensor | None, norm: nn.LayerNorm | None) -> tuple[Tensor, Any]:
    """``tokens + gain · change``, and the ``norm`` of that or None. They are contiguous ``(count, width)``."""
    count, width = tokens.shape
    padded = triton.next_power_of_2(width)
    rows = max(1, VALUES // padded)
    summed = tokens if change is None else torch.empty_like(tokens)
    normed, norming = None, (None, None, None, 0.0)
    if norm is not None:
        normed = torch.empty_like(tokens, dtype=torch.float16)
        norming = norm.weight, norm.bias, normed, norm.eps  # type: ignore[assignment]
    with torch.cuda.device(tokens.get_device()):
        kernel[programs(count, rows)](tokens, change, gain, summed, *norming, count, width, padded, rows)
    return summed, normed


class HalfNorm(nn.LayerNorm):
    """For float16 without gradients. torch's kernel gives each row a block of threads, which narrow rows leave idle."""

    def forward(self, input: Tensor) -> Tensor:
        return run(input.flatten(0, -2).contiguous(), None, None, self)[1].view(input.shape)
