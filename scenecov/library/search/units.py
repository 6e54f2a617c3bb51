"""From typed words to units: names, set phrases and hyphenated words each become one, before the grammar sees them."""

import re
import unicodedata
from typing import Any

from scenecov.library.search import dates, lexicon
from scenecov.library.search.amounts import NUMBERS
from scenecov.library.search.lexicon import GRAMMAR
from scenecov.library.search.line import Found, Token
from scenecov.library.search.names import Names
from scenecov.library.search.query_error import QueryError
from scenecov.library.search.typed import Phrase, Word, forms, is_hyphen, phrases

_FIXED: dict[Phrase, tuple[str, Any]] = (
    {form: ("fixed", " ".join(form)) for phrase in phrases(lexicon.IDIOMS) for form in forms(phrase)[:2]}
    | {phrase: ("fixed", meant) for words, meant in lexicon.SAME_AS.items() for phrase in phrases(words)}
    | {phrase: ("lack", ["people"]) for phrase in phrases(lexicon.NOBODY)}
    | dict.fromkeys(phrases("each other, one another"), ("filler", None))
    | dict.fromkeys(phrases("full colour, full color"), ("lack", ["black and white"]))
)
# Words that stay grammar when only hyphens join them, as in "lower-left" and "two-thirds".
_JOINABLE = {
    *NUMBERS,
    *"top bottom upper lower left right middle centre center hand half third thirds quarter quarters".split(),
}
_NO_WITHOUT_SPACES = re.compile("\u6ca1\u6709|\u6c92\u6709|\u65e0|\u7121|\u4e0d\u542b|\u306a\u3057|\u306a\u3044|\uc5c6")


def longest(table: dict[Phrase, Any], words: Phrase) -> Phrase:
    """The longest start of ``words`` that the table has, or nothing."""
    return next((words[:count] for count in range(len(words), 0, -1) if words[:count] in table), ())


def _without_articles(phrase: str) -> str:
    return re.sub("^(?:(?:a|an|the) )+", "", phrase)


class _Units:
    def __init__(self, words: list[Word], names: Names) -> None:
        self.names, self.words, self.hyphenated = names, list[Word](), set[int]()
        for at, word in enumerate(words):
            if is_hyphen(words, at) and words[at + 1].text not in dates.WORDS:  # "June-August" is a range
                self.hyphenated.add(len(self.words))  # the word after the hyphen
            else:
                self.words.append(word)
        self.texts = tuple(word.text for word in self.words)

    def read(self) -> list[Token]:
        units, at = list[Token](), 0
        while at < len(self.words):
            word = self.words[at]
            found = self._named(at, units) or self._lacking(at) or self._compound(at) or self._single(word)
            span = word.span[0], self.words[at + found.length - 1].span[1]
            units.append(Token(found.kind, found.value, self._typed(at, found.length), span))
            at += found.length
        return units

    def _typed(self, at: int, count: int) -> str:
        joined = (("-" if n in self.hyphenated else " ") + self.texts[n] for n in range(at, at + count))
        return "".join(joined)[1:]

    def _chain(self, at: int) -> Phrase:
        """The word, and those that hyphens join to it."""
        end = at + 1
        while end in self.hyphenated:
            end += 1
        return self.texts[at:end]

    def _named(self, at: int, before: list[Token]) -> Found | None:
        ahead = self.texts[at : at + 60]
        after_category = [unit.text for unit in before[-2:] if unit.text != ":"][-1:] == ["category"]
        if after_category and (category := longest(self.names.categories, ahead)):
            return Found("category name", " ".join(category), len(category))
        if self.words[at].kind == "quoted":
            return None
        name, fixed = longest(self.names.table, ahead), longest(_FIXED, ahead)
        least = max(len(longest(GRAMMAR, ahead)), 1)
        if self.names.words or self._lacking(at):
            least = max(least, len(self._chain(at)))
        if len(name) >= max(least, len(fixed)) and not (len(name) == 1 and self._lacking(at)):
            return Found("name", self.names.table[name], len(name))
        return Found(*_FIXED[fixed], len(fixed)) if len(fixed) >= least else None

    def _lacking(self, at: int) -> Found | None:
        """Of "treeless", "car-free" and "people free"."""
        if self.words[at].kind != "word":
            return None
        chain, nouns = self._chain(at), lexicon.NOUNS - {"leaf"} | lexicon.LACKED | self.names.concepts.keys()
        if len(chain) > 1 and chain[-1] in ("free", "less"):
            lacked = " ".join(chain[:-1])
            is_visible = lexicon.is_one_of(lacked, nouns) or self.names.is_common(lacked)  # as gluten is not
            is_lack = (is_visible or self.names.words is None) and chain not in _FIXED
            return Found("lack", [lacked], len(chain)) if is_lack else None
        word, after = self.texts[at], self.texts[at + 1 : at + 3]
        if after[:1] == ("free",) and after[1:] not in (("of",), ("from",)) and lexicon.is_one_of(word, nouns):
            return Found("lack", [word], 2)
        stem = word.removesuffix("less")
        if stem != word and stem not in ("object", "thing", "top") and lexicon.is_one_of(stem, nouns):
            return None if (word,) in self.names.table else Found("lack", [stem], 1)
        return None

    def _compound(self, at: int) -> Found | None:
        chain = self._chain(at)
        is_grammar = set(chain) <= _JOINABLE or (len(chain) == 2 and chain[0] in ("no", "non", "not"))
        if len(chain) == 1 or is_grammar or self.names.words is None:
            return None
        return Found("fixed", "-".join(chain), len(chain))

    def _single(self, word: Word) -> Found:
        if word.kind == "quoted":
            return Found("quoted", _without_articles(word.text), 1)
        if word.kind == "emoji":
            name = unicodedata.name(word.text[0], "").lower()
            is_picture = word.text >= "\u2600" and word.text not in "\u2605\u2606" and "indicator" not in name
            if (word.text,) in GRAMMAR or not (name and is_picture):  # a degree sign, a rating's star, half a flag
                return Found("sign", None, 1)
            return Found("quoted", name.removesuffix(" face"), 1)
        if _NO_WITHOUT_SPACES.search(word.text):
            raise QueryError(f'"{word.text}" seems to say "without". Put a minus before what must not be there.')
        return Found(word.kind, None, 1)


def units(words: list[Word], names: Names) -> list[Token]:
    return _Units(words, names).read()
