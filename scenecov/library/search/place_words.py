"""Reading places: "at the top", "lower left", "in the top 20%", "on both sides"."""

import re
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from scenecov.library.search.amounts import FRACTION, PERCENT, fraction, number
from scenecov.library.search.areas import Place
from scenecov.library.search.line import NAME, Found, length, starts
from scenecov.library.search.query_error import QueryError

_SAME = {"upper": "top", "lower": "bottom", "foreground": "bottom", "center": "centre"}
_SIDE = "(?:top|upper|bottom|lower|foreground|left|right|middle|centre|center) "
_LEAD = "(?P<lead>(?:at|in|on|to|near|along|across|towards|toward|up|down|from) )?(?P<the>the )?(?:very |far |dead )?"
_NOUN = "(?:hand )?(?:sides?|part|corner|edge|area|portion|section|quadrant) "
_FRAME = "(?:of (?:the )?(?:photo|picture|image|frame|shot) )"
_PLACE = (
    f"{_LEAD}(?P<sides>{_SIDE}(?:{_SIDE})?)"
    f"(?P<size>{FRACTION}|(?:third|quarter|fifth|tenth) |\\d+ {PERCENT})?(?P<noun>{_NOUN})?(?P<frame>{_FRAME})?"
)
_PART_OF_A_THING = f"(?:on|at|in) (?:the )?(?:left and (?:the )?right|side|edge|corner|foot|base) (?!{_FRAME})of "
_SIDES = [Place.band("left"), Place.band("right")]
_CORNERS = [Place.of(vertical, horizontal) for vertical in ("top", "bottom") for horizontal in ("left", "right")]


class Where(NamedTuple):
    """Every one of ``places``, or with ``either`` at least one."""

    places: list[Place]
    either: bool = False
    is_loose: bool = False  # it says "the middle" with no size, which may be the centre or a strip


_SEVERAL = {
    "(?:on |at |along )?(?:both|either|each|the) (?:sides|edges) |(?:on|at) (?:either|each) side ": Where(_SIDES),
    "(?:on|at|to|off to) (?:the|one) (?:side|edge) ": Where(_SIDES, either=True),
    "in (?:the|a|one) corner ": Where(_CORNERS, either=True),
    "in (?:the|all|all four) corners ": Where(_CORNERS),
    "in (?:the )?front (?!of )": Where([Place.band("bottom")]),
    "overhead ": Where([Place.band("top")]),
}


def _size(text: str) -> Fraction:
    share = number(text) / 100 if re.search(PERCENT, text) else fraction(text)
    if not 0.01 <= share <= 1:
        raise QueryError("A place takes from 1% to 100% of the photo.")
    in_thirds = Fraction(round(3 * share), 3)
    return in_thirds if abs(in_thirds - share) < 1e-9 else Fraction(round(100 * share), 100)


def _place(sides: list[str], size: str | None) -> Place:
    if sides == ["centre"]:
        return Place.of("middle", "middle")
    if len(sides) == 1:
        return Place.band(sides[0], _size(size)) if size else Place.band(sides[0])
    vertical = [side for side in sides if side in ("top", "bottom")]
    horizontal = [side for side in sides if side in ("left", "right")]
    if len(vertical) > 1 or len(horizontal) > 1:
        raise QueryError(f'Write "and" or "or" between {" and ".join(sides)}.')
    return Place.of(vertical[0] if vertical else "middle", horizontal[0] if horizontal else "middle")


def read_place(rest: str, is_free_text: Callable[[str], bool], after_word: bool) -> Found | None:
    """``is_free_text`` tells whether some text starts with it; ``after_word`` says that some ends before ``rest``."""
    if starts("(?:centred|centered) ", rest):
        return Found("place", Where([Place.of("middle", "middle")]), 1)
    if match := starts(_PART_OF_A_THING, rest):
        return Found("link", None, length(match))
    for pattern, where in _SEVERAL.items():
        if match := starts(f"(?:{pattern}){_FRAME}?", rest):
            if starts("of ", rest[match.end() :]) and where != Where(_SIDES):  # "on both sides of the road" is both
                return Found("link", None, length(match) + 1)
            return None if is_free_text(rest[match.end() :]) else Found("place", where, length(match))
    match = starts(_PLACE, rest)
    if match and match["size"] and match["size"][0].isdigit() and match["lead"] in ("at ", "on "):
        match = starts(_PLACE, rest[: match.start("size")])  # "sky at the top 40%" is an amount
    if not match:
        return None
    sides, after = [_SAME.get(side, side) for side in match["sides"].split()], rest[match.end() :]
    is_bare = match[0] == match["sides"] and len(sides) == 1
    if is_bare and sides == ["right"] and starts("(?:on|at|in|by|next|above|below|behind|under|over|beside) ", after):
        return Found("filler", None, 1)  # "right on the beach"
    if starts("of ", after) and not match["frame"]:
        if sides in (["left"], ["right"]) and not match["noun"]:
            return Found("relation", sides[0], length(match) + 1)
        if match["size"] and starts(f"of {NAME} ", after):
            return Found("place", Where([_place(sides, match["size"])]), length(match))
        return Found("link", None, length(match) + 1) if match["lead"] else None  # "on top of a hill"
    is_in_a_phrase = is_free_text(after) or (after_word and sides == ["centre"])  # "upper deck", "city centre"
    if is_bare and is_in_a_phrase and match["sides"] != "foreground ":
        return None
    is_loose = sides == ["middle"] and not match["size"]
    return Found("place", Where([_place(sides, match["size"])], is_loose=is_loose), length(match))
