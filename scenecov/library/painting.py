"""The user's labels on a model's grid. They are fractions of the photo, so they serve any grid."""

from collections import Counter, defaultdict

import numpy as np

from scenecov.layout import overlaps
from scenecov.library.records import Array, Cells, Painting


def on_grid(painting: Painting | None, grid: tuple[int, int]) -> Cells:
    """A region takes the concept that covers most of it, among cells that hold its middle or have theirs in it.

    >>> on_grid(Painting({(0, 1): "sky"}, (2, 2)), (2, 4))
    {(0, 2): 'sky', (0, 3): 'sky'}
    """
    if painting is None or painting.grid == grid:
        return dict(painting.cells) if painting else {}
    down, across = (_reach(cells, regions) for cells, regions in zip(painting.grid, grid, strict=True))
    covered: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)
    for (row, col), concept in sorted(painting.cells.items()):
        for new_row in np.flatnonzero(down[:, row]).tolist():
            for new_col in np.flatnonzero(across[:, col]).tolist():
                covered[new_row, new_col][concept] += down[new_row, row] * across[new_col, col]
    return {region: concepts.most_common(1)[0][0] for region, concepts in sorted(covered.items())}


def _reach(cells: int, regions: int) -> Array:
    """``(regions, cells)``: their overlaps, where either holds the middle of the other."""
    overlap = overlaps(cells, regions)
    return np.where(2 * overlap >= min(cells, regions), overlap, 0)


def concept_numbers(cells: Cells, grid: tuple[int, int], concepts: list[str]) -> Array:
    """``(rows, cols)`` places in ``concepts``, with −1 where none of them is painted."""
    numbers = np.full(grid, -1)
    for cell, concept in cells.items():
        if concept in concepts:
            numbers[cell] = concepts.index(concept)
    return numbers


def overruled(shares: Array, numbers: Array) -> Array:
    """``shares`` ``(C, rows, cols)``, with each region that has one of ``concept_numbers`` given to that concept."""
    chosen = numbers == np.arange(len(shares))[:, None, None]
    return np.where(numbers >= 0, chosen, shares).astype(np.float32)
