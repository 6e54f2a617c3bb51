"""A query as a line of units, on which a pattern can be tried at any point."""

import re
from typing import Any, NamedTuple

from scenecov.library.search.typed import Span

NAME, FIXED = "\u00a7", "\u00a4"  # in a pattern: a name that the model knows, and any other unit that is not grammar


class Token(NamedTuple):
    kind: str
    value: Any
    text: str
    span: Span


class Found(NamedTuple):
    """What some units mean, and how many they are."""

    kind: str
    value: Any
    length: int


def code(unit: Token) -> str:
    if unit.kind in ("word", "number", "sign"):
        return unit.text
    return NAME if unit.kind == "name" else FIXED


def starts(pattern: str, rest: str) -> re.Match[str] | None:
    """Match whole units at the start of ``rest``, in which a space follows each unit's code."""
    return re.match(f"(?:{pattern})(?<= )", rest)


def length(match: re.Match[str]) -> int:
    return match[0].count(" ")
