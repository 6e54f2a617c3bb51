"""A vision transformer's block as eight launches, for a ``Predictor`` in float16 on a GPU.

Layer by layer, a block spends more time moving its tokens than multiplying them.
"""

from typing import Any

import torch
import torch.nn.functional as F
from timm.models.vision_transformer import Block
from torch import Tensor, nn

from scenecov.ops import frozen
from scenecov.ops.dispatch import has_triton


class FusedBlock(Block):
    norm1: Any
    attn: Any
    norm2: Any
    mlp: Any

    def forward(self, x: Tensor, *masks: Any, **options: Any) -> Tensor:
        if frozen.precision() == torch.float16 and x.is_cuda and has_triton() and not masks and not options:
            return self.fused(x)
        return super().forward(x, *masks, **options)

    def fused(self, x: Tensor) -> Tensor:
        """cuBLAS applies the GELU as it writes a product. That is the tanh form, within 0.0005 of the exact one."""
        from scenecov.ops.kernels import residual_cuda

        qkv, projection, (up_weight, up_bias), down = frozen.kept(self, FusedBlock._half_layers)
        first_gain, second_gain = (getattr(scale, "gamma", None) for scale in (self.ls1, self.ls2))
        tokens, normed = residual_cuda.run(x.float().flatten(0, 1).contiguous(), None, None, self.norm1)
        by_head = F.linear(normed, *qkv).view(*x.shape[:2], 3, self.attn.num_heads, -1).permute(2, 0, 3, 1, 4)
        queries, keys, values = by_head.unbind()
        attended = F.scaled_dot_product_attention(queries, keys, values).transpose(1, 2).reshape(tokens.shape)
        tokens, normed = residual_cuda.run(tokens, F.linear(attended, *projection), first_gain, self.norm2)
        hidden = torch._addmm_activation(up_bias, normed, up_weight.T, use_gelu=True)
        tokens, _ = residual_cuda.run(tokens, F.linear(hidden, *down), second_gain, None)
        return tokens.view(x.shape)

    def _half_layers(self) -> list[tuple[Tensor, Tensor]]:
        layers = self.attn.qkv, self.attn.proj, self.mlp.fc1, self.mlp.fc2
        return [(layer.weight.half(), layer.bias.half()) for layer in layers]


def allow_fusing(block: Any) -> None:
    """Make a block with timm's plain attention and MLP a ``FusedBlock``, if its norms and activation are the usual."""
    has_layer_norms = all(
        isinstance(norm, nn.LayerNorm) and norm.bias is not None for norm in (block.norm1, block.norm2)
    )
    has_gelu = type(block.mlp.act).__name__ in ("GELU", "GELUTanh")
    is_plain = (type(block.attn).__name__, type(block.mlp).__name__) == ("Attention", "Mlp")
    if has_layer_norms and has_gelu and is_plain and block.attn.qkv.out_features == 3 * block.attn.qkv.in_features:
        block.__class__ = FusedBlock
