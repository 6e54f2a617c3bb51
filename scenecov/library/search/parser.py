"""The query language. A query means what its writer meant, or is refused with the reason.

The steps: ``typed`` splits the text, ``units`` finds names, ``scanner`` the grammar, ``neighbours`` settles the
doubtful words, ``things`` makes phrases of the rest, ``unseen`` takes out the names of places, ``grammar`` makes
conditions, and ``doubts`` adds notices.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from scenecov.library.search import typos
from scenecov.library.search.conditions import Category, Condition, Group, Measure, Share, all_of, grouped, leaves
from scenecov.library.search.doubts import doubts
from scenecov.library.search.facts import Fact
from scenecov.library.search.grammar import Grammar
from scenecov.library.search.lexicon import FOREIGN, GRAMMAR
from scenecov.library.search.line import Token
from scenecov.library.search.lists import Piece
from scenecov.library.search.names import SWITCH, Names
from scenecov.library.search.neighbours import settled
from scenecov.library.search.own_categories import OwnCategory
from scenecov.library.search.query_error import QueryError
from scenecov.library.search.scanner import scan
from scenecov.library.search.sentence import sentence, untested
from scenecov.library.search.spelling import spell
from scenecov.library.search.things import things
from scenecov.library.search.typed import Span, Word, is_capitalised, split, tokens
from scenecov.library.search.units import units
from scenecov.library.search.unseen import without_unseen
from scenecov.library.search.word_share import WordShare
from scenecov.library.search.word_source import WordSource

__all__ = ["GRAMMAR", "Language", "Part", "Query", "QueryError", "spell"]

MAX_LENGTH, MAX_DEPTH = 2000, 50
_TOO_LONG = f"A query, and its reading, has at most {MAX_LENGTH} characters and {MAX_DEPTH} brackets within each other."


@dataclass(frozen=True)
class Part:
    """One of the things that a query asks for, all of which must be met."""

    text: str  # words that read back as it. In brackets, they can take the place of ``span``
    reading: str
    span: Span  # where it starts and ends in the typed text
    concept: str | None = None
    free: str | None = None
    low: float | None = None  # from 0 to 1, if it is a plain amount of the whole photo
    high: float | None = None
    categories: list[str] = field(default_factory=list)  # if it asks for any one of some categories

    @staticmethod
    def of(condition: Condition, span: Span) -> "Part":
        said = spell(condition), str(condition), span
        if isinstance(condition, Measure):
            concept = condition.concept if isinstance(condition, Share) else None
            free = condition.phrase if isinstance(condition, WordShare) else None
            if condition.place:
                return Part(*said, concept, free)
            return Part(*said, concept, free, round(condition.low, 4), min(round(condition.high, 4), 1.0))
        choices = condition.parts if isinstance(condition, Group) and condition.either else (condition,)
        names = [c.name for c in choices if isinstance(c, Category | OwnCategory) and c.wanted]
        return Part(*said, categories=names if len(names) == len(choices) else [])


def is_filter(condition: Condition) -> bool:
    return all(isinstance(leaf, Fact) for leaf in leaves(condition))


@dataclass(frozen=True)
class Query:
    """A photo must meet ``condition`` and the ``filters``, which are dates and shapes. ``sentence`` helps to rank."""

    condition: Condition | None = None
    filters: tuple[Condition, ...] = ()
    sentence: str = ""
    notices: tuple[str, ...] = field(default=(), compare=False)
    pieces: tuple[Piece, ...] = field(default=(), compare=False)

    def __str__(self) -> str:
        """The reading. Typed as a query, it reads the same."""
        said = [self.condition, *self.filters, self.sentence and f'ranked by "{self.sentence}"']
        return "; ".join(map(str, filter(None, said)))


class Language:
    """The query language for one model's names, the user's own categories, and with ``words`` any other word."""

    def __init__(
        self,
        concepts: Sequence[str],
        categories: Sequence[str],
        own: Sequence[OwnCategory] = (),
        words: WordSource | None = None,
    ) -> None:
        self.names, self.words = Names(concepts, categories, own, words), words
        self.concepts, self.categories = list(concepts), self.names.category_names

    def vocabulary(self) -> dict[str, str]:
        """What can be typed for each concept and category, each in one form, and the name that it stands for."""
        return self.names.vocabulary()

    def parse(self, text: str) -> Condition | None:
        """All that a photo must meet. None for a query with no words."""
        query = self.read(text)
        parts = [*all_of(query.condition), *query.filters]
        return grouped(parts) if parts else None

    def parts(self, text: str) -> list[Part]:
        """In the order of the text. A list that shares a word, such as "no sand or rocks", is one part."""
        return [Part.of(*piece) for piece in self.read(text).pieces]

    def meaning_of(self, name: str) -> str | None:
        """What a name already means in a query, to follow "it is". None if it is unknown, or only free text."""
        spoken = tokens(name)
        if meaning := self.names.table.get(spoken) or self.names.categories.get(spoken):
            term = meaning.term
            kind, known = ("concept", term.label) if isinstance(term, Measure) else ("category", term.name)
            return f"the {kind} {known}" if spoken == tokens(known) else f"a word for the {kind} {known}"
        try:
            found = scan(units(split(name), self.names), [])
        except QueryError:
            return None
        if spoken in GRAMMAR or (found and not any(token.kind in ("word", "fixed", "quoted") for token in found)):
            return "a date or a shape" if {token.kind for token in found} == {"fact"} else "part of the grammar"
        return None

    def read(self, text: str) -> Query:
        words = split(text[: MAX_LENGTH + 1])
        depths = accumulate((word.text == "(") - (word.text == ")") for word in words if word.kind == "sign")
        if len(text) > MAX_LENGTH or max(depths, default=0) > MAX_DEPTH:
            raise QueryError(_TOO_LONG)
        notices: list[str] = []
        found, ranked_by = self._without_ranking(self._scan(text, words, notices))
        found = things(settled(found, self.words is not None, notices), self.names, notices)
        found, unseen = without_unseen(found, text, self.names, notices)
        grammar = Grammar(found, self.names, notices)
        pieces = grammar.query()
        is_for_all = not words or (any(token.kind == "photo" for token in found) and "all" in tokens(text))
        if not (pieces or ranked_by or unseen or is_for_all):
            raise QueryError(f"The query names nothing to look for. {' '.join(notices) or self.names.listing()}")
        ranked_by = ranked_by or sentence(grammar.clauses, unseen)
        notices += doubts(grammar.clauses, text, self.names)
        notices += [] if ranked_by else untested(grammar.clauses)
        parts = all_of(grouped([piece.condition for piece in pieces])) if pieces else ()
        content = [part for part in parts if not is_filter(part)]
        filters = tuple(filter(is_filter, parts))
        query = Query(grouped(content) if content else None, filters, ranked_by, (*dict.fromkeys(notices),), (*pieces,))
        if len(str(query)) > MAX_LENGTH:
            raise QueryError(_TOO_LONG)
        return query

    def _scan(self, text: str, words: list[Word], notices: list[str]) -> list[Token]:
        """Only words that mean nothing yet are looked up, so most queries never load the dictionary."""
        found = scan(units(words, self.names), notices)
        unknown = {token.span for token in found if token.kind == "word" and not self.names.is_expected(token.text)}
        if self.words and any(word.text in FOREIGN for word in words):
            return found
        fixed = [self._corrected(text, word, notices) if word.span in unknown else word for word in words]
        return found if fixed == words else scan(units(fixed, self.names), notices)

    def _corrected(self, text: str, word: Word, notices: list[str]) -> Word:
        typed = text[slice(*word.span)]
        if self.words and is_capitalised(text, word.span):
            return word
        meant = typos.corrected(word.text, self.names.expected, any_word=self.words is not None)
        if meant is None:
            return word
        advice = " To keep a word as typed, put it in quotes." if self.words else ""
        notices.append(f'"{typed}" is read as "{meant}".{advice}')
        return word._replace(text=meant)

    def _without_ranking(self, found: list[Token]) -> tuple[list[Token], str]:
        """The tokens but for ``ranked by "…"``, and that sentence."""
        at = next((at for at, token in enumerate(found) if token.kind == "ranked"), None)
        if at is None:
            return found, ""
        if self.words is None:
            raise QueryError(f"This model cannot rank by a sentence. {SWITCH}")
        if [token.kind for token in found[at + 1 : at + 2]] != ["quoted"]:
            raise QueryError('Expected a sentence in quotes after "ranked by".')
        return found[:at] + found[at + 2 :], found[at + 1].value
