"""Parts of a photo. They are fractions of it, so they serve any grid."""

from dataclasses import dataclass

_THIRDS = {"top": 0, "left": 0, "middle": 1, "bottom": 2, "right": 2}


@dataclass(frozen=True)
class Place:
    """A part of the photo: some ``cells`` of a ``grid`` of its own, which need not be the model's."""

    name: str
    cells: frozenset[tuple[int, int]]
    grid: tuple[int, int]

    @staticmethod
    def of(vertical: str | None, horizontal: str | None, half: bool) -> "Place":
        """A third of the photo; a half if asked; a quarter for a corner."""
        corner = vertical in ("top", "bottom") and horizontal in ("left", "right")

        def along(side: str | None) -> tuple[int, int]:
            """Which of how many equal parts."""
            if side is None:
                return 0, 1
            if (half or corner) and side != "middle":
                return _THIRDS[side] // 2, 2
            return _THIRDS[side], 3

        words = "centre" if vertical == horizontal else " ".join(filter(None, [vertical, horizontal]))
        if corner:
            words += " quarter"
        elif half and "middle" not in words:
            words += " half"
        elif not (vertical and horizontal):
            words += " third"
        (row, rows), (col, cols) = along(vertical), along(horizontal)
        return Place(f"the {words}", frozenset([(row, col)]), (rows, cols))
