"""Conditions on several things at once: one above another, more of one than of another, and all of them together."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import reduce

import numpy as np

from scenecov.library.records import Array
from scenecov.library.search.areas import Place
from scenecov.library.search.conditions import Group, Joint, Measure, range_in_words, share_scores
from scenecov.library.store.columns import Segment

_STRIPS = 5  # in which a thing's position is measured
_CLEARLY = 0.05  # of the photo's side: how far apart two things lie before one is above the other


@dataclass(frozen=True)
class _Test:
    """A relation, apart from whether its things are there."""

    relation: "Relation"

    def scores(self, segment: Segment) -> Array:
        return self.relation.margins(segment)

    def reasons(self, segment: Segment) -> list[tuple[str, bool, str]]:
        return [(str(self.relation), bool(self.scores(segment)[0] >= 0), self.relation.value(segment))]


@dataclass(frozen=True)
class Relation(Joint):
    things: tuple[Measure, ...]

    @abstractmethod
    def margins(self, segment: Segment) -> Array:
        """Scores as of a condition, given that the things are there."""

    @abstractmethod
    def value(self, segment: Segment) -> str:
        """What lies behind the margin of a segment's only photo."""

    @property
    def needed(self) -> tuple[Measure, ...]:
        """The things that must be there."""
        return self.things

    def scores(self, segment: Segment) -> Array:
        return Group((*self.needed, _Test(self))).scores(segment)

    def reasons(self, segment: Segment) -> list[tuple[str, bool, str]]:
        return Group((*self.needed, _Test(self))).reasons(segment)


@dataclass(frozen=True)
class Before(Relation):
    """The middle of the first thing lies above that of the second, or with ``across`` to its left."""

    across: bool = False

    def __str__(self) -> str:
        return f"{self.things[0].label} {'left of' if self.across else 'above'} {self.things[1].label}"

    def _middle(self, thing: Measure, segment: Segment) -> Array:
        """From 0 at the top or the left, to 1."""
        grid = (1, _STRIPS) if self.across else (_STRIPS, 1)
        strips = [Place("a strip", frozenset([cell]), grid) for cell in np.ndindex(grid)]  # type: ignore[arg-type]
        shares = np.stack([thing.within(place=strip).shares(segment) for strip in strips])
        middles = (np.arange(_STRIPS, dtype=np.float32) + 0.5) / _STRIPS
        return middles @ shares / np.maximum(shares.sum(0), 1e-9)

    def _apart(self, segment: Segment) -> Array:
        return self._middle(self.things[1], segment) - self._middle(self.things[0], segment)

    def margins(self, segment: Segment) -> Array:
        return np.minimum(4 * (self._apart(segment) - _CLEARLY), 1)

    def value(self, segment: Segment) -> str:
        return f"by {self._apart(segment)[0]:.0%} of the {'width' if self.across else 'height'}"


@dataclass(frozen=True)
class More(Relation):
    """The first thing has a greater share than the second, which need not be there."""

    def __str__(self) -> str:
        more, less = self.things
        return f"more {more.label} than {less.label}" + (f" in {more.place.name}" if more.place else "")

    @property
    def needed(self) -> tuple[Measure, ...]:
        return self.things[:1]

    def margins(self, segment: Segment) -> Array:
        more, less = (thing.shares(segment) for thing in self.things)
        return share_scores(more - less, 1e-6, 2.0)

    def value(self, segment: Segment) -> str:
        return " against ".join(f"{thing.shares(segment)[0]:.1%}" for thing in self.things)


@dataclass(frozen=True)
class Together(Relation):
    """The sum of the things' shares is at least ``low`` and below ``high``."""

    low: float
    high: float
    is_list = True

    def __str__(self) -> str:
        names, place = " and ".join(thing.label for thing in self.things), self.things[0].place
        return f"{names} together {range_in_words(self.low, self.high)}" + (f" in {place.name}" if place else "")

    @property
    def needed(self) -> tuple[Measure, ...]:
        return self.things if self.low > 0 else ()

    def _sum(self, segment: Segment) -> Array:
        return np.minimum(reduce(np.add, (thing.shares(segment) for thing in self.things)), 1)

    def margins(self, segment: Segment) -> Array:
        return share_scores(self._sum(segment), self.low, self.high)

    def value(self, segment: Segment) -> str:
        return f"{self._sum(segment)[0]:.1%}"
