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


def scenery(segment: Segment) -> Array:
    """From 0 to 1, and kept as a column, since no query changes it.

    Of a real view the model is sure in each region, sees other things at the top than at the bottom, and knows the
    kind of scene. Of a blank or a drawing it does little of that.
    """
    if "scenery" not in segment:
        rows, cols = segment["cells"].shape[1:3]
        top, bottom = (segment["cells"][:, row, cols // 4 :: max(cols // 2, 1)] for row in (rows // 8, -1 - rows // 8))
        sureness = (top.max(0).mean(0, np.float32) + bottom.max(0).mean(0, np.float32)) / (2 * 255)
        contrast = 1 - np.minimum(top, bottom).sum(0, np.uint16).mean(0, np.float32) / 255
        is_a_scene = (segment["category_scores"].max(0, initial=-1).clip(-1, 1) + 1) / 2
        segment["scenery"] = ((2 * sureness + contrast.clip(0) + is_a_scene) / 4).astype(np.float32)
    return segment["scenery"]
