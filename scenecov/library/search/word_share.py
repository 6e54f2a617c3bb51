"""The condition on a free word: any word or phrase that is not one of the model's names."""

from dataclasses import dataclass, field

import numpy as np

from scenecov.library.records import Array
from scenecov.library.search.conditions import Measure
from scenecov.library.search.lexicon import TRACE
from scenecov.library.search.places import Place
from scenecov.library.search.word_source import WordSource
from scenecov.library.store.columns import Segment

# The chance at which a condition is met: that the thing is there, that it has an amount, and that it is not there.
CUT_THERE, CUT_AMOUNT, CUT_NO = 0.3, 0.3, 0.5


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

    def scores(self, segment: Segment) -> Array:
        cut = CUT_THERE if self.is_bare else CUT_NO if self.is_absent else CUT_AMOUNT
        return (self.chances(segment) - cut) / (1 - cut)
