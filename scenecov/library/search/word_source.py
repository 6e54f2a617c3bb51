"""What the query language needs of a model that knows any word."""

from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Protocol

from scenecov.library.records import Array
from scenecov.library.search.areas import Place
from scenecov.library.store.columns import Segment


class WordSource(Protocol):
    """A ``phrase`` is a word or a few, in lower case. Each array has a value for each photo of the segment."""

    @property
    def common(self) -> Collection[str]:
        """The phrases whose vectors are shipped. Any other needs the text encoder, once."""

    def prepare(self, phrases: Sequence[str], sentence: str = "") -> None:
        """Find the vectors of a query's phrases, and of its sentence, in one step. Call it before any scores."""

    def shares(self, phrase: str, segment: Segment, place: Place | None) -> Array:
        """How much of the photo, or of a place in it, the phrase names: from 0 to 1."""

    def chances(self, phrase: str, segment: Segment, least: float, place: Place | None) -> Array:
        """The chance that its share is ``least`` or more. With a ``least`` of 0, that it is there, however small."""

    def agreement(self, sentence: str, segment: Segment) -> Array:
        """How well the whole photo fits a sentence: from 0 to 1."""

    def expected(self, key: Hashable, chances: Callable[[Segment], Array], enough: float) -> float:
        """The sum of ``chances`` over the collection, or at least ``enough``. It is remembered under ``key``."""
