"""Matrix products: fast on any CPU, and in full float32 where distances need that."""

from contextlib import AbstractContextManager, nullcontext

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def full_precision(tensor: Tensor) -> AbstractContextManager[object]:
    """A context in which autocast leaves the ops on ``tensor``'s device alone."""
    kind = tensor.device.type
    return nullcontext() if kind == "meta" else torch.autocast(kind, enabled=False)


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """``F.linear``. On a CPU it runs as a 1×1 convolution, in oneDNN, which is twice MKL's speed on AMD processors."""
    if inputs.device.type != "cpu" or inputs.dtype != torch.float32 or torch.compiler.is_compiling():
        return F.linear(inputs, weight, bias)
    if weight.shape[1] < (32 if len(weight) >= 32 else 512) or inputs.numel() < 64 * weight.shape[1]:
        return F.linear(inputs, weight, bias)
    pixels = inputs.reshape(1, -1, 1, weight.shape[1]).contiguous().permute(0, 3, 1, 2)
    # Dilating one pixel changes nothing, but without it a single thread is not given to oneDNN.
    outputs = F.conv2d(pixels, weight[:, :, None, None], bias, dilation=2)
    return outputs.permute(0, 2, 3, 1).reshape(*inputs.shape[:-1], -1)


class Linear(nn.Linear):
    """``nn.Linear`` through :func:`linear`."""

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def products(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """``left @ right.T + bias`` for ``(M, D)``, ``(N, D)`` and ``(N,)``, whatever autocast is set to."""
    with full_precision(left):
        return linear(left, right, bias)


def rbf_kernel(points: Tensor, centres: Tensor, gamma: float | Tensor) -> Tensor:
    """``exp(−γ‖x − c‖²)`` for ``(M, D)`` points and ``(N, D)`` centres: ``(M, N)``."""
    exponent = products(points, 2 * gamma * centres, -gamma * centres.square().sum(1))
    return exponent.sub_(gamma * points.square().sum(1, keepdim=True)).exp_()
