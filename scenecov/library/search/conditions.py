"""What a query asks of a photo, and how well each photo of a segment meets it.

Each condition gives a score from 0 to 1 where it is met, and a negative number where it is not.
"""

from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Protocol

import numpy as np

from scenecov.layout import overlaps
from scenecov.library.records import Array
from scenecov.library.search.lexicon import NAMED
from scenecov.library.search.places import Place
from scenecov.library.store.columns import Segment

_SUMMED = 256  # bytes whose sum fits in 16 bits


class Condition(Protocol):
    def scores(self, segment: Segment) -> Array: ...

    def reasons(self, segment: Segment) -> list[tuple[str, bool, str]]:
        """For a segment of one photo: each simple condition, whether it is met, and the value behind that."""


@lru_cache(256)
def _regions_by_weight(place: Place, grid: tuple[int, int]) -> list[tuple[np.float32, list[int]]]:
    """The regions of ``grid`` that lie in a place, in groups that count equally, with what a byte of each is worth."""
    covered = np.zeros(place.grid, int)
    for cell in place.cells:
        covered[cell] = 1
    weights = (overlaps(place.grid[0], grid[0]) @ covered @ overlaps(place.grid[1], grid[1]).T).flatten()
    groups = []
    for weight in np.unique(weights[weights > 0]):
        regions, worth = np.flatnonzero(weights == weight).tolist(), np.float32(weight / (255 * weights.sum()))
        groups += [(worth, regions[start : start + _SUMMED]) for start in range(0, len(regions), _SUMMED)]
    return groups


@dataclass(frozen=True)
class Share:
    """A concept's share of the photo, or of a place in it, is at least ``low`` and below ``high``."""

    concept: str
    number: int
    low: float
    high: float
    place: Place | None = None

    def __str__(self) -> str:
        low, high = (f"{round(100 * share, 2):g}%" for share in (self.low, self.high))
        word = NAMED.get((self.low, self.high))
        if self.high > 1:
            amount = f"{low} or more"
        elif self.low <= 0:
            amount = f"under {high}"
        else:
            amount = f"{low} to {high}"
        reading = f"{word} {self.concept} ({amount})" if word else f"{self.concept} {amount}"
        return f"{reading} in {self.place.name}" if self.place else reading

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
        """The further inside its range a share lies, the less an error of the model's matters."""
        shares = self.shares(segment)
        if self.high > 1:
            margin = shares - self.low
            return margin * (1.25 - self.low) / ((np.abs(margin) + 0.25) * max(1 - self.low, 0.01))
        if self.low <= 0:
            return (np.nextafter(np.float32(self.high), -1, dtype=np.float32) - shares) / max(self.high, 1e-6)
        return np.minimum(shares - self.low, self.high - shares) * (2 / (self.high - self.low))

    def reasons(self, segment: Segment) -> list[tuple[str, bool, str]]:
        return [(str(self), bool(self.scores(segment)[0] >= 0), f"{self.shares(segment)[0]:.1%}")]


@dataclass(frozen=True)
class Category:
    """The model gives the photo this category; or, if not ``wanted``, another or none."""

    name: str
    number: int
    wanted: bool = True

    def __str__(self) -> str:
        return f"{'' if self.wanted else 'not '}category {self.name}"

    def scores(self, segment: Segment) -> Array:
        margin = segment["category_scores"][self.number] * (1 if self.wanted else -1)
        confidence = 0.5 + 0.5 * margin / (np.abs(margin) + 0.5)
        return confidence - ((segment["category"] == self.number) != self.wanted)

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
        shown = (f"({part})" if isinstance(part, Group) else str(part) for part in self.parts)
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


def grouped(parts: list[Condition], either: bool = False) -> Condition:
    flat = [p for part in parts for p in (part.parts if isinstance(part, Group) and part.either == either else [part])]
    return flat[0] if len(flat) == 1 else Group(tuple(flat), either)
