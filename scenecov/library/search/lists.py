"""How far a "no", an amount or a place reaches along a list: "no buildings, roads or trees", "only sky and water"."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from scenecov.library.search.clauses import Clause
from scenecov.library.search.conditions import Category, Condition, Measure, all_of, grouped
from scenecov.library.search.facts import Dated
from scenecov.library.search.lexicon import ALL, LOTS, MOSTLY
from scenecov.library.search.names import Names
from scenecov.library.search.query_error import QueryError
from scenecov.library.search.relations import Relation, Together
from scenecov.library.search.typed import Span


@dataclass
class Item:
    """A clause or a finished condition, and what joins it to the item before."""

    joint: str  # "comma", "and", "or", ", or", "tie", "break", or "" for nothing
    what: Clause | Condition
    span: Span
    is_bracketed: bool = False


class Piece(NamedTuple):
    """A condition, and the stretch of the text that says it and nothing else."""

    condition: Condition
    span: Span


def _is_bare(item: Item) -> bool:
    """Whether it is a thing alone, or with a place."""
    return isinstance(item.what, Clause) and item.what.is_bare


def _stands_apart(clause: Clause) -> bool:
    """Whether it is not summed with the thing before it, as the boat of "mostly water and a boat" is not."""
    has_article = any(token.text in ("a", "an") for token in clause.lead)
    return has_article or clause.where is not None or not isinstance(clause.thing.value.term, Measure)


def _are_plurals(clauses: list[Clause]) -> bool:
    """As in "no people and cars", which wants neither. "no clouds and calm water" wants the water."""
    words = [clause.thing.text for clause in clauses if not clause.is_exact and " " not in clause.thing.text]
    return len(words) == len(clauses) and all(word == "people" or word.endswith("s") for word in words)


def _clauses(items: list[Item]) -> list[Clause]:
    return [item.what for item in items if isinstance(item.what, Clause)]


class Lists:
    def __init__(self, items: list[Item], names: Names, notices: list[str]) -> None:
        self.items, self.names, self.notices = items, names, notices

    def pieces(self) -> list[Piece]:
        """What must all be met."""
        pieces, start = list[Piece](), 0
        while start < len(self.items):
            condition, end = self._sum(start) or self._none_of(start) or self._choice(start)
            self._mind_a_shared_amount(end)
            span = self.items[start].span[0], self.items[end - 1].span[1]
            while pieces and pieces[-1].span[1] > span[0]:  # as "sky, but not at the top" has one thing for both
                before = pieces.pop()
                condition, span = grouped([before.condition, condition]), (min(before.span[0], span[0]), span[1])
            pieces.append(Piece(condition, span))
            start = end
        return pieces

    def _mind_a_shared_amount(self, at: int) -> None:
        """In "lots of fruit and veg", the amount could be that of both."""
        if self._joint(at) != "and" or not _is_bare(self.items[at]):
            return
        first, second = self.items[at - 1].what, self.items[at].what
        if not isinstance(first, Clause) or not first.amount or first.amount.figures or first.amount.low < LOTS:
            return
        assert isinstance(second, Clause)
        if not (first.negation or second.is_exact or _stands_apart(second)):
            one, other = first.thing.text, second.thing.text
            self.notices.append(
                f'The amount is that of "{one}" alone. For their sum, write "{one} and {other} together over 30%".'
            )

    def _condition(self, item: Item) -> Condition:
        return item.what.condition(self.names, self.notices) if isinstance(item.what, Clause) else item.what

    def _past(self, at: int, *joints: str) -> int:
        """The end of the bare words from ``at`` on that are joined in these ways."""
        while at < len(self.items) and self.items[at].joint in joints and _is_bare(self.items[at]):
            at += 1
        return at

    def _joint(self, at: int) -> str:
        return self.items[at].joint if at < len(self.items) else "end"

    def _sum(self, start: int) -> tuple[Condition, int] | None:
        """Of "only sky and water", and of "sky and water together over 60%"."""
        first = self.items[start].what
        if not isinstance(first, Clause) or first.negation or first.is_closed:
            return None
        commas = self._past(start + 1, "comma")
        end = self._past(commas, "and")
        last = self.items[end].what if self._joint(end) == "and" else None
        if first.is_bare and isinstance(last, Clause) and last.is_summed and not last.negation:
            amount, end = last.amount, end + 1
            where = last.where
        elif first.amount and not first.amount.figures and first.amount.low >= MOSTLY and end > commas:
            amount, where = first.amount, first.where
            others = _clauses(self.items[start + 1 : end])
            if first.amount_follows or (amount.low < ALL and any(map(_stands_apart, others))):
                return None
            where = where or others[-1].where
        else:
            return None
        assert amount is not None
        if self._joint(end) in ("or", ", or") or (where and len(where.places) > 1):
            raise QueryError(
                'Put the things that are summed in brackets, with one place at most: "(only sky and water)".'
            )
        measures = [clause.measure(self.names, self.notices) for clause in _clauses(self.items[start:end])]
        things = tuple(dict.fromkeys(one.within(place=where.places[0] if where else None) for one in measures))
        summed = things[0].within(amount.low, amount.high, things[0].place)
        return (Together(things, round(amount.low, 4), round(amount.high, 4)) if len(things) > 1 else summed), end

    def _none_of(self, start: int) -> tuple[Condition, int] | None:
        """A "no" or an upper limit holds for each word of the list after it."""
        first = self.items[start].what
        if not isinstance(first, Clause) or not first.is_limited or first.negation == "sign":
            return None
        if first.is_closed or (first.amount_follows and self._joint(start + 1) != "or"):
            return None
        commas = self._past(start + 1, "comma")
        end = self._past(commas, "or", ", or", "and")
        if first.negation != "without" and not _are_plurals(_clauses(self.items[start:end])):
            end = self._past(commas, "or", ", or")
        has_own_places = commas > start + 1 and any(clause.where for clause in _clauses(self.items[start:commas]))
        if end == commas or has_own_places or self._joint(end) in ("or", ", or"):
            self._mind_the_next(start)
            return None
        if any(item.joint in ("comma", "and") for item in self.items[start + 1 : end]):
            self.notices.append('Each thing in the list is ruled out or limited. To end a list sooner, write ";".')
        clauses = _clauses(self.items[start:end])
        for clause in clauses:
            clause.negation, clause.amount = first.negation, first.amount
            clause.where = clause.where or clauses[-1].where
        return grouped([clause.condition(self.names, self.notices) for clause in clauses]), end

    def _mind_the_next(self, start: int) -> None:
        """Say so where a word after a "no" is wanted, though it could be taken for more of what is not."""
        first, joint = self.items[start].what, self._joint(start + 1)
        if joint not in ("and", "comma", "tie") or not _is_bare(self.items[start + 1]):
            return
        second = self.items[start + 1].what
        assert isinstance(first, Clause) and isinstance(second, Clause)
        ruled_out, wanted = first.thing.text, second.thing.text
        if joint == "tie":
            self.notices.append(f'"{ruled_out}" is limited in the whole photo, and "{wanted}" must be there.')
        elif not second.is_exact:
            self.notices.append(f'"{wanted}" must be there. To limit it too, write "{ruled_out} or {wanted}".')

    def _choice(self, start: int) -> tuple[Condition, int]:
        end = self._past(start + 1, "comma")
        if self._joint(end) != ", or":  # only "sand, rocks, or snow" makes choices of what commas join
            end = start + 1
        while self._joint(end) in ("or", ", or") or self._is_another_date(end):
            end += 1
        items = self.items[start:end]
        if len(items) > 1:
            self._share_out(
                items, after_a_list=start > 0 and items[0].joint == "comma" and _is_bare(self.items[start - 1])
            )
        return grouped([self._condition(item) for item in items], either=True), end

    def _is_another_date(self, at: int) -> bool:
        """A photo has one date, so "2019 and 2021" means either. Bounds, as in "after 2019, before 2021", both hold."""
        if self._joint(at) not in ("and", "comma") or self.items[at].is_bracketed:
            return False
        dates = [self.items[at - 1].what, self.items[at].what]
        periods = [one for one in dates if isinstance(one, Dated) and one.wanted and one.is_period]
        return len(periods) == 2 and type(dates[0]) is type(dates[1])

    def _share_out(self, items: list[Item], after_a_list: bool) -> None:
        """What is said before the first choice or after the last holds for those that say nothing themselves."""
        clauses = _clauses(items)
        if clauses and any(isinstance(item.what, Relation) and not item.is_bracketed for item in items):
            raise QueryError('Put each choice in brackets: "(sky above sand) or (sky above rocks)".')
        if len(clauses) < len(items):
            return
        first, last = clauses[0], clauses[-1]
        if after_a_list and first.is_bare:
            self.notices.append('Only the words around "or" are choices. For more, write "or" between each.')
        amount = None
        if not first.is_closed and not first.negation and all(clause.is_bare for clause in clauses[1:]):
            amount = first.amount
        elif last.amount_follows and not last.is_closed and all(clause.is_bare for clause in clauses[:-1]):
            amount = last.amount
        for clause in clauses:
            if isinstance(clause.thing.value.term, Measure):
                clause.amount, clause.where = clause.amount or amount, clause.where or last.where


def as_things(pieces: list[Piece], names: Names, notices: list[str]) -> list[Piece]:
    """A photo has one category, so in "city street" and "mountains without forest" the words mean things in it."""
    words = [part for piece in pieces for part in all_of(piece.condition) if isinstance(part, Category) and part.word]
    wanted = {category.number: category for category in words if category.wanted}
    if not wanted or len({category.number for category in words}) < 2:
        return pieces

    def as_thing(part: Condition) -> Condition:
        if not isinstance(part, Category) or not part.word or (part.wanted and len(wanted) == 1):
            return part
        concept = names.shown_by(part)
        others = [names.shown_by(category) for number, category in wanted.items() if number != part.number]
        thing: Condition = replace(part, partly=True)
        if concept and concept not in others:
            thing = concept if part.wanted else concept.within(0.0, concept.least)
        notices.append(f'This model gives a photo one category, so "{part.word}" is read as {thing}.')
        return thing

    return [piece._replace(condition=grouped([as_thing(part) for part in all_of(piece.condition)])) for piece in pieces]
