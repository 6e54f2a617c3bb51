"""What the Numba kernels share: reading pixel rows, and adding vectors."""

import numpy as np
import torch
from torch import Tensor

from scenecov.jit import Array, inline, unsigned
from scenecov.ops.rules import HUE_REACH, HUE_SIDE


def empty(*shape: int) -> Array:
    """Room for a float32 result. NumPy asks Linux for huge pages, so a large one fills much faster than torch's."""
    return np.empty(shape, np.float32)


def flat_pixels(images: Tensor) -> tuple[Array, tuple[int, int, int, int]]:
    """A uint8 batch as one flat array and its strides, copied only if a row is neither planar nor RGBRGB."""
    count, channels, height, width = images.shape
    batch, channel, row, pixel = images.stride()
    if channels == 1:
        channel = 0
    if pixel != 1 and (channel, pixel) != (1, 3):
        images = images.expand(-1, 3, -1, -1).clone(memory_format=torch.contiguous_format)
        batch, channel, row, pixel = images.stride()
    span = 1 + (count - 1) * batch + 2 * channel + (height - 1) * row + (width - 1) * pixel
    return images.as_strided((span if images.numel() else 0,), (1,)).numpy(), (batch, channel, row, pixel)


@inline
def read_row(
    pixels: Array, strides: tuple[int, ...], image: int, y: int, red: Array, green: Array, blue: Array
) -> None:
    """Copy one row into an array for each channel."""
    start, channel = unsigned(image * strides[0] + y * strides[2]), unsigned(strides[1])
    if strides[3] == 1:
        for x in range(unsigned(len(red))):
            red[x] = pixels[start + x]
        for x in range(unsigned(len(red))):
            green[x] = pixels[start + channel + x]
        for x in range(unsigned(len(red))):
            blue[x] = pixels[start + channel + channel + x]
    else:
        for x in range(unsigned(len(red))):
            at = start + unsigned(3) * x
            red[x] = pixels[at]
            green[x] = pixels[at + unsigned(1)]
            blue[x] = pixels[at + unsigned(2)]


@inline
def grey_row(red: Array, green: Array, blue: Array, grey: Array) -> None:
    """Fill ``grey``, which is two longer, with ``(R+G+B)//3`` and a repeated pixel at each end."""
    for x in range(unsigned(len(red))):
        grey[x + unsigned(1)] = np.uint16(red[x] + green[x] + blue[x]) // np.uint16(3)
    grey[0], grey[-1] = grey[1], grey[-2]


@inline
def hue_key(red: int, green: int, blue: int) -> int:
    """A colour's place in a table of hues."""
    return (red - green + HUE_REACH) * HUE_SIDE + green - blue + HUE_REACH


@inline
def add(source: Array, start: int, weight: float, target: Array, offset: int, count: int) -> None:
    """``target[offset:][:count] += weight * source[start:][:count]``, without making views."""
    for x in range(unsigned(count)):
        target[unsigned(offset) + x] += weight * source[unsigned(start) + x]
