"""The first stages of MobileNetV4-small: a network that is small enough to ship, and quick enough to train on a CPU.

Its layers are written out here, so that running it needs neither timm nor a download.
"""

from collections.abc import Callable
from typing import Any, Self

import safetensors.torch
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scenecov import hub
from scenecov.errors import InputError, require_positive
from scenecov.features.encoder import averaged_over
from scenecov.fitted import Uncast, never_to
from scenecov.layout import DEFAULT_GRID, Grid
from scenecov.ops import frozen
from scenecov.ops.conv_rules import Conv
from scenecov.ops.dispatch import has_triton
from scenecov.ops.images import as_rgb, resize
from scenecov.ops.products import full_precision

SOURCE = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
WIDTHS = (32, 64, 96)  # of the three stages' maps
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's
# The third stage's blocks: the depthwise kernel before widening, the widened width, and the depthwise kernel after it.
_BLOCKS = [(5, 192, 5), (0, 192, 3), (0, 192, 3), (0, 192, 3), (0, 192, 3), (3, 384, 0)]


class _Norm(nn.BatchNorm2d):
    """Stays in float32 when its model is cast to 16 bits, which halves what the model's results move by."""

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        return super()._apply(never_to(fn, torch.float16, torch.bfloat16), recurse)


class ConvNorm(nn.Module):
    """A convolution and a batch norm, which run as one convolution in eval mode."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1, relu: bool = True
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
        self.bn, self.relu = _Norm(outputs), relu

    def folded(self) -> tuple[Tensor, Tensor]:
        """The one convolution's weight and bias."""
        norm: Any = self.bn
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        weight, bias = self.conv.weight * scale[:, None, None, None], norm.bias - norm.running_mean * scale
        return weight.to(self.conv.weight.dtype), bias.to(self.conv.weight.dtype)

    def _folded_for_good(self) -> tuple[Tensor, Tensor]:
        weight, bias = (part.half() if frozen.precision() == torch.float16 else part for part in self.folded())
        return weight.contiguous(memory_format=torch.channels_last), bias

    def forward(self, maps: Tensor) -> Tensor:
        conv = self.conv
        if self.bn.training:
            maps = self.bn(conv(maps))
        else:
            weight, bias = frozen.kept(self, ConvNorm._folded_for_good) if frozen.precision() else self.folded()
            maps = F.conv2d(maps, weight, bias, conv.stride, conv.padding, groups=conv.groups)
        return maps.relu_() if self.relu else maps


class Bottleneck(nn.Module):
    """MobileNetV4's inverted bottleneck. A kernel of 0 leaves that depthwise layer out; the second one strides."""

    def __init__(self, inputs: int, outputs: int, before: int, wide: int, after: int, stride: int = 1) -> None:
        super().__init__()
        self.dw_start = ConvNorm(inputs, inputs, before, groups=inputs, relu=False) if before else nn.Identity()
        self.pw_exp = ConvNorm(inputs, wide, 1)
        self.dw_mid = ConvNorm(wide, wide, after, stride, groups=wide) if after else nn.Identity()
        self.pw_proj = ConvNorm(wide, outputs, 1, relu=False)
        self.residual = inputs == outputs

    def forward(self, maps: Tensor) -> Tensor:
        change = self.pw_proj(self.dw_mid(self.pw_exp(self.dw_start(maps))))
        return change + maps if self.residual else change


class SmallNet(Uncast):
    """The second and third stages' maps at ``size`` pixels a side, averaged over each region.

    The third stage has ``blocks`` of its six blocks. With ``pretrained``, it starts from timm's ImageNet weights;
    a saved model holds its own. It stays in float32 where bfloat16 is asked for: with its weights rounded that far, in
    any of its stages, some photos' COVs move by over .02. In a ``Predictor``, it runs as one kernel on a CPU, and as
    one for each layer in float16 on a GPU.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, size: int = 112, blocks: int = 6, grid: Grid = DEFAULT_GRID, pretrained: bool = True) -> None:
        super().__init__("mean", "std")
        require_positive(size=size)
        if blocks not in range(len(_BLOCKS) + 1):
            raise InputError(f"blocks must be from 0 to {len(_BLOCKS)}, got {blocks!r}.")
        self.size, self.blocks, self.grid, self.pretrained = size, blocks, grid, pretrained
        first, second, third = WIDTHS
        self.stem = ConvNorm(3, 32, 3, stride=2)
        self.first = nn.Sequential(ConvNorm(32, 32, 3, stride=2), ConvNorm(32, first, 1))
        self.second = nn.Sequential(ConvNorm(first, 96, 3, stride=2), ConvNorm(96, second, 1))
        self.third = nn.Sequential()
        for number, shape in enumerate(_BLOCKS[:blocks]):
            inputs, stride = (third, 1) if number else (second, 2)
            self.third.append(Bottleneck(inputs, third, *shape, stride))
        self.register_buffer("mean", 255 * torch.tensor(_MEAN).repeat(size), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(_STD).repeat(size), persistent=False)
        if pretrained:
            weights = _pretrained_weights()
            self.load_state_dict({name: weights[name] for name in self.state_dict()})

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        return super()._apply(never_to(fn, torch.bfloat16), recurse)

    def stages(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The maps at a quarter, an eighth and a sixteenth of ``size``. With no blocks, the third is the second."""
        pixels = resize(as_rgb(images), (self.size, self.size))
        rows = pixels.permute(0, 2, 3, 1).flatten(2).float()  # torch is slow to broadcast over three channels
        normalised = rows.sub_(self.mean).div_(self.std).unflatten(2, (self.size, 3)).permute(0, 3, 1, 2)
        first = self.first(self.stem(normalised.to(self.stem.conv.weight.dtype)))
        second = self.second(first)
        return first, second, self.third(second)

    def forward(self, images: Tensor) -> Tensor:
        precision = frozen.precision()
        if (precision is not None and images.is_cpu) or (
            precision == torch.float16 and images.is_cuda and has_triton()
        ):
            return frozen.kept(self, SmallNet._as_a_chain)(resize(as_rgb(images), (self.size, self.size)))
        if precision == torch.bfloat16:
            with full_precision(images):
                return self._layer_by_layer(images)
        return self._layer_by_layer(images)

    def _layer_by_layer(self, images: Tensor) -> Tensor:
        _, second, third = self.stages(images)
        stages = [second, third] if self.blocks else [second]
        return torch.cat([averaged_over(maps, self.grid) for maps in stages], 1)

    def _as_a_chain(self) -> Callable[[Tensor], Tensor]:
        if self.mean.is_cuda:
            from scenecov.ops.kernels.conv_chain_cuda import CudaConvChain

            return CudaConvChain(*self.chain_arguments())
        from scenecov.ops.kernels.conv_chain_cpu import ConvChain

        return ConvChain(*self.chain_arguments())

    def chain_arguments(self) -> tuple[list[Conv], Tensor, Tensor, list[int], Grid]:
        def convs_of(part: nn.Module) -> list[Conv]:
            layers = [layer for layer in part.modules() if isinstance(layer, ConvNorm)]
            return [Conv(*layer.folded(), layer.conv.stride[0], layer.relu) for layer in layers]

        convs = convs_of(self.stem) + convs_of(self.first) + convs_of(self.second)
        kept = [len(convs) - 1]
        for block in self.third:
            before = len(convs) - 1
            convs += convs_of(block)
            if block.residual:
                convs[-1] = convs[-1]._replace(added=before)
        if self.blocks:
            kept.append(len(convs) - 1)
        return convs, self.mean, self.std, kept, self.grid

    def saved_arguments(self) -> dict[str, Any]:
        return {"pretrained": False}


def _pretrained_weights() -> dict[str, Tensor]:
    """timm's weights, under the names that they have here."""
    try:
        file, _ = hub.fetch(SOURCE, "model.safetensors")
    except Exception as error:  # the hub's client raises its own types, and those of the HTTP library beneath it
        raise InputError(
            f"{SOURCE} could not be fetched from huggingface.co: {hub.cause_of(error)} "
            "Training starts from it; a saved model needs no download."
        ) from error
    renamed = {".conv_stem.": ".stem.conv.", ".blocks.0.": ".first.", ".blocks.1.": ".second.", ".blocks.2.": ".third."}
    weights = {}
    for name, weight in safetensors.torch.load_file(file).items():
        path = ".stem." + name if name.startswith("bn1.") else "." + name
        for theirs, ours in (renamed | {".bn1.": ".bn."}).items():
            path = path.replace(theirs, ours)
        weights[path.removeprefix(".")] = weight
    return weights
