"""The region grid: row ``r`` of ``rows`` covers pixel rows ``r·H//rows`` up to ``(r+1)·H//rows``, columns likewise."""

import torch
from torch import Tensor

from scenecov.errors import InputError, require_positive
from scenecov.layout import Grid
from scenecov.ops.products import full_precision


def check_grid(grid: Grid, height: int, width: int) -> tuple[int, int]:
    """``grid`` as (rows, cols), once it is known to leave no region of a ``height`` × ``width`` image empty."""
    if isinstance(grid, int) or len(grid) != 2:
        raise InputError(f"grid must be (rows, cols), got {grid!r}.")
    rows, cols = grid
    require_positive(rows=rows, cols=cols)
    if height < rows or width < cols:
        raise InputError(
            f"An image of {height}×{width} pixels is smaller than its grid. Pass at least {rows}×{cols} pixels."
        )
    return rows, cols


def cell_of(position: Tensor, length: int, cells: int) -> Tensor:
    """The cell that holds each whole pixel ``position`` along a side of ``length`` pixels."""
    return ((position + 1) * cells - 1) // length


def region_of_pixels(height: int, width: int, grid: Grid, device: torch.device) -> Tensor:
    """``(H, W)`` int64: each pixel's region, counted row by row."""
    row = cell_of(torch.arange(height, device=device), height, grid[0])
    col = cell_of(torch.arange(width, device=device), width, grid[1])
    return row[:, None] * grid[1] + col


def region_areas(height: int, width: int, grid: Grid, device: torch.device) -> Tensor:
    """``(rows, cols)`` int64: the pixels in each region."""
    heights = (torch.arange(grid[0] + 1, device=device) * height // grid[0]).diff()
    widths = (torch.arange(grid[1] + 1, device=device) * width // grid[1]).diff()
    return heights[:, None] * widths


def region_counts(bins: Tensor, num_bins: int, grid: Grid) -> Tensor:
    """Count the bin numbers ``(B, H, W)`` of each region: ``(B, num_bins, rows, cols)`` int32."""
    batch, height, width = bins.shape
    regions = grid[0] * grid[1]
    slots = (bins.long() * regions + region_of_pixels(height, width, grid, bins.device)).flatten(1)
    counts = torch.zeros(batch, num_bins * regions, dtype=torch.int32, device=bins.device)
    return counts.scatter_add_(1, slots, counts.new_ones(()).expand_as(slots)).view(batch, num_bins, *grid)


def region_means(values: Tensor, grid: Grid) -> Tensor:
    """The mean of ``(B, D, H, W)`` over each region: ``(B, D, rows, cols)``."""

    def weights(length: int, cells: int) -> Tensor:
        cell = cell_of(torch.arange(length, device=values.device), length, cells)
        member = (cell == torch.arange(cells, device=values.device)[:, None]).to(values.dtype)
        return member / member.sum(1, keepdim=True)

    with full_precision(values):
        return weights(values.shape[2], grid[0]) @ (values @ weights(values.shape[3], grid[1]).T)
