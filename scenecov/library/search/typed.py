"""From typed text to words, numbers and signs, each with where it stands."""

import re
import unicodedata
from typing import NamedTuple

Phrase = tuple[str, ...]
Span = tuple[int, int]
MINUS, OR_MORE = "\u00ac", "\u207a"  # what the sign is called in "-people" and in "30%+"

_PLAIN_SIGNS = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-")
    | dict.fromkeys("\u2018\u2019\u201a\u02bc`\u00b4", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u00ab\u00bb\u300c\u300d", '"')
    | dict.fromkeys("\u3001\u060c", ",")
    | {"\u2044": "/", "\u3002": ";", "[": "(", "]": ")", "\u2265": ">=", "\u2264": "<=", "\u00d7": "x"}
)
_PIECE = re.compile(
    r"""(?P<quoted>"[^"]*" | (?<!\w)'\w(?:[^']|(?<=\w)'(?=\w))*'(?!\w))
    | (?P<number>(?:\d+(?:\.\d+){2} | \d*\.\d+ | \d+,\d\d?(?=\s*(?:%|-|percent)) | \d+)(?![^\W_]))
    | (?P<word>[^\W_]+(?:'[^\W_]+)*)
    | (?P<sign>[<>]=? | [^\s_'])""",
    re.VERBOSE,
)
_ABBREVIATIONS = ("mt", "st", "ft", "dr", "mr", "mrs", "ms", "approx", "min", "max", "excl", "sep", "sept", "dec")


class Word(NamedTuple):
    kind: str  # word, number, sign, quoted or emoji
    text: str  # in lower case
    span: Span


def _plain(text: str) -> tuple[str, list[int]]:
    """The text in lower case and plain characters, and for each of those its place in ``text``."""
    characters, places = list[str](), list[int]()
    for place, character in enumerate(text):
        category = unicodedata.category(character)
        if category == "Cf" or "\ufe00" <= character <= "\ufe0f" or "\U0001f3fb" <= character <= "\U0001f3ff":
            continue  # a byte-order mark, or the style of an emoji
        plain = unicodedata.normalize("NFKC", character.translate(_PLAIN_SIGNS)).casefold().translate(_PLAIN_SIGNS)
        if category in ("Cc", "Cs"):
            plain = " "
        characters += plain
        places += [place] * len(plain)
    return "".join(characters), places


def _sign(sign: str, before: str, after: str) -> str:
    """What a sign means between the characters beside it; nothing, for mere punctuation."""
    opens_a_word = not (before.isalnum() or before in ("%", "-", "!")) and (after.isalpha() or after in ('"', "("))
    if sign in "-!" and opens_a_word:
        return MINUS
    if sign == "!" and after == "=":
        return MINUS
    if sign == "+" and (before == "%" or before.isdecimal()):
        return OR_MORE
    if sign in ".!?":
        return ";" if after.isspace() else ""
    if sign == "#":
        return ","  # each of "#sunset #beach" is a word of its own
    return "" if sign in "*\u00bf\u00a1" else sign


def split(text: str) -> list[Word]:
    plain, places = _plain(text)
    # An accent or a vowel mark is part of its word, though a regular expression does not count it as a letter.
    lettered = "".join("a" if unicodedata.category(character)[0] == "M" else character for character in plain)
    words: list[Word] = []
    for piece in _PIECE.finditer(lettered):
        kind, (start, end) = str(piece.lastgroup), piece.span()
        said = unicodedata.normalize("NFC", plain[start:end])
        if kind == "quoted":
            said = " ".join(said[1:-1].replace('"', " ").split())
        elif kind == "sign" and unicodedata.category(said[0]) == "So":
            kind = "emoji"
        elif said == "." and words and words[-1].text in _ABBREVIATIONS:
            continue
        elif kind == "sign":
            said = _sign(said, plain[start - 1 : start], plain[end : end + 1])
        if said:
            words.append(Word(kind, said, (places[start], places[end - 1] + 1)))
    return words


def is_capitalised(text: str, span: Span) -> bool:
    """Whether a capital marks these words as a name: one does not at the start, or where all words have one."""
    return text[slice(*span)].istitle() and not text.istitle() and bool(text[: span[0]].strip())


def is_hyphen(words: list[Word], at: int) -> bool:
    """Whether this is the hyphen of a word like "close-up"."""
    if words[at].text != "-" or not 0 < at < len(words) - 1:
        return False
    before, hyphen, after = words[at - 1 : at + 2]
    return before.kind == after.kind == "word" and (before.span[1], after.span[0]) == hyphen.span


def tokens(text: str) -> Phrase:
    """Words, numbers and signs, in lower case. A hyphen within a word parts it."""
    words = split(text)
    return tuple(word.text for at, word in enumerate(words) if not is_hyphen(words, at))


def phrases(listed: str) -> list[Phrase]:
    """The phrases of a list in the lexicon, which has spaces between all tokens."""
    return [tuple(phrase.split()) for phrase in listed.split(", ") if phrase]


def forms(phrase: Phrase) -> list[Phrase]:
    """A phrase in the singular and the plural."""
    *start, last = phrase
    return [(*start, word) for word in (last, last + "s", last + "es", last.removesuffix("s")) if word]
