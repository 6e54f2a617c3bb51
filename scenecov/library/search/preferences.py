"""Ranking the photos that meet a condition by more than how safely they meet it. Which photos match never changes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from scenecov.library.records import Array
from scenecov.library.search.conditions import Condition, Group, Measure
from scenecov.library.search.facts import Fact
from scenecov.library.search.relations import Relation
from scenecov.library.store.columns import Segment

SENTENCE_WEIGHT = 0.5  # of the whole sentence in a score
ORDINARY_WEIGHT = 0.75  # of how ordinary a photo is, in the score of a query that only rules things out
ORDINARY = "a photo of a landscape"


@dataclass(frozen=True)
class Preferred:
    """``condition``, with the scores of those that meet it moved towards a ``preference`` from 0 to 1."""

    condition: Condition | None
    preference: Callable[[Segment], Array]
    weight: float

    def scores(self, segment: Segment) -> Array:
        if self.condition is None:
            return self.preference(segment)
        scores = self.condition.scores(segment)
        met = scores >= 0
        return scores + met * (self.weight * (self.preference(segment) - scores)) if met.any() else scores

    def reasons(self, segment: Segment) -> list[tuple[str, bool, str]]:
        return self.condition.reasons(segment) if self.condition else []


def asks_for_nothing(condition: Condition) -> bool:
    """Whether it only rules things out, so that a blank picture would meet it best."""
    if isinstance(condition, Group):
        return all(map(asks_for_nothing, condition.parts))
    if isinstance(condition, Relation):
        return not condition.needed
    if isinstance(condition, Measure):
        return condition.low == 0
    return isinstance(condition, Fact) or not getattr(condition, "wanted", True)


def scenery(segment: Segment, other: int | None) -> Array:
    """From 0 to 1. A blank is all one concept, and a drawing is mostly ``other``; a view has several that are not."""
    shares = segment["shares"]
    variety = np.minimum((1 - shares.max(0)) * 2, 1)
    return variety if other is None else (1 - shares[other]) * variety
