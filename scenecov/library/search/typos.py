"""Correcting typing errors, and leaving rare words, names and other languages alone."""

import re
from collections.abc import Collection
from functools import cache
from typing import Any

from scenecov.library.search.lexicon import singulars

_FREQUENT = 300  # uses in the dictionary's corpus: a rarer word is never what a typing error is taken for
_RARER = 0.02  # of a word's uses: a plural that is rarer still, such as "Londons", does not count
_LONG = 6  # letters: in a shorter word, one wrong letter too often makes a word of another language
_BRITISH = [("our", "or"), (r"(?<=ent|eat|met|fib)re", "er"), (r"ll(?=ed|ing|er)", "l"), (r"is(?=e|ing|ation)", "iz")]


@cache
def _dictionary() -> Any:
    from spellchecker import SpellChecker  # loading it takes a sixth of a second

    return SpellChecker(distance=1)


def is_english(word: str) -> bool:
    spellings = [word, word.removesuffix("'s"), *(re.sub(british, american, word) for british, american in _BRITISH)]
    return bool(_dictionary().known(spellings))


def is_inflected(word: str) -> bool:
    """Whether it has a plural, is one, or is a form of a verb, as the name of a place is not."""
    dictionary = _dictionary()
    others = (singulars(word) | {f"{word}s", f"{word}es", re.sub("y$", "ies", word)}) - {word}
    is_plural_or_has_one = any(dictionary[other] > dictionary[word] * _RARER for other in others)
    return is_plural_or_has_one or (word.endswith("ing") and is_english(word.removesuffix("ing")))


def _is_slip(typed: str, meant: str) -> bool:
    """Of two words that are one edit apart: whether letters were swapped, or one was dropped or doubled."""
    if len(typed) == len(meant):
        return sorted(typed) == sorted(meant)
    if len(typed) < len(meant):
        return len(typed) > 3
    return any(typed[:at] + typed[at + 1 :] == meant for at in range(1, len(typed)) if typed[at] == typed[at - 1])


def _undoubled(word: str) -> str:
    return re.sub(r"(.)\1", r"\1", word)


def corrected(word: str, expected: Collection[str], any_word: bool) -> str | None:
    """What a mistyped word was meant to be: one of the ``expected``, or with ``any_word`` a frequent one."""
    if not (word.isascii() and word.isalpha() and 3 <= len(word) <= 20) or is_english(word):
        return None
    dictionary = _dictionary()
    near = sorted(dictionary.edit_distance_1(word))
    likely = [
        other for other in near if other in expected or (other.removesuffix("s") in expected and dictionary[other])
    ]
    meant = [other for other in likely if len(word) >= _LONG or _is_slip(word, other)]
    if not meant and len(word) >= _LONG:  # the wrong letter is doubled, as in "girrafe"
        meant = [other for other in expected if other[0] == word[0] and _undoubled(other) == _undoubled(word)]
    if not meant and any_word and len(word) >= _LONG - 1:
        meant = [other for other in near if dictionary[other] >= _FREQUENT and _is_slip(word, other)]
    return max(sorted(meant), key=lambda other: (_is_slip(word, other), dictionary[other]), default=None)
