"""The condition on a free word: any word or phrase that is not one of the model's names."""

from dataclasses import dataclass, field

import numpy as np

from scenecov.library.records import Array
from scenecov.library.search.areas import Place
from scenecov.library.search.conditions import Measure
from scenecov.library.search.lexicon import TRACE
from scenecov.library.search.word_source import WordSource
from scenecov.library.store.columns import Segment

# The chance from which a photo is listed. Where the collection seems to hold few matches, doubtful ones cost the user
# little and a miss costs much, so the cut-off rises from LENIENT to STRICT with the number that is expected.
LENIENT, STRICT, PER_MATCH = 0.07, 0.4, 0.01
CUT_LIMIT = 0.75  # for "no" and other upper limits, which most photos meet, and where a wrong photo annoys most
_LEANING = 0.5  # how much of the score for a place depends on how much of the thing is in it


@dataclass(frozen=True)
class WordShare(Measure):
    """A phrase's share of the photo, or of a place in it, is likely to be at least ``low`` and below ``high``."""

    phrase: str
    source: WordSource = field(compare=False, repr=False)
    low: float
    high: float
    place: Place | None = None
    least = TRACE

    @property
    def label(self) -> str:
        return f'"{self.phrase}"'

    def shares(self, segment: Segment) -> Array:
        return self.source.shares(self.phrase, segment, self.place)

    def _reaches(self, segment: Segment, share: float) -> Array:
        return self.source.chances(self.phrase, segment, 0.0 if share == TRACE else share, self.place)

    def chances(self, segment: Segment) -> Array:
        chances = self._reaches(segment, self.low) if self.low > 0 else np.ones(len(segment["ids"]), np.float32)
        return chances - self._reaches(segment, self.high) if self.high <= 1 else chances

    def cut_off(self) -> float:
        if self.low == 0:
            return CUT_LIMIT
        expected = self.source.expected(self, self.chances, enough=STRICT / PER_MATCH)
        return min(max(PER_MATCH * expected, LENIENT), STRICT)

    def scores(self, segment: Segment) -> Array:
        cut = self.cut_off()
        scores = (self.chances(segment) - cut) / (1 - cut)
        if self.place is not None and self.is_bare:
            return scores * (1 - _LEANING + _LEANING * self._part_in_place(segment, self.place))
        return scores

    def _part_in_place(self, segment: Segment, place: Place) -> Array:
        """A cat in the middle reaches into the left third too, but one that is wholly there should come first."""
        everywhere = self.source.shares(self.phrase, segment, None)
        return np.minimum(self.shares(segment) * place.area / (everywhere + 1e-9), 1)

    def reasons(self, segment: Segment) -> list[tuple[str, bool, str]]:
        ((reading, is_met, share),) = super().reasons(segment)
        sure = f"{self.chances(segment)[0]:.0%} sure"
        return [(reading, is_met, sure if self.is_absent and is_met else f"{share}; {sure}")]
