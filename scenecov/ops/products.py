"""Matrix products: fast on any CPU, and in full float32 where distances need that."""

import os
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_AVX2_AT_MOST = torch.backends.cpu.get_cpu_capability() == "AVX2"


def full_precision(tensor: Tensor) -> AbstractContextManager[object]:
    """A context in which autocast leaves the ops on ``tensor``'s device alone."""
    kind = tensor.device.type
    return nullcontext() if kind == "meta" else torch.autocast(kind, enabled=False)


def exact_product_dtype(tensor: Tensor) -> torch.dtype:
    """``tensor``'s type, or float64 where the host lets float32 products round their inputs, as TF32 does.

    Those settings belong to the whole process, so changing them for a moment would disturb other threads.
    """
    backends: Any = torch.backends
    if tensor.is_cpu:
        settings = [backends.mkldnn.matmul.fp32_precision, backends.mkldnn.conv.fp32_precision]
        settings += [os.environ.get(f"{prefix}_DEFAULT_FPMATH_MODE", "strict").lower() for prefix in ("ONEDNN", "DNNL")]
    else:
        settings = [backends.cuda.matmul.fp32_precision]
    lowered = any(setting not in ("none", "ieee", "strict") for setting in settings)
    return torch.float64 if lowered else tensor.dtype


def at_least_float32(tensor: Tensor) -> Tensor:
    """For steps whose small constants or large sums do not fit in 16 bits."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def signed_root(values: Tensor) -> Tensor:
    """``sign(x)·√|x|``, with a finite gradient at 0."""
    return values * (values.abs() + 1e-12).rsqrt()


def without_keys_bias(bias: Tensor) -> Tensor:
    """That of an attention's queries, keys and values. The keys' part adds the same to all of a query's logits, so it
    does nothing but use up their few digits.
    """
    queries, keys, values = bias.chunk(3)
    return torch.cat([queries, 0 * keys, values])


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """``F.linear``. With AVX-512 it runs as a 1×1 convolution, in oneDNN, which is twice MKL's speed on AMD processors.

    On two Zen 5 cores, the model ``accurate`` takes 0.53 s for 32 photos with it, and 0.77 s without. On Zen 3, which
    has only AVX2, it is oneDNN that runs at half of the speed.
    """
    if _AVX2_AT_MOST or inputs.device.type != "cpu" or inputs.dtype != torch.float32 or torch.compiler.is_compiling():
        return F.linear(inputs, weight, bias)
    out_features, in_features = weight.shape
    narrowest = 32 if out_features >= 32 else 512
    if in_features < narrowest or inputs.numel() < 64 * in_features:  # too small to repay oneDNN's setting up
        return F.linear(inputs, weight, bias)
    pixels = inputs.reshape(1, -1, 1, in_features).contiguous().permute(0, 3, 1, 2)
    # Dilating one pixel changes nothing, but without it a single thread is not given to oneDNN.
    outputs = F.conv2d(pixels, weight[:, :, None, None], bias, dilation=2)
    return outputs.permute(0, 2, 3, 1).reshape(*inputs.shape[:-1], -1)


class Linear(nn.Linear):
    """``nn.Linear`` through :func:`linear`."""

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def replace_linear_layers(network: nn.Module) -> None:
    """Put a :class:`Linear` with the same parameters in the place of each plain ``nn.Linear`` within ``network``."""
    for name, plain in list(network.named_modules(remove_duplicate=False)):
        if type(plain) is nn.Linear:
            replace_linear(network, name, Linear)


def replace_linear(network: nn.Module, name: str, kind: type[Linear]) -> None:
    """Put a layer of that ``kind``, with the same parameters, in the place of the one called ``name``."""
    plain: Any = network.get_submodule(name)
    layer = kind(plain.in_features, plain.out_features, device="meta")
    layer.weight, layer.bias = plain.weight, plain.bias
    network.set_submodule(name, layer)


def products(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """``left @ right.T + bias`` for ``(M, D)``, ``(N, D)`` and ``(N,)``, whatever autocast is set to."""
    with full_precision(left):
        return linear(left, right, bias)


def rbf_kernel(points: Tensor, centres: Tensor, gamma: float | Tensor) -> Tensor:
    """``exp(−γ‖x − c‖²)`` for ``(M, D)`` points and ``(N, D)`` centres: ``(M, N)``."""
    exponent = products(points, 2 * gamma * centres, -gamma * centres.square().sum(1))
    return exponent.sub_(gamma * points.square().sum(1, keepdim=True)).exp_()
