"""A chain of small convolutions in Triton, from 8-bit pixels to the means of regions.

Maps are float16 and channels last, and sums are float32. A layer is one launch, with its bias, ReLU and shortcut, so a
map is written once and read once. The first layer reads the bytes themselves.
"""

from collections.abc import Sequence

import torch
import triton
import triton.language as tl
from torch import Tensor

from scenecov.layout import Grid
from scenecov.ops.conv_rules import Conv, region_weights
from scenecov.ops.kernels.cuda import programs

PIXELS, DEPTHWISE_PIXELS = 64, 64  # of the result, for each program
_MOST_OUTPUTS = 128  # for each program
_STEP = tl.constexpr(32)  # channels that are read at once
_NO_FLOOR = torch.finfo(torch.float16).min
_SIZES = ["stride", "side", "out_side", "total"]  # no form is compiled apart for these


@triton.jit
def _windows(pixel: tl.tensor, kernel: int, stride: int, side: int, out_side: int, total: int) -> tl.tuple:
    """The first pixel of each result's image, and the top and left of its window there."""
    pixel = tl.minimum(pixel, total - 1)
    image, y, x = pixel // (out_side * out_side), pixel // out_side % out_side, pixel % out_side
    return (
        image.to(tl.int64)[:, None] * side * side,
        y[:, None] * stride - kernel // 2,
        x[:, None] * stride - kernel // 2,
    )


@triton.jit
def _inside(y: tl.tensor, x: tl.tensor, side: int) -> tl.tensor:
    return (y >= 0) & (y < side) & (x >= 0) & (x < side)


@triton.jit
def _write(
    sums: tl.tensor,
    out: tl.tensor,
    added: tl.tensor,
    bias: tl.tensor,
    floor: float,
    pixel: tl.tensor,
    total: int,
    output: tl.tensor,
    outputs: int,
    ADDS: tl.constexpr,
) -> None:
    place, real = pixel.to(tl.int64)[:, None] * outputs + output, (pixel[:, None] < total) & (output < outputs)
    sums = tl.maximum(sums + tl.load(bias + output, mask=output < outputs), floor)
    if ADDS:
        sums += tl.load(added + place, mask=real)
    tl.store(out + place, sums.to(tl.float16), mask=real)


@triton.jit(do_not_specialize=_SIZES)
def from_pixels(
    images: tl.tensor,
    mean: tl.tensor,
    scale: tl.tensor,
    weights: tl.tensor,
    bias: tl.tensor,
    out: tl.tensor,
    floor: float,
    outputs: int,
    stride: int,
    side: int,
    out_side: int,
    total: int,
    PIXELS: tl.constexpr,
) -> None:
    """A 3×3 window of three channels, which is one step of a product."""
    pixel = tl.program_id(0) * PIXELS + tl.arange(0, PIXELS)
    output, term = tl.program_id(1) * _STEP + tl.arange(0, _STEP)[None, :], tl.arange(0, _STEP)
    first, top, left = _windows(pixel, 3, stride, side, out_side, total)
    y, x, channel = top + (term // 9)[None, :], left + (term // 3 % 3)[None, :], (term % 3)[None, :]
    inside = _inside(y, x, side) & (term < 27)[None, :]
    levels = tl.load(images + first * 3 + ((y * side + x) * 3 + channel), mask=inside, other=0)
    values = tl.where(inside, (levels - tl.load(mean + channel)) * tl.load(scale + channel), 0)
    weight = tl.load(weights + term[:, None] * outputs + output, mask=term[:, None] < 27, other=0)
    _write(tl.dot(values.to(tl.float16), weight), out, out, bias, floor, pixel, total, output, outputs, False)


@triton.jit(do_not_specialize=_SIZES)
def dense(
    maps: tl.tensor,
    added: tl.tensor,
    weights: tl.tensor,
    bias: tl.tensor,
    out: tl.tensor,
    floor: float,
    outputs: int,
    stride: int,
    side: int,
    out_side: int,
    total: int,
    KERNEL: tl.constexpr,
    INPUTS: tl.constexpr,
    ADDS: tl.constexpr,
    OUTPUTS: tl.constexpr,
    PIXELS: tl.constexpr,
) -> None:
    """The product of the windows and the weights, a few channels of one tap at a time."""
    pixel = tl.program_id(0) * PIXELS + tl.arange(0, PIXELS)
    output, term = tl.program_id(1) * OUTPUTS + tl.arange(0, OUTPUTS)[None, :], tl.arange(0, _STEP)
    first, top, left = _windows(pixel, KERNEL, stride, side, out_side, total)
    sums = tl.zeros((PIXELS, OUTPUTS), tl.float32)
    for start in range(0, KERNEL * KERNEL * INPUTS, _STEP):
        tap = start // INPUTS
        channel = start % INPUTS // _STEP * _STEP + term[None, :]  # shown to be aligned, so that loads are wide
        y, x = top + tap // KERNEL, left + tap % KERNEL
        values = tl.load(maps + (first + (y * side + x)) * INPUTS + channel, mask=_inside(y, x, side), other=0)
        weight = tl.load(weights + (start + term[:, None]) * outputs + output, mask=output < outputs, other=0)
        sums = tl.dot(values, weight, sums)
    _write(sums, out, added, bias, floor, pixel, total, output, outputs, ADDS)


@triton.jit(do_not_specialize=_SIZES)
def depthwise(
    maps: tl.tensor,
    added: tl.tensor,
    weights: tl.tensor,
    bias: tl.tensor,
    out: tl.tensor,
    floor: float,
    outputs: int,
    stride: int,
    side: int,
    out_side: int,
    total: int,
    KERNEL: tl.constexpr,
    ADDS: tl.constexpr,
    PIXELS: tl.constexpr,
) -> None:
    pixel = tl.program_id(0) * PIXELS + tl.arange(0, PIXELS)
    output = tl.program_id(1) * _STEP + tl.arange(0, _STEP)[None, :]
    first, top, left = _windows(pixel, KERNEL, stride, side, out_side, total)
    corner = maps + (first + (top * side + left)) * outputs + output
    sums = tl.zeros((PIXELS, _STEP), tl.float32)
    for y in range(KERNEL):
        for x in tl.static_range(KERNEL):
            values = tl.load(corner + (y * side + x) * outputs, mask=_inside(top + y, left + x, side), other=0)
            sums += values.to(tl.float32) * tl.load(weights + (y * KERNEL + x) * outputs + output).to(tl.float32)
    _write(sums, out, added, bias, floor, pixel, total, output, outputs, ADDS)


class _Layer:
    def __init__(self, conv: Conv) -> None:
        self.outputs, self.inputs, self.kernel, _ = conv.weight.shape
        self.weights, self.bias = conv.by_tap().half().contiguous(), conv.bias.float()
        self.stride, self.added, self.floor = conv.stride, conv.added, 0.0 if conv.relu else _NO_FLOOR

    def __call__(self, maps: Tensor, added: Tensor | None, scaling: Sequence[Tensor]) -> Tensor:
        """``maps`` is ``(B, side, side, channels)``. ``scaling`` is the mean and the scale of bytes."""
        batch, side = maps.shape[:2]
        out_side = -(-side // self.stride)
        out, total = maps.new_empty(batch, out_side, out_side, self.outputs, dtype=torch.float16), batch * out_side**2
        if not total:
            return out
        common = self.weights, self.bias, out, self.floor, self.outputs, self.stride, side, out_side, total
        adds, added = added is not None, out if added is None else added
        if maps.dtype == torch.uint8:
            from_pixels[self._programs(total, PIXELS, _STEP.value)](maps, *scaling, *common, PIXELS)
        elif self.inputs == 1:
            launch = depthwise[self._programs(total, DEPTHWISE_PIXELS, _STEP.value)]
            launch(maps, added, *common, self.kernel, adds, DEPTHWISE_PIXELS)
        else:
            at_once = min(triton.next_power_of_2(self.outputs), _MOST_OUTPUTS)
            launch = dense[self._programs(total, PIXELS, at_once)]
            launch(maps, added, *common, self.kernel, self.inputs, adds, at_once, PIXELS)
        return out

    def _programs(self, total: int, pixels: int, outputs: int) -> tuple[int, int]:
        return *programs(total, pixels), *programs(self.outputs, outputs)


class CudaConvChain:
    """As ``ConvChain``, but that the first of ``convs`` must be 3×3. Its result is in float16."""

    def __init__(self, convs: Sequence[Conv], mean: Tensor, std: Tensor, kept: Sequence[int], grid: Grid) -> None:
        self._layers, self._scaling, self._grid = [_Layer(conv) for conv in convs], (mean[:3], 1 / std[:3]), grid
        self._averaging, side = {}, len(mean) // 3
        for number, conv in enumerate(convs):
            side = -(-side // conv.stride)
            if number in kept:
                self._averaging[number] = torch.from_numpy(region_weights(side, grid)).to(mean.device, torch.float16)

    def __call__(self, images: Tensor) -> Tensor:
        """uint8 ``(B, 3, side, side)`` to ``(B, D, rows, cols)``, channels last."""
        maps = [images.permute(0, 2, 3, 1).contiguous()]
        with torch.cuda.device(images.get_device()):  # Triton launches on the current device, not the tensor's
            for layer in self._layers:
                maps.append(layer(maps[-1], None if layer.added is None else maps[1 + layer.added], self._scaling))
        regions = [
            weights.expand(len(images), -1, -1).bmm(maps[1 + number].flatten(1, 2))
            for number, weights in self._averaging.items()
        ]
        return torch.cat(regions, 2).unflatten(1, self._grid).permute(0, 3, 1, 2)
