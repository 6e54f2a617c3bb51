"""How much of each region of a grid each value of a mask covers, whatever the mask's size."""

from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from scenecov.layout import DEFAULT_GRID, Grid, overlaps
from scenecov.ops.grid import cell_of

# A pixel that a region's edge crosses is shared by area. But on the default grid, regions with this many pixels a side
# end at whole pixels, as those of the features do: the published figures and the shipped models rest on such labels.
_WHOLE_PIXELS = 16


class _Pieces(NamedTuple):
    """One side of a mask, cut at the edges of both pixels and cells."""

    pixel: Tensor
    cell: Tensor
    length: Tensor


@lru_cache(maxsize=64)
def _pieces(pixels: int, cells: int, whole_pixels: bool, device: torch.device) -> _Pieces:
    if whole_pixels:
        pixel = torch.arange(pixels, device=device)
        return _Pieces(pixel, cell_of(pixel, pixels, cells), torch.ones_like(pixel))
    lengths = torch.as_tensor(overlaps(pixels, cells), device=device)
    cell, pixel = lengths.nonzero(as_tuple=True)
    return _Pieces(pixel, cell, lengths[cell, pixel])


def region_shares(masks: Tensor, values: int, grid: Grid) -> Tensor:
    """``(N, H, W)`` whole numbers below ``values`` to ``(N, values, rows, cols)``, which sums to 1 in each region.

    >>> region_shares(torch.tensor([[[0, 1, 1, 1, 1]]]), values=2, grid=(1, 2))[0, 1]
    tensor([[0.6000, 1.0000]])
    """
    (count, height, width), (rows, cols) = masks.shape, grid
    whole_pixels = (rows, cols) == DEFAULT_GRID and min(height / rows, width / cols) >= _WHOLE_PIXELS
    down = _pieces(height, rows, whole_pixels, masks.device)
    across = _pieces(width, cols, whole_pixels, masks.device)
    slots = masks[:, down.pixel][:, :, across.pixel].long()  # each piece's value, and then its place in the result
    slots *= rows * cols
    slots += down.cell[:, None] * cols + across.cell
    areas = (down.length[:, None] * across.length).expand_as(slots)
    covered = slots.new_zeros(count, values * rows * cols).scatter_add_(1, slots.flatten(1), areas.flatten(1))
    covered = covered.view(count, values, rows, cols)
    return covered / covered.sum(1, keepdim=True)
