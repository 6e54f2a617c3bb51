"""A vision transformer's block in few steps, for a ``Predictor``: in float16 on a GPU, and in bfloat16 on a CPU.

Layer by layer, a block spends much of its time moving its tokens. The sum that runs through it stays in float32.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from timm.models.vision_transformer import Block
from torch import Tensor, nn

from scenecov.ops import frozen
from scenecov.ops.dispatch import has_triton
from scenecov.ops.products import full_precision, without_keys_bias

Product = Callable[[Tensor], Tensor]
_FEW_TOKENS = 512  # for which a CPU holds all of the attention's weights at once
_KNOWN_PACKAGES = "torch.nn.modules.", "timm.", "scenecov."
_KNOWN_LAYERS = {"Attention", "Mlp", "LayerNorm", "LayerScale", "GELU", "GELUTanh", "Identity", "Dropout", "DropPath"}
_KNOWN_LAYERS |= {"Linear", "_QueriesKeysValues", "_Opening", "_Closing"}


class FusedBlock(Block):
    norm1: Any
    attn: Any
    norm2: Any
    mlp: Any

    def forward(self, x: Tensor, *masks: Any, **options: Any) -> Tensor:
        if masks or options or not _can_fuse(x) or not is_plain(self):
            return super().forward(x, *masks, **options)
        with full_precision(x):
            return self.fused(x, _ON_CUDA if x.is_cuda else _ON_CPU)

    def fused(self, x: Tensor, steps: "Steps") -> Tensor:
        qkv, projection, up, down = frozen.kept(self, lambda block: block._products(steps))
        first_gain, second_gain = (getattr(scale, "gamma", None) for scale in (self.ls1, self.ls2))
        tokens, normed = steps.add_and_norm(x.float().flatten(0, 1).contiguous(), None, None, self.norm1)
        by_head = qkv(normed).view(*x.shape[:2], 3, self.attn.num_heads, -1).permute(2, 0, 3, 1, 4)
        attended = steps.attend(by_head).transpose(1, 2).reshape(tokens.shape)
        tokens, normed = steps.add_and_norm(tokens, projection(attended), first_gain, self.norm2)
        tokens, _ = steps.add_and_norm(tokens, down(up(normed)), second_gain, None)
        return tokens.view(x.shape)

    def _products(self, steps: "Steps") -> list[Product]:
        attn, mlp = self.attn, self.mlp
        is_exact = type(mlp.act).__name__ == "GELU" and getattr(mlp.act, "approximate", "none") == "none"
        return [
            steps.product(attn.qkv.weight, without_keys_bias(attn.qkv.bias), None),
            steps.product(attn.proj.weight, attn.proj.bias, None),
            steps.product(mlp.fc1.weight, mlp.fc1.bias, "none" if is_exact else "tanh"),
            steps.product(mlp.fc2.weight, mlp.fc2.bias, None),
        ]


class Steps:
    """Those of a block on a CPU, by the oneDNN ops that ``torch.compile`` uses."""

    def product(self, weight: Tensor, bias: Tensor, gelu: str | None) -> Product:
        """A linear layer, and then any GELU, which is named as its ``approximate`` is."""
        packed = torch.ops.mkldnn._reorder_linear_weight(weight.bfloat16(), _FEW_TOKENS)
        after: tuple[str, list[float], str] = ("none", [], "") if gelu is None else ("gelu", [], gelu)
        return lambda inputs: torch.ops.mkldnn._linear_pointwise(inputs, packed, bias, *after)

    def attend(self, by_head: Tensor) -> Tensor:
        """From ``(3, B, heads, tokens, width)``. On AMD's processors, torch's own kernel takes twice as long."""
        if by_head.shape[3] > _FEW_TOKENS:
            return _attention(by_head)
        queries, keys, values = by_head.contiguous()
        keys -= keys.mean(2, keepdim=True)  # the weights stay the same, and the logits lose less to rounding
        return (queries.mul_(keys.shape[3] ** -0.5) @ keys.mT).softmax(3) @ values

    def add_and_norm(self, tokens: Tensor, change: Tensor | None, gain: Tensor | None, norm: Any) -> tuple[Tensor, Any]:
        """``tokens + gain · change`` in float32, and any ``norm`` of that in 16 bits."""
        if change is not None:
            wide = change.float()
            tokens = wide.add_(tokens) if gain is None else torch.addcmul(tokens, wide, gain, out=wide)
        return tokens, None if norm is None else norm(tokens).bfloat16()


class CudaSteps(Steps):
    def product(self, weight: Tensor, bias: Tensor, gelu: str | None) -> Product:
        """cuBLAS applies a GELU as it writes a product. That is always the tanh form, within 0.0005 of the exact."""
        weight, bias = weight.half(), bias.half()
        if gelu is None:
            return lambda inputs: F.linear(inputs, weight, bias)
        return lambda inputs: torch._addmm_activation(bias, inputs, weight.T, use_gelu=True)

    def attend(self, by_head: Tensor) -> Tensor:
        return _attention(by_head)

    def add_and_norm(self, tokens: Tensor, change: Tensor | None, gain: Tensor | None, norm: Any) -> tuple[Tensor, Any]:
        from scenecov.ops.kernels import residual_cuda

        return residual_cuda.run(tokens, change, gain, norm)


_ON_CPU, _ON_CUDA = Steps(), CudaSteps()


def _attention(by_head: Tensor) -> Tensor:
    queries, keys, values = by_head
    return F.scaled_dot_product_attention(queries, keys, values)


def _can_fuse(tokens: Tensor) -> bool:
    if tokens.is_cuda:
        return frozen.precision() == torch.float16 and has_triton()
    if frozen.precision() != torch.bfloat16 or not tokens.is_cpu or not torch.backends.mkldnn.is_available():
        return False
    return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())


def is_plain(block: Any) -> bool:
    """Whether ``fused`` does all that its layers do. A user may wrap or hook any of them, as LoRA does."""
    attn, mlp = block.attn, block.mlp
    if (type(attn).__name__, type(mlp).__name__) != ("Attention", "Mlp"):
        return False
    for layer in block.modules():
        is_known = type(layer).__name__ in _KNOWN_LAYERS and type(layer).__module__.startswith(_KNOWN_PACKAGES)
        if layer is not block and (not is_known or layer._forward_hooks or layer._forward_pre_hooks):
            return False
    has_layer_norms = all(
        isinstance(norm, nn.LayerNorm) and norm.bias is not None for norm in (block.norm1, block.norm2)
    )
    has_gelu = type(mlp.act).__name__ in ("GELU", "GELUTanh")
    return has_layer_norms and has_gelu and attn.qkv.out_features == 3 * attn.qkv.in_features
