"""A vision transformer's blocks in 16 bits, with the rest of it in float32.

Their products are nearly all of its work. The patches' embedding, the norms, the sum that runs through the blocks and
the biases stay in float32: a bias that is rounded shifts every patch alike, so no average over regions takes that out.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scenecov.ops import frozen
from scenecov.ops.products import Linear, full_precision, replace_linear, without_keys_bias

_ONES = 8  # added to the inputs. Two carry the bias, and the rest keep the rows aligned.


class _HalfLinear(Linear):
    """Multiplies in 16 bits where a ``Predictor`` asks for that, or where its weight alone was cast to bfloat16."""

    def forward(self, input: Tensor) -> Tensor:
        if frozen.precision() in (torch.bfloat16, torch.float16):
            return self._product(input, frozen.kept(self, lambda layer: layer._weights(frozen.precision())))
        if self.weight.dtype == torch.bfloat16 and self.bias.dtype == torch.float32:
            return self._product(input, self._weights(torch.bfloat16))
        return super().forward(input)

    def _weights(self, dtype: torch.dtype | None) -> Tensor:
        raise NotImplementedError

    def _product(self, input: Tensor, weights: Tensor) -> Tensor:
        raise NotImplementedError


class _Opening(_HalfLinear):
    """The first layer of an attention or of an MLP. Its result is in 16 bits, and so are the steps after it.

    torch takes no float32 bias there. So the bias becomes two more columns of weights: rounded, and what that left.
    """

    def _weights(self, dtype: torch.dtype | None) -> Tensor:
        bias = self._bias()
        rounded = bias.to(dtype)
        columns = torch.stack([rounded, (bias - rounded).to(dtype)], 1)
        return torch.cat([self.weight.to(dtype), F.pad(columns, (0, _ONES - 2))], 1)

    def _bias(self) -> Tensor:
        return self.bias

    def _product(self, input: Tensor, weights: Tensor) -> Tensor:
        return F.linear(F.pad(input.to(weights.dtype), (0, _ONES), value=1), weights)


class _QueriesKeysValues(_Opening):
    def _bias(self) -> Tensor:
        return without_keys_bias(self.bias)


class _Closing(_HalfLinear):
    """The last layer of either. Its result is in float32 again."""

    def _weights(self, dtype: torch.dtype | None) -> Tensor:
        return self.weight.to(dtype)

    def _product(self, input: Tensor, weights: Tensor) -> Tensor:
        return F.linear(input.to(weights.dtype), weights).float().add_(self.bias)


class _PatchEmbedding(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        if frozen.precision() != torch.bfloat16:
            return super().forward(input)
        with full_precision(input):
            return super().forward(input)


_MLP = {"mlp.fc1": _Opening, "mlp.fc2": _Closing}
_BLOCK = {"attn.qkv": _QueriesKeysValues, "attn.proj": _Closing} | _MLP


def allow_half_blocks(network: Any) -> bool:
    """Give a plain timm vision transformer those layers, with the same parameters. Returns whether it is one."""
    if type(network).__name__ != "VisionTransformer" or not all(map(_is_plain, network.blocks)):
        return False
    if type(network.patch_embed.proj) is not nn.Conv2d or hasattr(network.patch_embed, "backbone"):
        return False
    from scenecov.ops.fused_block import FusedBlock  # which imports timm

    network.patch_embed.proj.__class__ = _PatchEmbedding
    for block in network.blocks:
        block.__class__ = FusedBlock
        for name, kind in _BLOCK.items():
            replace_linear(block, name, kind)
    return True


def allow_half_mlp(head: Any) -> None:
    """The same for the ``mlp`` of a pooling head."""
    for name, kind in _MLP.items():
        replace_linear(head, name, kind)


def _is_plain(block: nn.Module) -> bool:
    """Whether no other parameter, such as a norm's, would meet the 16-bit values."""
    within = {name for name, _ in block.named_parameters() if name.startswith(("attn.", "mlp."))}
    is_timms = (type(block).__module__, type(block).__name__) == ("timm.models.vision_transformer", "Block")
    expected = {f"{layer}.{parameter}" for layer in _BLOCK for parameter in ("weight", "bias")}
    return is_timms and within == expected
