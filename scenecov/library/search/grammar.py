"""From tokens to conditions.

query  = items, joined by commas, "and", "or", "with", prepositions or nothing
item   = clause | clause relation clause | "more" clause "than" clause | ["not"] (date | shape | "(" query ")")
clause = [place] ["no"] [amount] thing [amount] [place]
"""

from typing import NoReturn

from scenecov.library.search.amounts import Amount
from scenecov.library.search.areas import Place
from scenecov.library.search.clauses import Clause, opposite
from scenecov.library.search.conditions import Condition, Measure, Share, grouped
from scenecov.library.search.lexicon import ADJECTIVES, ALL, ENDLESS
from scenecov.library.search.line import Token
from scenecov.library.search.lists import Item, Lists, Piece, as_things
from scenecov.library.search.names import Names
from scenecov.library.search.place_words import Where
from scenecov.library.search.query_error import QueryError
from scenecov.library.search.relations import Before, More
from scenecov.library.search.things import THINGS

TIES = ("tie", "link", "of", "with")
_JOINTS = ("comma", "and", "or", "break", "adjoins", "article", "together", *TIES)
_STARTS_A_CLAUSE = (*THINGS, "not", "amount", "lack")


def _joint(kinds: set[str]) -> str:
    if "or" in kinds:
        return ", or" if "comma" in kinds else "or"
    if kinds & {"break", "with"}:
        return "break"
    if kinds & set(TIES):
        return "break" if kinds & {"and", "comma"} else "tie"
    return "and" if "and" in kinds else "comma" if "comma" in kinds else ""


class Grammar:
    """After ``query``, ``clauses`` has every thing that was named, in order."""

    def __init__(self, found: list[Token], names: Names, notices: list[str]) -> None:
        self.found = [token for token in found if token.kind not in ("filler", "photo")]
        self.names, self.notices, self.at = names, notices, 0
        self.clauses: list[Clause] = []
        self._last_thing = -1
        self._lacks: list[Item] = []  # as in "lots of treeless hills", they wait for the end of the item around them

    def peek(self, ahead: int = 0) -> str:
        return self.found[self.at + ahead].kind if self.at + ahead < len(self.found) else "end"

    def past(self, *kinds: str, ahead: int = 0) -> int:
        """How far ahead the first token of another kind lies."""
        while self.peek(ahead) in kinds:
            ahead += 1
        return ahead

    def take(self, *kinds: str, after: tuple[str, ...] = ()) -> Token | None:
        """The next token if it is of these kinds, passing over those that it may stand ``after``."""
        ahead = self.past(*after)
        if self.peek(ahead) not in kinds:
            return None
        self.at += ahead + 1
        return self.found[self.at - 1]

    def refuse(self, expected: str) -> NoReturn:
        where = f'at "{self.found[self.at].text}"' if self.at < len(self.found) else f'after "{self.found[-1].text}"'
        raise QueryError(f"Expected {expected} {where}.")

    def query(self, closer: str = "end") -> list[Piece]:
        items: list[Item] = []
        while True:
            kinds = {token.kind for token in iter(lambda: self.take(*_JOINTS), None)}
            if "or" in kinds and (not items or self.peek() == closer):
                raise QueryError('Expected a choice before and after "or".')
            if self.peek() == closer and (items or closer == "end"):
                return as_things(Lists(items, self.names, self.notices).pieces(), self.names, self.notices)
            if self.peek() == "end":
                if items:
                    raise QueryError('Expected ")": a bracket is not closed.')
                self.refuse("something to look for")
            items += self.items(_joint(kinds), items)

    def items(self, joint: str, before: list[Item]) -> list[Item]:
        start, lacks = self.found[self.at].span[0], len(self._lacks)
        first = self.found[self.at]
        what = self.whole() or self.comparison() or self.related(before)
        own, self._lacks = self._lacks[lacks:], self._lacks[:lacks]
        if what is None:
            own[0].joint = joint if joint.endswith("or") else "break"
            return own
        is_bracketed = first.kind == "(" or first.text.startswith("taken ")
        item = Item(joint, what, (start, self.found[self.at - 1].span[1]), is_bracketed)
        if isinstance(what, Clause) and what.thing.span[0] < start:  # it speaks of the thing before it
            item.span = what.thing.span[0], item.span[1]
        if own and (joint.endswith("or") or self.peek() == "or"):  # "treeless hills or sand" are two choices
            both = [*(lack.what for lack in own), what]
            conditions = [one.condition(self.names, self.notices) if isinstance(one, Clause) else one for one in both]
            return [Item(joint, grouped(conditions), item.span, is_bracketed=True)]
        if own and first.kind == "lack":
            item.span = self.found[self._last_thing].span[0], item.span[1]
        return [*own, item]

    def whole(self) -> Condition | None:
        """A date, a shape or a query in brackets, or its opposite."""
        ahead = self.past("article", *TIES, ahead=1) if self.peek() == "not" else 0
        if self.peek(ahead) not in ("fact", "("):
            return None
        self.at, named = self.at + ahead, len(self.clauses)
        if fact := self.take("fact"):
            condition = fact.value
            while ahead and self.peek() == "or" and self.peek(1) == "fact":  # "not in 2019 or 2020"
                condition, self.at = grouped([condition, self.found[self.at + 1].value], either=True), self.at + 2
        else:
            self.take("(")
            condition = grouped([piece.condition for piece in self.query(")")])
            self.take(")")
        if not ahead:
            return condition
        del self.clauses[named:]
        return opposite(condition)

    def comparison(self) -> Condition | None:
        if not (word := self.take("more", "less")):
            return None
        first = self.operand()
        if not self.take("than"):
            raise QueryError(f'"{word.text}" compares two things, as in "{word.kind} water than sky".')
        return self._compared(first, word.kind, self.operand())

    def operand(self) -> Clause:
        return self.clause([]) or self.refuse("something to compare")

    def _compared(self, first: Clause, word: str, second: Clause) -> Condition:
        where = first.where or second.where
        if not (first.is_bare and second.is_bare) or (first.where and second.where) or (where and where.places[1:]):
            raise QueryError('Compare two things alone, or in one place: "more water than sky at the bottom".')
        pair = [clause.measure(self.names, self.notices) for clause in (first, second)]
        more, less = (thing.within(place=where.places[0] if where else None) for thing in pair)
        (second if word == "more" else first).negation = "sign"  # it need not be there
        return More((more, less) if word == "more" else (less, more))

    def related(self, before: list[Item]) -> Clause | Condition | None:
        """A clause, and any that lie above, below or beside it."""
        first = last = self.clause(before)
        if first is None or last is None:
            return None
        conditions: list[Condition] = []
        while self.peek(ahead := self.past("link")) == "relation":
            word = self.found[self.at + ahead]
            if word.value not in ("more", "less") and not self._can_be_placed(last, ahead + 1):
                self.found[self.at + ahead] = word._replace(kind="link")
                break
            self.at += ahead + 1
            other = self.operand()
            conditions += self._placed(last, word.value, other)
            last = other
        return grouped(conditions) if conditions else first

    def _can_be_placed(self, first: Clause, ahead: int) -> bool:
        """Whether it and the next thing both have a position in the photo."""
        thing = self.past("article", "amount", ahead=ahead)
        if first.is_limited or self.peek(thing) not in THINGS:
            return False
        return all(isinstance(token.value.term, Measure) for token in (first.thing, self.found[self.at + thing]))

    def _placed(self, first: Clause, word: str, second: Clause) -> list[Condition]:
        if word in ("more", "less"):
            return [self._compared(first, word, second)]
        pair = (first, second) if word in ("above", "left") else (second, first)
        things = tuple(clause.measure(self.names, self.notices) for clause in pair)
        said = [clause.condition(self.names, self.notices) for clause in pair if clause.amount or clause.where]
        return [Before(things, across=word in ("left", "right")), *said]

    def clause(self, before: list[Item]) -> Clause | None:
        """None if there is only a word such as "nobody"."""
        where = self.where()
        if where and not self.clauses:
            self.take("comma")  # "at the top, lots of sky"
        negation = self.take("not", after=("article", *TIES))
        amount = self.amount()
        has_lack = self.lacks(negation)
        if negation and (self.peek() == "not" or (amount and amount.low == 0)):
            raise QueryError("Two negations in a row are hard to read. Say what must be there instead.")
        where = where or self.where()
        if self.peek() == "relation" and self.found[self.at].value in ("above", "below", "left", "right"):
            self.found[self.at] = self.found[self.at]._replace(kind="link")  # no thing stands before it
        may_precede = ("article", *TIES) if negation or where or not has_lack else ("article",)
        thing = self.take(*THINGS, after=may_precede)
        if thing is None and has_lack and not (where or amount):
            return None
        if amount and amount.unitless:
            self._refuse_count(thing)
        clause = Clause(thing or self._thing_before(before, where or amount), negation.value if negation else "")
        clause.amount, clause.where = amount, where
        if thing:
            clause.lead, self._last_thing = self.found[self._last_thing + 1 : self.at - 1], self.at - 1
            self.clauses.append(clause)
            self._mind_adjoining(clause)
            self.suffixes(clause)
        clause.where = self._middle(clause.thing, clause.where)
        return clause

    def _middle(self, thing: Token, where: Where | None) -> Where | None:
        """A free word "in the middle" is in the centre. A concept is in the strip between the top and the bottom."""
        if where is None or not where.is_loose:
            return where
        if isinstance(thing.value.term, Share):
            self.notices.append('"the middle" is read as a strip from side to side. Or else write "in the centre".')
            return where
        strip, centre = Place.band("middle"), Place.of("middle", "middle")
        return Where([centre if place == strip else place for place in where.places], where.either)

    def lacks(self, negation: Token | None) -> bool:
        """Take words such as "treeless" and "nobody", and say if there were any."""
        count = len(self._lacks)
        while lack := self.take("lack", after=("article", "of")):
            if negation:
                raise QueryError(f'"{negation.text}" before "{lack.text}" is hard to read. Say what must be there.')
            where = self.where()
            clauses = [Clause(thing, "sign", where=self._middle(thing, where)) for thing in lack.value]
            condition = grouped([clause.condition(self.names, self.notices) for clause in clauses])
            self._lacks.append(Item("break", condition, (lack.span[0], self.found[self.at - 1].span[1])))
        return len(self._lacks) > count

    def _thing_before(self, before: list[Item], said: object) -> Token:
        """What "sky, but not at the top" and "water, at least 40%" speak of."""
        last = before[-1].what if before else None
        if not said or not isinstance(last, Clause) or last.negation or self.peek() not in ("end", "break", "and", ")"):
            self.refuse("something to look for")
        return last.thing

    def _refuse_count(self, thing: Token | None) -> NoReturn:
        name = thing.text if thing else "sky"
        advice = f'Leave the number out, or give a share of the photo: "20% {name}".'
        if self.names.words:
            advice += " In quotes, a number is part of a phrase, which the model may or may not heed."
        raise QueryError(f"The model measures areas, and does not count things. {advice}")

    def _mind_adjoining(self, clause: Clause) -> None:
        """To a model of few words, "no snowy mountains" rules out neither snow nor mountains."""
        if self.peek() != "adjoins":
            return
        first, second = clause.thing.text, self.found[self.at + 1].text
        if clause.is_limited or (clause.amount and first in ADJECTIVES):
            raise QueryError(
                f'"{first} {second}" is two things here. Say for each what you want, with a comma between.'
            )

    def suffixes(self, clause: Clause) -> None:
        """In either order: "sky > 40% at the top", or "sky at the top > 40%"."""
        for _ in range(2):
            if self.peek() == "(" and self.peek(1) == "amount" and self.peek(2) == ")":
                self._take_note(clause)
            elif clause.amount is None and self._amount_follows():
                clause.is_summed = bool(self.take("together"))
                clause.amount, clause.amount_follows = self.amount(), True
                clause.is_summed |= clause.amount == Amount(ALL, ENDLESS)  # "sky and water only"
            clause.where = clause.where or self.where()
        amount = clause.amount
        if amount and amount.unitless and not isinstance(clause.thing.value.term, Share):
            self._refuse_count(clause.thing)
        if amount and amount.unitless and not 0 <= amount.low < min(amount.high, 1.0001):
            raise QueryError("A share lies between 0% and 100%, and a range starts with its lower end.")

    def _take_note(self, clause: Clause) -> None:
        """A reading gives each amount in brackets as well: "no sky (under 2%)". The brackets decide."""
        amount = self.found[self.at + 1].value
        if amount.low == 0:
            clause.negation = ""
        clause.amount, clause.is_closed, self.at = amount, True, self.at + 3

    def _amount_follows(self) -> bool:
        """Whether an amount here is the last thing's. It is in "sky 40% water 20%", and is not in "sky 20% water"."""
        ahead = self.past("together", "link")
        if self.peek(ahead) != "amount":
            return False
        amount, thing = self.found[self.at + ahead].value, self.past("amount", "of", "article", "lack", ahead=ahead)
        if amount.signed or self.peek(thing) not in THINGS:
            return True
        next_has_one = self.peek(thing + 1) == "amount" and self.found[self.at + thing + 1].value.figures
        return amount.figures and next_has_one

    def amount(self) -> Amount | None:
        """Of "only a little" and "some 30%", the last."""
        token = self.take("amount", after=("article", "link", "tie", "of"))
        while token and not token.value.figures and (later := self.take("amount", after=("article",))):
            token = later
        return token.value if token else None

    def where(self) -> Where | None:
        """A place, and any that "and" or "or" add to it, unless a thing of their own follows them."""
        if not (first := self.take("place", after=("link", "of"))):
            return None
        places, joints = list(first.value.places), {"or"} if first.value.either else set()
        is_loose = first.value.is_loose
        while (ahead := self.past("comma", "and", "or")) and self.peek(ahead) == "place":
            if self.peek(self.past("article", "of", ahead=ahead + 1)) in _STARTS_A_CLAUSE:
                break
            joints |= {self.peek(step) for step in range(ahead)}
            self.at += ahead + 1
            places += self.found[self.at - 1].value.places
            is_loose |= self.found[self.at - 1].value.is_loose
        if {"and", "or"} <= joints:
            raise QueryError('Join places with "and" or with "or", not both.')
        return Where(places, "or" in joints, is_loose)
