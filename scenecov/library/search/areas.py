"""Parts of a photo. They are fractions of it, so they serve any grid."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from scenecov.layout import overlaps
from scenecov.library.records import Array

_THIRDS = {"top": 0, "left": 0, "middle": 1, "bottom": 2, "right": 2}
_SIZES = {Fraction(1, 2): "half", Fraction(1, 3): "third", Fraction(2, 3): "two thirds"}


@dataclass(frozen=True)
class Place:
    """A part of the photo: some ``cells`` of a ``grid`` of its own, which need not be the model's."""

    name: str
    cells: frozenset[tuple[int, int]]
    grid: tuple[int, int]

    @property
    def area(self) -> float:
        return len(self.cells) / (self.grid[0] * self.grid[1])

    def overlaps(self, grid: tuple[int, int]) -> Array:
        """How much of each region of ``grid`` it covers, row by row, in as many parts as its own grid has cells."""
        covered = np.zeros(self.grid, int)
        for cell in self.cells:
            covered[cell] = 1
        return (overlaps(self.grid[0], grid[0]) @ covered @ overlaps(self.grid[1], grid[1]).T).flatten()

    @staticmethod
    def band(side: str, size: Fraction = Fraction(1, 3)) -> "Place":
        """A strip along one side, or across the middle. Its ``size`` is in thirds or in hundredths."""
        name = f"the {side} {_SIZES.get(size) or f'{100 * size}%'}"
        taken, parts = size.as_integer_ratio()
        if side == "middle" and (parts - taken) % 2:
            taken, parts = 2 * taken, 2 * parts
        first = (parts - taken) * _THIRDS[side] // 2
        strips = range(first, first + taken)
        if side in ("left", "right"):
            return Place(name, frozenset((0, col) for col in strips), (1, parts))
        return Place(name, frozenset((row, 0) for row in strips), (parts, 1))

    @staticmethod
    def of(vertical: str, horizontal: str) -> "Place":
        """A quarter of the photo for a corner, and else a ninth."""
        row, col = _THIRDS[vertical], _THIRDS[horizontal]
        if "middle" not in (vertical, horizontal):
            return Place(f"the {vertical} {horizontal} quarter", frozenset([(row // 2, col // 2)]), (2, 2))
        name = "the centre" if vertical == horizontal else f"the {vertical} {horizontal}"
        return Place(name, frozenset([(row, col)]), (3, 3))
