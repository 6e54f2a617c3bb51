"""The constants of dense SIFT, shared by its torch body and its kernels."""

import math
from typing import NamedTuple

from torch import Tensor

CLIP = 0.2  # Lowe's cap on any one entry of a unit descriptor


def _direction(k: int) -> tuple[float, ...]:
    before, after = (k - 1) * math.pi / 4, (k + 1) * math.pi / 4
    normals = math.sin(after), -math.cos(after), -math.sin(before), math.cos(before)
    return tuple(round(value * math.sqrt(2), 12) for value in normals)


# A gradient is a non-negative mix of the two unit directions on either side of it. With row (a, b, c, d), a
# direction's part is max(0, min(a·gx + b·gy, c·gx + d·gy)): soft binning with no arctangent and no square root.
DIRECTIONS = tuple(_direction(k) for k in range(8))

# A Gaussian of half the patch's width, taken at the 4×4 cell centres. It sums to ½, which undoes the two pixels that a
# central difference spans: a raw descriptor then sums to about the mean gradient in grey levels per pixel.
_BELL = [math.exp(-((row - 1.5) ** 2 + (col - 1.5) ** 2) / 8) for row in range(4) for col in range(4)]
WINDOW = tuple(weight / (2 * sum(_BELL)) for weight in _BELL)


def tent(cell: int) -> list[float]:
    """The bilinear weights of a cell over the pixels from ``cell // 2`` before it. They sum to 1."""
    centre = cell // 2 + (cell - 1) / 2
    return [(1 - abs(pixel - centre) / cell) / cell for pixel in range(2 * cell - cell % 2)]


class Lattice(NamedTuple):
    """Where cells lie. Overlapping patches share cells, so each is pooled once, every ``pitch`` pixels."""

    rows: int  # of descriptors
    cols: int
    cell: int  # pixels on a cell's side
    lead: int  # pixels before a cell that still count in it
    pitch: int
    stride: int  # lattice points from one descriptor to the next
    spread: int  # lattice points from one of its cells to the next
    height: int  # in lattice points
    width: int

    @staticmethod
    def of(images: Tensor, step: int, patch: int) -> "Lattice":
        cell = patch // 4
        pitch = math.gcd(step, cell)
        rows, cols = (images.shape[2] - patch) // step + 1, (images.shape[3] - patch) // step + 1
        stride, spread = step // pitch, cell // pitch
        height, width = (rows - 1) * stride + 3 * spread + 1, (cols - 1) * stride + 3 * spread + 1
        return Lattice(rows, cols, cell, cell // 2, pitch, stride, spread, height, width)
