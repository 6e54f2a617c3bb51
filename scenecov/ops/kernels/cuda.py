"""What the Triton kernels share."""

import triton
import triton.language as tl

from scenecov.ops import rules

_HUE_REACH, _HUE_SIDE = tl.constexpr(rules.HUE_REACH), tl.constexpr(rules.HUE_SIDE)


def programs(items: int, each: int) -> tuple[int]:
    """The launch grid in which every program takes ``each`` of ``items``."""
    return (-(-items // each),)


@triton.jit
def load_rgb(pixel: tl.tensor, stride_c: int) -> tl.tuple:
    """The channels of the pixels at these addresses, as int32."""
    green = pixel + stride_c
    return tl.load(pixel).to(tl.int32), tl.load(green).to(tl.int32), tl.load(green + stride_c).to(tl.int32)


@triton.jit
def grey(red: tl.tensor, green: tl.tensor, blue: tl.tensor) -> tl.tensor:
    return (red + green + blue) * 21846 >> 16  # // 3


@triton.jit
def within(position: tl.tensor, length: int, stride: int) -> tl.tensor:
    """The offset of ``position`` along a side whose borders are repeated outward."""
    return tl.minimum(tl.maximum(position, 0), length - 1).to(tl.int64) * stride


@triton.jit
def hue_key(red: tl.tensor, green: tl.tensor, blue: tl.tensor) -> tl.tensor:
    """A colour's place in a table of hues."""
    return (red - green + _HUE_REACH) * _HUE_SIDE + green - blue + _HUE_REACH
