"""What the counting of colours and of edges share. A *band* is the pixels of one grid row of one image."""

from typing import NamedTuple

import numpy as np
import torch

from scenecov.jit import Array, inline, prefetch, unsigned
from scenecov.ops.grid import cell_of


class Band(NamedTuple):
    pixels: Array  # of the whole batch, and its strides, as flat_pixels gives them
    strides: tuple[int, ...]
    height: int
    width: int
    image: int
    top: int
    bottom: int


class Scratch(NamedTuple):
    """Room for what is worked out from one row of pixels. Each of these has several rows, longer than the image's."""

    channels: Array  # uint8
    narrow: Array  # int16
    keys: Array  # uint32


@inline
def scratch_for(width: int) -> Scratch:
    """Its rows are whole vectors long. So a loop along one has no odd end, and no write straddles two vectors.

    Past the image's width they hold whatever was there, and nothing that is worked out from that is counted.
    """
    length = (width + 31) // 32 * 32
    with_borders = length + 16
    return Scratch(
        np.empty((3, length), np.uint8), np.empty((5, with_borders), np.int16), np.empty((2, length), np.uint32)
    )


@inline
def prefetch_row(band: Band, y: int) -> None:
    """Have a row brought into the cache, while the one before it is counted."""
    start = band.pixels.ctypes.data + unsigned(band.image * band.strides[0] + y * band.strides[2])
    planes = 3 if band.strides[3] == 1 else 1
    for plane in range(planes):
        for x in range(0, band.width * band.strides[3], 64):
            prefetch(start + unsigned(plane * band.strides[1] + x))


def columns_of_pixels(width: int, cols: int) -> Array:
    """The grid column of each pixel of a row."""
    return cell_of(torch.arange(width, device="cpu"), width, cols).numpy()
