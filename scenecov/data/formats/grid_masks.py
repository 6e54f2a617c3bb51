"""A photo's labelled cells, drawn as a mask that gives the right shares on the run's grid."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from scenecov.data.formats.grid_sizes import MAX_GRID_SIDE, Size

_MIN_SIDE = 80  # so that crops, too, cut through both halves of a cell
_NEARLY_SQUARE = 1.05  # a mask that is neither portrait nor landscape suits any photo


def draw_cells(cells: Mapping[tuple[int, int], Sequence[int]], grid: Size, run_grid: Size) -> NDArray[np.int64]:
    """A mask from the one or two class numbers of each cell. Two share every 2×2 block of its pixels equally."""
    first, second = np.zeros(grid, np.int64), np.zeros(grid, np.int64)
    for cell, places in cells.items():
        first[cell], second[cell] = places[0], places[-1]
    height, width = _mask_size(grid, run_grid)
    cell_of_pixel = np.ix_(np.arange(height) * grid[0] // height, np.arange(width) * grid[1] // width)
    takes_first = _alternating(height)[:, None] == _alternating(width)
    return np.where(takes_first, first[cell_of_pixel], second[cell_of_pixel])


def _alternating(length: int) -> NDArray[np.uint8]:
    """0 and 1, one of each in every pair. Unlike in 0101…, every second or fourth element is as evenly mixed."""
    return np.bitwise_count(np.arange(length)) % 2


def _mask_size(grid: Size, run_grid: Size) -> Size:
    row_step, col_step = _step(grid[0], run_grid[0]), _step(grid[1], run_grid[1])
    height, width = row_step, col_step
    while min(height, width) < _MIN_SIDE or max(height, width) > _NEARLY_SQUARE * min(height, width):
        if height < width:
            height += row_step
        else:
            width += col_step
    return height, width


def _step(cells: int, run_cells: int) -> int:
    """A length in pixels along which the cells of both grids are whole pairs of pixels.

    Where that would be very long, only the file's cells are, and the run's shares are near rather than exact.
    """
    pairs = math.lcm(cells, run_cells)
    if pairs > 2 * MAX_GRID_SIDE:
        pairs = cells * math.ceil(2 * MAX_GRID_SIDE / cells)
    return 2 * pairs
