"""From words to conditions. Every word is understood, or the query is refused."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, NoReturn

from scenecov.errors import InputError
from scenecov.library.search import lexicon
from scenecov.library.search.conditions import Category, Condition, Group, Share, grouped
from scenecov.library.search.lexicon import ENDLESS, forms, phrases, tokens
from scenecov.library.search.own_categories import OwnCategory
from scenecov.library.search.places import Place

MAX_LENGTH = 2000
Range = tuple[float, float]
Phrase = tuple[str, ...]


class QueryError(InputError):
    """A query that cannot be read. ``suggestions`` may stand in for ``word``."""

    def __init__(self, message: str, word: str = "", suggestions: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.word, self.suggestions = word, list(suggestions)


class Token(NamedTuple):
    kind: str
    value: Any
    text: str


def _grammar() -> dict[Phrase, tuple[str, Any]]:
    table: dict[Phrase, tuple[str, Any]] = {
        form: ("filler", None) for p in phrases(lexicon.FILLERS) for form in (p, forms(p)[1])
    }
    table |= {p: ("amount", amount) for listed, amount in lexicon.AMOUNTS.items() for p in phrases(listed)}
    table |= {p: ("place", sides) for listed, sides in lexicon.PLACES.items() for p in phrases(listed)}
    table |= {
        p: ("compare", sign) for sign, listed in lexicon.COMPARISONS.items() for p in phrases(f"{sign}, {listed}")
    }
    signs = {
        "not": lexicon.NEGATIONS,
        "without": "without",
        "and": "and, &, +",
        "break": "with, but, ;",
        "or": "or, nor, /, |",
    }
    signs |= {"%": "%, percent, per cent", "-": "-", "half": "half", "(": "(", ")": ")"}
    return (
        table | {p: (kind, None) for kind, listed in signs.items() for p in phrases(listed)} | {(",",): ("break", None)}
    )


GRAMMAR = _grammar()


class Language:
    """The query language for one model's names and the user's own categories."""

    def __init__(self, concepts: Sequence[str], categories: Sequence[str], own: Sequence[OwnCategory] = ()) -> None:
        self.concepts, self.categories = list(concepts), [*categories, *(category.name for category in own)]
        named: list[list[tuple[str, Any]]] = [
            [(name, Share(name, number, 0, 0)) for number, name in enumerate(concepts)],
            [(name, Category(name, number)) for number, name in enumerate(categories)] + [(c.name, c) for c in own],
        ]
        terms: dict[Phrase, Any] = {}  # in rising order of precedence
        for listed, synonyms in zip(named, (lexicon.CONCEPTS, lexicon.CATEGORIES), strict=True):
            by_form = {form: key for key in synonyms for form in forms((key,))}
            for name, term in listed:
                spoken = phrases(synonyms.get(by_form.get(tokens(name), ""), ""))
                terms |= {form: term for phrase in spoken for form in forms(phrase)[:3]}
        everything = [(tokens(name), term) for listed in named for name, term in listed if tokens(name)]
        terms |= {form: term for phrase, term in everything for form in forms(phrase) if form not in GRAMMAR}
        self.table = GRAMMAR | {phrase: ("term", term) for phrase, term in (terms | dict(everything)).items()}
        self._longest = max(map(len, self.table))

    def vocabulary(self) -> dict[str, str]:
        """What can be typed for each concept and category, each in one form, and the name that it stands for."""
        listed = [
            *self.concepts,
            *self.categories,
            *", ".join([*lexicon.CONCEPTS.values(), *lexicon.CATEGORIES.values()]).split(", "),
        ]
        found = {word: self.table.get(tokens(word), ("", None))[1] for word in listed}
        return {word: term.concept if isinstance(term, Share) else term.name for word, term in found.items() if term}

    def parse(self, text: str) -> Condition | None:
        """None for a query with no words."""
        if len(text) > MAX_LENGTH or tokens(text).count("(") > 50:
            raise QueryError(f"A query has at most {MAX_LENGTH} characters and 50 brackets.")
        found = self._scan(tokens(text))
        if not found and tokens(text):
            raise QueryError(f"The query names nothing to look for. {self._names()}")
        return _Parser(found).query() if found else None

    def _names(self) -> str:
        return f"Concepts: {', '.join(self.concepts)}. Categories: {', '.join(self.categories) or 'none'}."

    def _scan(self, text: Phrase) -> list[Token]:
        found, at = list[Token](), 0
        while at < len(text):
            phrase = next((p for n in range(self._longest, 0, -1) if (p := text[at : at + n]) in self.table), None)
            if phrase:
                kind, value = self.table[phrase]
                after_number = bool(found) and found[-1].kind in ("number", "%")
                if phrase == ("to",) and after_number and at + 1 < len(text) and _is_number(text[at + 1]):
                    kind = "-"
                found += [] if kind == "filler" else [Token(kind, value, " ".join(phrase))]
            elif _is_number(text[at]):
                found.append(Token("number", float(text[at].replace(",", ".")), text[at]))
            else:
                self._unknown(text[at])
            at += len(phrase or [0])
        return found

    def _unknown(self, word: str) -> NoReturn:
        if "other" in self.concepts and any((word,) in forms(phrase) for phrase in phrases(lexicon.CALLED_OTHER)):
            raise QueryError(
                f'Unknown word "{word}". People, animals and things are all "other": try that, or an example photo.',
                word,
                ["other"],
            )
        grammar = [" ".join(phrase) for phrase, (kind, _) in GRAMMAR.items() if kind != "filler"]
        close = difflib.get_close_matches(word, [*self.vocabulary(), *grammar], 3, 0.7)
        raise QueryError(
            f'Unknown word "{word}". ' + (f"Did you mean {' or '.join(close)}?" if close else self._names()),
            word,
            close,
        )


def spell(condition: Condition) -> str:
    """Words that read back as ``condition``."""
    if isinstance(condition, Group):
        parts = [
            f"({spell(part)})" if condition.either and not _is_plain(part) else spell(part) for part in condition.parts
        ]
        return (" or " if condition.either else ", ").join(parts)
    if isinstance(condition, Category | OwnCategory):
        return condition.name if condition.wanted else f"not {condition.name}"
    assert isinstance(condition, Share)
    low, high, name = f"{100 * condition.low:g}", f"{100 * condition.high:g}", condition.concept
    if condition.high > 1:
        text = f"{name} > {low}%"
    elif condition.low <= 0:
        text = f"{name} < {high}%"
    else:
        text = f"{name} = {low}-{high}%"
    word = lexicon.NAMED.get((condition.low, condition.high))
    return (f"{word} {name}" if word else text) + (f" in {condition.place.name}" if condition.place else "")


def _is_plain(condition: Condition) -> bool:
    """Whether it has no amount, place or "no" that the other choices beside it would take on."""
    return isinstance(condition, Category | OwnCategory) and condition.wanted


def _is_number(token: str) -> bool:
    return token.replace(",", "").replace(".", "").isdecimal()


@dataclass
class _Clause:
    term: Token
    negated: bool = False
    amount: Range | None = None
    place: Place | None = None

    def condition(self) -> Condition:
        term, (low, high) = self.term.value, self.amount or (lexicon.SOME, ENDLESS)
        if not isinstance(term, Share):
            if self.place or (low, high) != (lexicon.SOME, ENDLESS):
                concept = next(
                    (name for name, listed in lexicon.CONCEPTS.items() if self.term.text in listed.split(", ")), None
                )
                message = f'"{self.term.text}" is a category, so it takes no amount or place. Give those to a concept'
                raise QueryError(
                    f"{message}, such as {concept or 'foliage, rocks or snow'}.",
                    self.term.text,
                    [concept] if concept else [],
                )
            return replace(term, wanted=not self.negated)
        ranges = [(low, high)]
        if self.negated:
            outside = [(0.0, low)] * (low > 0) + [(high, ENDLESS)] * (high <= 1)
            ranges = [(0.0, lexicon.NO)] if (low, high) == (lexicon.SOME, ENDLESS) else outside or [(0.0, 0.0)]
        return grouped([replace(term, low=low, high=high, place=self.place) for low, high in ranges], either=True)


class _Parser:
    """query = choices joined by "and", "with" or commas; choice = clauses or bracketed queries joined by "or"."""

    def __init__(self, found: list[Token]) -> None:
        self.found, self.at = found, 0

    def peek(self, ahead: int = 0) -> str:
        return self.found[self.at + ahead].kind if self.at + ahead < len(self.found) else "end"

    def take(self, *kinds: str) -> Token | None:
        if self.peek() not in kinds:
            return None
        self.at += 1
        return self.found[self.at - 1]

    def refuse(self, expected: str) -> NoReturn:
        where = f'at "{self.found[self.at].text}"' if self.at < len(self.found) else f'after "{self.found[-1].text}"'
        raise QueryError(f"Expected {expected} {where}.")

    def query(self, closer: str = "end") -> Condition:
        parts, without = list[Condition](), False
        while True:
            joints = list(iter(lambda: self.take("and", "break"), None))
            if self.peek() == closer and parts:
                return grouped(parts)
            if parts and joints and self.take("or"):  # "sand, rocks, or snow": the commas before it meant "or" too
                raise QueryError('Write "or" between each of the choices, with no comma: "sand or rocks or snow".')
            # "without sand and rocks" lacks both.
            carried = without and [joint.kind for joint in joints] == ["and"] and self.peek() == "term"
            without = carried or self.peek() == "without"
            parts.append(self.choice(carried))

    def choice(self, negated: bool) -> Condition:
        items: list[Any] = []
        while not items or self.take("or"):
            if self.take("("):
                items.append(self.query(")"))
                self.take(")")
            else:
                items.append(self.clause())
        if not all(isinstance(item, _Clause) for item in items):
            return grouped([item.condition() if isinstance(item, _Clause) else item for item in items], either=True)
        # What is said before the first choice or after the last holds for those that say nothing themselves.
        first, last = items[0], items[-1]
        first.negated |= negated
        bare = all(not item.negated and item.amount is None for item in items[1:])
        for item in items:
            if isinstance(item.term.value, Share):
                item.amount = item.amount or (first.amount if bare else None)
                item.place = item.place or last.place
            item.negated |= bare and first.negated
        return grouped([item.condition() for item in items], either=not (bare and first.negated))

    def clause(self) -> _Clause:
        place = self.place()
        negated = bool(self.take("not", "without", "-"))
        amount = self.amount()
        if self.peek() != "term":
            self.refuse("a concept or category")
        clause = _Clause(self.found[self.at], negated, amount, place)
        self.at += 1
        for _ in range(2):  # "sky > 40% at the top", or "sky at the top > 40%"
            clause.place = clause.place or self.place()
            if clause.amount is None and self.amount_follows():
                clause.amount = self.amount()
        return clause

    def amount_follows(self) -> bool:
        """Whether a number here is the last term's. It is in "sky 40% water 20%", and is not in "sky 20% water"."""
        if self.peek() not in ("compare", "number"):
            return False
        start = self.at
        self.amount()
        wanted_by_next = self.peek() == "term" and self.peek(1) not in ("compare", "number")
        self.at = start
        is_sign = self.found[start].text in ("<", ">", "<=", ">=", "=", "≥", "≤")
        return is_sign or not wanted_by_next

    def place(self) -> Place | None:
        sides: list[str | None] = [None, None]
        while word := self.take("place"):
            new = (None, "middle") if word.value == ("middle", None) and sides[0] else word.value
            new = (None, "middle") if new == ("middle", "middle") and sides[0] else new
            if any(side and sides[axis] for axis, side in enumerate(new)):
                raise QueryError(f'"{word.text}" is a second place. Name the concept again for each place.')
            sides = [side or sides[axis] for axis, side in enumerate(new)]
        return Place.of(sides[0], sides[1], bool(self.take("half"))) if any(sides) else None

    def amount(self) -> Range | None:
        word = None
        while later := self.take("amount"):  # "only a little"
            word = later
        if word and self.peek() not in ("compare", "number"):
            return word.value
        compare = self.take("compare")
        if self.peek() not in ("number", "half"):
            return self.refuse("a percentage") if compare else None
        numbers = [self.number()]
        if self.peek(1) == "number" and (
            self.peek() == "-" or (self.peek() == "and" and compare and compare.text == "between")
        ):
            self.at += 1
            numbers.append(self.number())
        # 0.4 is 40%, unless a percent sign says otherwise.
        fractions = not any(percent for _, percent in numbers) and any(0 < value < 1 for value, _ in numbers)
        shares = [value / (1 if fractions else 100) for value, _ in numbers]
        if max(shares) > 1 or (len(shares) == 2 and shares[0] >= shares[1]):
            raise QueryError("A share lies between 0% and 100%, and a range starts with its lower end.")
        low, high = shares[0], shares[-1]
        if len(shares) == 1:
            reach = min(lexicon.ABOUT, max(low / 2, lexicon.NO))
            sign = compare.value[0] if compare else "="
            low, high = {">": (low, ENDLESS), "<": (0.0, low), "=": (max(0.0, low - reach), low + reach)}[sign]
        return round(low, 6), ENDLESS if high >= 1 else round(high, 6)

    def number(self) -> tuple[float, bool]:
        token = self.take("number", "half")
        assert token is not None
        return (50.0, True) if token.kind == "half" else (token.value, bool(self.take("%")))
