"""What the words for things mean to one model."""

import difflib
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, NoReturn

from scenecov.library.search import dates, lexicon
from scenecov.library.search.conditions import Category, Measure, Share
from scenecov.library.search.lexicon import ENDLESS, GRAMMAR, NO, TRACE
from scenecov.library.search.own_categories import OwnCategory
from scenecov.library.search.query_error import QueryError
from scenecov.library.search.typed import Phrase, forms, phrases, tokens
from scenecov.library.search.word_share import WordShare
from scenecov.library.search.word_source import WordSource

Term = Measure | Category | OwnCategory
SWITCH = "The model `open` knows any word: scenecov index --model open"


class Meaning(NamedTuple):
    term: Term  # as a bare word asks for it
    is_wider: bool = False  # the word names only a kind or a part of the term
    is_users: bool = False  # the user has taught it, so it is no part of a longer phrase, unless it is a common word


def _key(name: str, table: dict[str, str]) -> str:
    """Under which key, if any, a table of the lexicon has a model's name."""
    return next((key for key in table if tokens(name) in forms((key,))), "")


def _other_words(name: str, table: dict[str, str]) -> list[Phrase]:
    return [form for phrase in phrases(table.get(_key(name, table), "")) for form in forms(phrase)[:3]]


def _title(category: str) -> str:
    """As people write it: "inside city" for a model's insidecity."""
    spaced = lexicon.CATEGORIES.get(category, "").split(", ")
    return next((phrase for phrase in spaced if phrase.replace(" ", "") == category), category)


def _by_name(named: Sequence[tuple[str, Meaning]]) -> dict[Phrase, Meaning]:
    spoken = [(tokens(name), meaning) for name, meaning in named if tokens(name)]
    other_forms = {form: meaning for phrase, meaning in spoken for form in forms(phrase) if form not in GRAMMAR}
    return other_forms | dict(spoken)


class Names:
    """``table`` has the phrases that stand for a name. With ``words``, any other phrase is free text."""

    def __init__(
        self, concepts: Sequence[str], categories: Sequence[str], own: Sequence[OwnCategory], words: WordSource | None
    ) -> None:
        self.words = words
        self.concepts = {name: Share(name, number, NO, ENDLESS) for number, name in enumerate(concepts)}
        models = [(name, Meaning(Category(name, number))) for number, name in enumerate(categories)]
        users = [(category.name, Meaning(category, is_users=True)) for category in own]
        self.category_names = [name for name, _ in models + users]
        self.titles = {name: _title(name) for name in self.category_names}
        category_words = {word: meaning for name, meaning in models for word in _other_words(name, lexicon.CATEGORIES)}
        self.categories = category_words | _by_name(models + users)
        self.table = self._concept_words(lexicon.EQUIVALENTS, is_wider=False)
        if words is None:
            self.table = self._concept_words(lexicon.NARROWER, is_wider=True) | self.table | category_words
        else:  # only a name like "tallbuilding" is no English for the model to read
            models = [
                (name, meaning) for name, meaning in models if name in ("opencountry", "insidecity", "tallbuilding")
            ]
        own_names = [(name, Meaning(s, is_users=not _key(name, lexicon.NARROWER))) for name, s in self.concepts.items()]
        self.table |= _by_name(own_names + models + users)

    def _concept_words(self, table: dict[str, str], is_wider: bool) -> dict[Phrase, Meaning]:
        shares = self.concepts.items()
        return {word: Meaning(share, is_wider) for name, share in shares for word in _other_words(name, table)}

    @cached_property
    def expected(self) -> frozenset[str]:
        """The single words that a query is likely to hold."""
        known = [*lexicon.NOUNS, *lexicon.VERBS, *lexicon.POSTURES, *lexicon.COLOURS, *dates.WORDS, "empty"]
        known += [word for phrase in [*self.table, *GRAMMAR] for word in phrase]
        return frozenset(" ".join([*known, *(self.words.common if self.words else ())]).split())

    def is_expected(self, word: str) -> bool:
        return word in self.expected or word.removesuffix("s") in self.expected

    def is_common(self, phrase: str) -> bool:
        common = self.words.common if self.words else ()
        return any(one in common for one in lexicon.singulars(phrase))

    def unglued(self, word: str) -> str:
        """The common phrase of a hashtag such as "goldenhour", or else the word."""
        common = self.words.common if self.words and word not in self.expected else ()
        return next((phrase for phrase in common if phrase.replace(" ", "") == word), word)

    def free(self, phrase: str) -> WordShare:
        if self.words is None:
            self.refuse(phrase)
        return WordShare(phrase, self.words, TRACE, ENDLESS)

    def meaning(self, phrase: str) -> Meaning:
        """Of a whole phrase, such as a painted word."""
        return self.table.get(tokens(phrase)) or Meaning(self.free(phrase))

    def shown_by(self, category: Category) -> Share | None:
        """The concept that shows what a category's word names: sand for a beach, and water for any other coast."""
        narrower = (name for name in self.concepts if tokens(category.word) in _other_words(name, lexicon.NARROWER))
        return self.concepts.get(next(narrower, lexicon.SHOWN_BY.get(_key(category.name, lexicon.SHOWN_BY), "")))

    def category(self, phrase: str, partly: bool) -> Category | OwnCategory:
        term = self.categories[tokens(phrase)].term
        assert not isinstance(term, Measure)
        return replace(term, partly=partly) if isinstance(term, Category) else term

    def vocabulary(self) -> dict[str, str]:
        tables = (lexicon.EQUIVALENTS, lexicon.NARROWER, lexicon.CATEGORIES)
        others = [word for table in tables for words in table.values() for word in words.split(", ")]
        found = {word: self.table.get(tokens(word)) for word in [*self.concepts, *self.category_names, *others]}
        terms = {word: meaning.term for word, meaning in found.items() if meaning}
        return {word: term.label if isinstance(term, Measure) else term.name for word, term in terms.items()}

    def listing(self) -> str:
        return f"Concepts: {', '.join(self.concepts)}. {self.category_listing()}"

    def category_listing(self) -> str:
        return f"Categories: {', '.join(self.titles.values()) or 'none'}."

    def refuse(self, word: str) -> NoReturn:
        """A word that a model of few words does not know."""
        if "other" in self.concepts and lexicon.is_one_of(word, lexicon.CALLED_OTHER):
            advice, close = 'To this model, people, animals and things are all "other".', ["other"]
        else:
            known = {self.titles.get(name, name) for name in self.vocabulary()}
            close = difflib.get_close_matches(word, known, 3, 0.75)
            advice = f"Did you mean {' or '.join(close)}?" if close else self.listing()
        raise QueryError(f'Unknown word "{word}". {advice} {SWITCH}', word, close)
