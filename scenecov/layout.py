"""Grids as fractions of a photo. It imports no torch, so that searching can use it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

Grid = Sequence[int]  # rows, cols
DEFAULT_GRID = (10, 10)  # Vogel and Schiele's. A model may have any other.


def overlaps(cells: int, bands: int, arange: Callable[[int], Any] = np.arange) -> Any:
    """``(bands, cells)`` whole numbers: how much of each equal band each equal cell covers.

    A band's row sums to ``cells``. Pass torch's ``arange`` for a tensor.

    >>> overlaps(cells=3, bands=2).tolist()
    [[2, 1, 0], [0, 1, 2]]
    """
    cell_start, band_start = arange(cells) * bands, arange(bands)[:, None] * cells
    start = cell_start.clip(min=band_start)
    end = (cell_start + bands).clip(max=band_start + cells)
    return (end - start).clip(min=0)
