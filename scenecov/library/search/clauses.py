"""A thing with what is said of it, and the condition that this makes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from scenecov.library.search import lexicon
from scenecov.library.search.amounts import Amount
from scenecov.library.search.areas import Place
from scenecov.library.search.conditions import Category, Condition, Group, Measure, grouped
from scenecov.library.search.facts import Fact
from scenecov.library.search.lexicon import ENDLESS, SOME, TRACE
from scenecov.library.search.line import Token
from scenecov.library.search.names import SWITCH, Names
from scenecov.library.search.own_categories import OwnCategory
from scenecov.library.search.place_words import Where
from scenecov.library.search.query_error import QueryError
from scenecov.library.search.relations import Relation


def opposite(condition: Condition) -> Condition:
    if isinstance(condition, Group):
        return grouped([opposite(part) for part in condition.parts], not condition.either)
    if isinstance(condition, Category | OwnCategory | Fact):
        return replace(condition, wanted=not condition.wanted)
    if isinstance(condition, Relation):
        raise QueryError(f"Cannot ask for the opposite of {condition}. Turn the relation round instead.")
    assert isinstance(condition, Measure)
    low, high, place = condition.low, condition.high, condition.place
    if (low, high) == (SOME, ENDLESS):
        return condition.within(0.0, TRACE, place)
    outside = [(0.0, low)] * (low > 0) + [(high, ENDLESS)] * (high <= 1)
    if not outside:
        raise QueryError(f"Every photo has {condition}, so none has its opposite.")
    return grouped([condition.within(*ends, place) for ends in outside], either=True)


@dataclass
class Clause:
    thing: Token
    negation: str = ""  # how far it reaches along a list: "no", "without" or "sign"
    amount: Amount | None = None
    where: Where | None = None
    lead: list[Token] = field(default_factory=list)  # the little words between the thing before and this one
    amount_follows: bool = False  # its amount stands after it
    is_closed: bool = False  # a note in brackets gives its amount, which then reaches no other thing
    is_summed: bool = False  # its amount is that of the list that it ends

    @property
    def is_bare(self) -> bool:
        return not self.negation and self.amount is None

    @property
    def is_exact(self) -> bool:
        """Whether it is in quotes or says "category", as in a reading."""
        return self.thing.kind == "exact thing"

    @property
    def is_limited(self) -> bool:
        """Whether a photo without the thing meets it."""
        return bool(self.negation) != (self.amount is not None and self.amount.low == 0)

    def measure(self, names: Names, notices: list[str]) -> Measure:
        """The thing as something that has an amount and a place."""
        term, word = self.thing.value.term, self.thing.text
        if isinstance(term, Measure):
            self._mind_wider(notices)
            return term
        if isinstance(term, Category) and term.word and (concept := names.shown_by(term)):
            notices.append(f'This model knows "{word}" only of a whole photo, so it is read as {concept.label}.')
            return concept
        advice = SWITCH if isinstance(term, Category) and term.word else ""
        message = f'"{word}" is a category, so it takes no amount or place. Give those to a concept, such as rocks.'
        raise QueryError(f"{message} {advice}".rstrip(), word)

    def _mind_wider(self, notices: list[str]) -> None:
        if not self.thing.value.is_wider:
            return
        word, concept = self.thing.text, self.thing.value.term.label
        has_upper_limit = self.negation or (self.amount and self.amount.high <= 1)
        if has_upper_limit and lexicon.is_one_of(word, lexicon.UNSEEN):
            raise QueryError(f'This model sees only {concept}, so it cannot limit or rule out "{word}". {SWITCH}', word)
        notices.append(f'This model cannot tell "{word}" from other {concept}, so it is read as {concept}.')

    def condition(self, names: Names, notices: list[str]) -> Condition:
        term, amount = self.thing.value.term, self.amount or Amount(TRACE, ENDLESS)
        condition: Condition = term
        if isinstance(term, Measure) or self.where or amount[:2] not in ((TRACE, ENDLESS), (SOME, ENDLESS)):
            measure = self.measure(names, notices)
            places: Sequence[Place | None] = self.where.places if self.where else [None]
            # "no trees on the left and right" has none on either side, as "no trees on the left or right" has.
            either = bool(self.negation) or (bool(self.where and self.where.either) and not self.is_limited)
            condition = grouped([measure.within(amount.low, amount.high, place) for place in places], either)
        return opposite(condition) if self.negation else condition
