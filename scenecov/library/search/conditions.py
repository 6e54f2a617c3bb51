"""What a query asks of a photo, and how well each photo of a segment meets it.

Each condition gives a score from 0 to 1 where it is met, and a negative number where it is not.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, reduce
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from scenecov.library.records import Array
from scenecov.library.search.areas import Place
from scenecov.library.search.lexicon import ENDLESS, LITTLE, NAMED, NO, TRACE
from scenecov.library.store.columns import Segment

_SUMMED = 256  # bytes whose sum fits in 16 bits


class Condition(Protocol):
    def scores(self, segment: Segment) -> Array: ...

    def reasons(self, segment: Segment) -> list[tuple[str, bool, str]]:
        """For a segment of one photo: each simple condition, whether it is met, and the value behind that."""


@lru_cache(256)
def _regions_by_weight(place: Place, grid: tuple[int, int]) -> list[tuple[np.float32, list[int]]]:
    """The regions of ``grid`` that lie in a place, in groups that count equally, with what a byte of each is worth."""
    weights = place.overlaps(grid)
    groups = []
    for weight in np.unique(weights[weights > 0]):
        regions, worth = np.flatnonzero(weights == weight).tolist(), np.float32(weight / (255 * weights.sum()))
        groups += [(worth, regions[start : start + _SUMMED]) for start in range(0, len(regions), _SUMMED)]
    return groups


def percent(share: float) -> str:
    return f"{round(100 * share, 2):g}%"


def range_in_words(low: float, high: float) -> str:
    if high > 1:
        return f"{percent(low)} or more"
    return f"under {percent(high)}" if low <= 0 else f"{percent(low)} to {percent(high)}"


def share_scores(shares: Array, low: float, high: float) -> Array:
    """The further inside its range a share lies, the less an error of the model's matters."""
    if high > 1:
        margin = shares - low
        return margin * (1.25 - low) / ((np.abs(margin) + 0.25) * max(1 - low, 0.01))
    if low <= 0:
        return (np.nextafter(np.float32(high), -1, dtype=np.float32) - shares) / max(high, 1e-6)
    return np.minimum(shares - low, high - shares) * (2 / (high - low))


class Measure(ABC):
    """A thing's share of the photo, or of a place in it, is at least ``low`` and below ``high``."""

    low: float
    high: float
    place: Place | None
    least: ClassVar[float]  # the share from which the thing is there

    @property
    @abstractmethod
    def label(self) -> str:
        """The thing, as a query names it."""

    @abstractmethod
    def shares(self, segment: Segment) -> Array: ...

    @abstractmethod
    def scores(self, segment: Segment) -> Array: ...

    def reasons(self, segment: Segment) -> list[tuple[str, bool, str]]:
        return [(str(self), bool(self.scores(segment)[0] >= 0), f"{self.shares(segment)[0]:.1%}")]

    @property
    def is_bare(self) -> bool:
        """Whether it only asks that the thing is there."""
        return self.low == self.least and self.high > 1

    @property
    def is_absent(self) -> bool:
        return self.low == 0 and self.high == self.least

    def within(self, low: float = TRACE, high: float = ENDLESS, place: Place | None = None) -> Self:
        """The same thing with another amount and place; by default, that it is there."""
        low, high = (self.least if end == TRACE else end for end in (low, high))
        fields: Any = self
        return replace(fields, low=low, high=high, place=place)

    def amount_word(self) -> str | None:
        """What stands before the thing to say its amount: nothing if it is bare, and None if only numbers can."""
        named = {(self.least, ENDLESS): "", (0.0, self.least): "no", (TRACE, LITTLE): "a bit of"} | NAMED
        return named.get((self.low, self.high))

    def __str__(self) -> str:
        word, numbers = self.amount_word(), range_in_words(self.low, self.high)
        if word is None:
            reading = f"{self.label} {numbers}"
        elif TRACE in (self.low, self.high):
            reading = f"{word} {self.label}"
        else:
            reading = f"{word} {self.label} ({numbers})"
        return reading.lstrip() + (f" in {self.place.name}" if self.place else "")


@dataclass(frozen=True)
class Share(Measure):
    """The measure of one of the model's concepts."""

    concept: str
    number: int
    low: float
    high: float
    place: Place | None = None
    least = NO

    @property
    def label(self) -> str:
        return self.concept

    def shares(self, segment: Segment) -> Array:
        if self.place is None:
            return segment["shares"][self.number]
        rows, cols, count = segment["cells"].shape[1:]
        cells, total = segment["cells"][self.number].reshape(rows * cols, count), np.zeros(count, np.float32)
        for worth, regions in _regions_by_weight(self.place, (rows, cols)):
            part = np.zeros(count, np.uint16)
            for region in regions:
                part += cells[region]
            total += part * worth
        return total

    def scores(self, segment: Segment) -> Array:
        return share_scores(self.shares(segment), self.low, self.high)


@dataclass(frozen=True)
class Category:
    """The model gives the photo this category; or, if not ``wanted``, another or none.

    A photo is ``partly`` of the two categories that score highest.
    """

    name: str
    number: int
    wanted: bool = True
    partly: bool = False
    word: str = field(default="", compare=False)  # what was typed for it, unless that said "category"

    def __str__(self) -> str:
        return f"{'' if self.wanted else 'not '}{'partly ' if self.partly else ''}category {self.name}"

    def scores(self, segment: Segment) -> Array:
        margin = segment["category_scores"][self.number] * (1 if self.wanted else -1)
        confidence = 0.5 + 0.5 * margin / (np.abs(margin) + 0.5)
        if self.partly:
            scores = segment["category_scores"]
            held = np.count_nonzero(scores > scores[self.number], axis=0) < 2
        else:
            held = segment["category"] == self.number
        return confidence - (held != self.wanted)

    def reasons(self, segment: Segment) -> list[tuple[str, bool, str]]:
        return [
            (str(self), bool(self.scores(segment)[0] >= 0), f"score {segment['category_scores'][self.number, 0]:.2f}")
        ]


def squared_distances(segment: Segment, point: Array) -> Array:
    offset = (point - segment["middle"]).astype(np.float32)
    rest = offset @ offset + 2 * (segment["middle"] @ offset)
    return np.maximum(segment["squares"] - 2 * (segment["vectors"] @ offset) + rest, 0)


@dataclass(frozen=True)
class Group:
    """Every one of ``parts`` is met, or with ``either`` at least one."""

    parts: tuple[Condition, ...]
    either: bool = False

    def __str__(self) -> str:
        shown = (f"({part})" if needs_brackets(part, self.either) else str(part) for part in self.parts)
        return (" or " if self.either else " and ").join(shown)

    def scores(self, segment: Segment) -> Array:
        """For "and", halfway between the worst score and the mean: a photo is as doubtful as its weakest match."""
        each = [part.scores(segment) for part in self.parts]
        if self.either:
            return reduce(np.maximum, each)
        worst = reduce(np.minimum, each)
        return worst + (worst >= 0) * (reduce(np.add, each) / len(each) - worst) / 2

    def reasons(self, segment: Segment) -> list[tuple[str, bool, str]]:
        return [reason for part in self.parts for reason in part.reasons(segment)]


class Joint(ABC):
    """A condition on several things at once."""

    things: tuple[Measure, ...]  # each is bare: it must be there
    is_list: ClassVar[bool] = False  # its reading has an "and"


def needs_brackets(part: Condition, is_choice: bool) -> bool:
    """Whether, without them, the parts beside it would take on its amount, its place or its "no"."""
    if isinstance(part, Group) or (isinstance(part, Joint) and (is_choice or part.is_list)):
        return True
    if isinstance(part, Measure):
        return is_choice and not (part.is_bare and part.place is None)
    return is_choice and not getattr(part, "wanted", True)


def grouped(parts: Sequence[Condition], either: bool = False) -> Condition:
    """A part that is there twice counts once."""
    flat = [p for part in parts for p in (part.parts if isinstance(part, Group) and part.either == either else [part])]
    unique = tuple({str(part): part for part in flat}.values())
    return unique[0] if len(unique) == 1 else Group(unique, either)


def all_of(condition: Condition | None) -> tuple[Condition, ...]:
    """The parts that must all be met."""
    if isinstance(condition, Group) and not condition.either:
        return condition.parts
    return (condition,) if condition else ()


def leaves(condition: Condition | None) -> Iterator[Condition]:
    """The simple conditions within one."""
    if isinstance(condition, Group):
        for part in condition.parts:
            yield from leaves(part)
    elif isinstance(condition, Joint):
        yield from condition.things
    elif condition:
        yield condition
