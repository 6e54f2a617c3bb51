"""From units to tokens: the grammar's words, amounts, places, dates and shapes. What is left over names things."""

import re
from collections.abc import Iterator

from scenecov.library.search import lexicon
from scenecov.library.search.amounts import Amount, read_amount
from scenecov.library.search.dates import read_date
from scenecov.library.search.facts import Shape
from scenecov.library.search.lexicon import GRAMMAR
from scenecov.library.search.line import Found, Token, code, length, starts
from scenecov.library.search.place_words import read_place
from scenecov.library.search.query_error import QueryError
from scenecov.library.search.typed import phrases
from scenecov.library.search.units import longest

_PHOTOS = "(?:photo|photograph|picture|pic|image|shot)s? "
_FORMAT = "(?:orientation|format|mode|aspect ratio|aspect|oriented|orientated|crops?|shaped?) "
_SHAPES = {
    "portrait orientation": f"(?:portrait|vertical|upright|tall) {_FORMAT}|(?:upright|tall) {_PHOTOS}|in portrait "
    "|vertical(?:s|ly)? |taller than wide |orientation (?:: )?portrait ",
    "landscape orientation": f"(?:landscape|horizontal|wide) {_FORMAT}|in landscape |horizontal(?:s|ly)? "
    "|wider than (?:tall|high) |orientation (?:: )?landscape ",
    "square format": f"square {_FORMAT}|square (?=(?:\\w+ )?{_PHOTOS})|1 : 1 ",
    "panorama format": f"(?:panoramas?|panoramic|panos?) (?:{_FORMAT})?",
}
_REFUSED = {phrase: reason for words, reason in lexicon.REFUSED.items() for phrase in phrases(words)}
_REFUSED_NUMBERS = {
    r"(?:[0-5]|one|two|three|four|five) (?:\S )?stars? (?!trail)|\u2605 ": _REFUSED["rated",],
    r"\d+ ?mm |f / [\d.]+ |f\d+ |iso\d+ |1 / \d\d\d+s? ": _REFUSED["canon",],
    r"\d+ ?mp |\d+ ?x ?\d\d+ ": _REFUSED["resolution",],
    r"\d\d? (?:: \d\d )?[ap]m |(?:\d\d? : )?\d\d?[ap]m |\d\d? : \d\d ": _REFUSED["monday",],
    r"\d\d? : \d ": "A shape is one of: portrait orientation, landscape orientation, square format and panorama.",
}


def _refusal(rest: str, words: tuple[str, ...]) -> Found | None:
    if phrase := longest(_REFUSED, words):
        return Found("refused", _REFUSED[phrase], len(phrase))
    for pattern, reason in _REFUSED_NUMBERS.items():
        if match := starts(pattern, rest):
            return Found("refused", reason, length(match))
    return None


def _grammar(words: tuple[str, ...]) -> Found | None:
    phrase = longest(GRAMMAR, words)
    if not phrase or GRAMMAR[phrase][0] == "word":
        return None
    kind, value = GRAMMAR[phrase]
    return Found(kind, Amount(*value) if kind == "amount" else value, len(phrase))


def _shape(rest: str, stands_alone: bool) -> Found | None:
    for name, pattern in _SHAPES.items():
        if match := starts(pattern, rest):
            return Found("fact", Shape(name), length(match))
    return Found("fact", Shape("square format"), 1) if stands_alone and rest.startswith("square ") else None


def is_free_text(rest: str) -> bool:
    """Whether a word that is no grammar comes first."""
    words = tuple(rest.split()[:6])
    is_word = bool(re.match(r"[^\W\d]", rest))
    return is_word and not longest(GRAMMAR, words) and not _shape(rest, False) and not read_date(rest, [])


def _readings(rest: str, before: str, notices: list[str]) -> Iterator[Found | None]:
    """What the start of ``rest`` could be, after a token of the kind ``before``. Of two as long, the first wins."""
    words = tuple(rest.split()[:6])
    after = rest.partition(" ")[2]
    yield _refusal(rest, words)
    yield read_date(rest, notices)
    yield _shape(rest, before not in ("word", "article", "tie") and words[0] == "square" and not is_free_text(after))
    yield _grammar(words)
    yield read_place(rest, is_free_text, after_word=before == "word")
    yield read_amount(rest)


def scan(units: list[Token], notices: list[str]) -> list[Token]:
    found, at, codes = list[Token](), 0, [code(unit) for unit in units]
    while at < len(units):
        unit = units[at]
        best = Found(unit.kind, unit.value, 1)
        if unit.kind in ("word", "number", "sign"):
            rest, before = " ".join(codes[at : at + 40]) + " ", found[-1].kind if found else ""
            best = max(filter(None, _readings(rest, before, notices)), key=lambda one: one.length, default=best)
        taken = units[at : at + best.length]
        text = " ".join(unit.text for unit in taken)
        if best.kind == "refused":
            raise QueryError(f'Cannot search by "{text}". {best.value}', text)
        if best.kind in ("sign", "number"):
            raise QueryError(_stray(text), text)
        found.append(Token(best.kind, best.value, text, (unit.span[0], taken[-1].span[1])))
        at += best.length
    return found


def _stray(sign: str) -> str:
    if sign == '"':
        return "A quote is not closed."
    if sign == "-":
        return 'A dash alone could mean "and" or "without". Write a comma, or put it right before a word: -people.'
    return f'"{sign}" means nothing here. Leave it out, or put the whole phrase in quotes.'
