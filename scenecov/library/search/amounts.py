"""Reading amounts that are given in numbers: "over 40%", "20-50%", "two thirds"."""

import re
from typing import NamedTuple

from scenecov.library.search.lexicon import ABOUT, ENDLESS, NO, TRACE
from scenecov.library.search.line import Found, length, starts
from scenecov.library.search.query_error import QueryError
from scenecov.library.search.typed import OR_MORE

_SMALL = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen".split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety hundred".split()
NUMBERS = {word: n for n, word in enumerate(_SMALL, 1)} | {word: 10 * n for n, word in enumerate(_TENS, 2)}
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6, "eighth": 8, "tenth": 10}
_COMPARISONS = {
    ">": "> |more than |greater than |over |above ",
    ">=": ">= |= > |at least |no less than |not less than |minimum |min ",
    "<": "<= |< |less than |fewer than |under |below |at most |up to |no more than |not more than |maximum |max ",
    "=": "= |~ |about |around |roughly |approximately |approx |almost |nearly |exactly |between |from ",
}
_OR_MORE = f"{OR_MORE} |or more |or over |or above |and up |and above |plus (?!\\w)"
_OR_LESS = "or less |or under |or below |or fewer "

SPOKEN = f"(?:(?:{'|'.join(_TENS)}) )?(?:{'|'.join(NUMBERS)}) "
_DIGITS = r"(?:\d*[.,])?\d+ "
PERCENT = "(?:% |percent |per cent |pct )"
FRACTION = f"(?:(?:a|an|one|two|three|four|\\d) (?:- )?(?:{'|'.join(_PARTS)})s? |half |[1-9] / (?:10|[2-9]) (?!/))"
_QUANTITY = f"{FRACTION}|(?:{_DIGITS}|{SPOKEN}){PERCENT}?"
_AMOUNT = (
    f"(?P<compare>{'|'.join(_COMPARISONS.values())})?(?P<first>{_QUANTITY})"
    f"(?:(?P<joint>- |to |and )(?P<last>{_QUANTITY}))?"
    f"(?:(?:(?P<more>{_OR_MORE})|(?P<less>{_OR_LESS}))(?!than ))?"
)


class Amount(NamedTuple):
    """At least ``low``, and below ``high``."""

    low: float
    high: float
    figures: bool = False  # it is given as a number, which may stand after its thing
    signed: bool = False  # it has a sign such as >, so it does stand after its thing
    unitless: bool = False  # it is a whole number with no percent sign, which could be a count


def number(text: str) -> float:
    """Of digits or of words."""
    words = re.sub(PERCENT, "", text).split()
    if words[0] in NUMBERS:
        return sum(NUMBERS[word] for word in words)
    return float(words[0].replace(",", "."))


def fraction(text: str) -> float:
    *counted, part = text.replace("- ", "").replace("/ ", "").split()
    count = 1 if not counted or counted[0] in ("a", "an") else number(counted[0])
    return count / (_PARTS.get(part.removesuffix("s")) or int(part))


def _shares(quantities: list[str]) -> tuple[list[float], bool]:
    """Their values from 0 to 1, and whether they lack a unit. 0.4 is 40%, unless a percent sign says otherwise."""
    numbers = {text: number(text) for text in quantities if not re.fullmatch(FRACTION, text)}
    has_percent = any(re.search(PERCENT, text) for text in quantities)
    are_decimals = not has_percent and any(0 < value < 1 for value in numbers.values())
    whole = 1 if are_decimals else 100
    shares = [round(numbers[text] / whole if text in numbers else fraction(text), 4) for text in quantities]
    return shares, any(numbers.values()) and not has_percent and not are_decimals


def _around(share: float, comparison: str) -> tuple[float, float]:
    if comparison == ">":
        return share or TRACE, ENDLESS
    if comparison == ">=":
        return share, ENDLESS
    if comparison == "<":
        return 0.0, share or TRACE
    if share == 0:
        return 0.0, TRACE
    reach = min(ABOUT, max(share / 2, NO))
    return round(max(0.0, share - reach), 4), round(share + reach, 4)


def read_amount(rest: str) -> Found | None:
    match = starts(_AMOUNT, rest)
    if match and match["joint"] == "and " and match["compare"] != "between ":  # "sky 40% and 20% water"
        match = starts(_AMOUNT, rest[: match.start("joint")])
    if not match:
        return None
    shares, unitless = _shares([text for text in match.group("first", "last") if text])
    if not unitless and (max(shares) > 1 or shares != sorted(set(shares))):
        raise QueryError("A share lies between 0% and 100%, and a range starts with its lower end.")
    compare = match["compare"] or "= "
    comparison = next(sign for sign, words in _COMPARISONS.items() if compare in words.split("|"))
    if match["more"] or match["less"]:
        comparison = ">=" if match["more"] else "<"
    low, high = shares if len(shares) == 2 else _around(shares[0], comparison)
    signed = bool(match["compare"]) and compare[0] in "<>="
    amount = Amount(low, ENDLESS if high >= 1 else high, True, signed, unitless)
    return Found("amount", amount, length(match))
