"""The eight ways to turn or mirror a photo, numbered as EXIF's orientation."""

from typing import NamedTuple


class Turn(NamedTuple):
    """What makes a stored photo upright: first swapping rows with columns, then reversing either."""

    swaps: bool
    reverses_rows: bool
    reverses_columns: bool


TURNS = {
    1: Turn(False, False, False),
    2: Turn(False, False, True),
    3: Turn(False, True, True),
    4: Turn(False, True, False),
    5: Turn(True, False, False),
    6: Turn(True, False, True),
    7: Turn(True, True, True),
    8: Turn(True, True, False),
}
_NUMBERS = {turn: number for number, turn in TURNS.items()}


def followed_by(first: int, second: int) -> int:
    """The one turn that does both.

    >>> followed_by(6, 6)  # two quarter turns
    3
    """
    swaps, rows, columns = TURNS[first]
    then = TURNS[second]
    if then.swaps:
        rows, columns = columns, rows
    return _NUMBERS[Turn(swaps != then.swaps, rows != then.reverses_rows, columns != then.reverses_columns)]


def undoing(turn: int) -> int:
    """All but the two quarter turns undo themselves."""
    return {6: 8, 8: 6}.get(turn, turn)


def turned_size(height: int, width: int, turn: int) -> tuple[int, int]:
    return (width, height) if TURNS[turn].swaps else (height, width)
