"""What a query asks of a photo, and how well each photo of a segment meets it.

Each condition gives a score from 0 to 1 where it is met, and a negative number where it is not.
"""

from dataclasses import dataclass
from functools import reduce
from typing import Protocol

import numpy as np

from scenecov.library.records import Array
from scenecov.library.search.lexicon import NAMED
from scenecov.library.store.columns import Segment

_THIRDS = {"top": 0, "left": 0, "middle": 1, "bottom": 2, "right": 2}


class Condition(Protocol):
    def scores(self, segment: Segment) -> Array: ...

    def reasons(self, segment: Segment) -> list[tuple[str, bool, str]]:
        """For a segment of one photo: each simple condition, whether it is met, and the value behind that."""


@dataclass(frozen=True)
class Place:
    name: str
    weights: tuple[int, ...]  # of the 100 regions

    @staticmethod
    def of(vertical: str | None, horizontal: str | None, half: bool) -> "Place":
        """A third of the photo; a half if asked; a quarter for a corner."""
        corner = vertical in ("top", "bottom") and horizontal in ("left", "right")

        def along(side: str | None) -> Array:
            thirtieths = np.arange(30).reshape(10, 3)
            if side is None:
                return np.ones(10, int)
            if (half or corner) and side != "middle":
                return (thirtieths // 15 == _THIRDS[side] // 2).sum(1)
            return (thirtieths // 10 == _THIRDS[side]).sum(1)

        words = "centre" if vertical == horizontal else " ".join(filter(None, [vertical, horizontal]))
        size = (
            "quarter"
            if corner
            else "half"
            if half and "middle" not in words
            else ""
            if vertical and horizontal
            else "third"
        )
        return Place(
            f"the {words} {size}".strip(), tuple(np.outer(along(vertical), along(horizontal)).flatten().tolist())
        )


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
        amount = f"{low} or more" if self.high > 1 else f"under {high}" if self.low <= 0 else f"{low} to {high}"
        return (f"{word} {self.concept} ({amount})" if word else f"{self.concept} {amount}") + (
            f" in {self.place.name}" if self.place else ""
        )

    def shares(self, segment: Segment) -> Array:
        if self.place is None:
            return segment["shares"][self.number]
        cells, weights = segment["cells"][self.number], np.array(self.place.weights)
        total = np.zeros(cells.shape[1], np.float32)
        for weight in set(self.place.weights) - {0}:
            part = np.zeros(cells.shape[1], np.uint16)
            for cell in np.flatnonzero(weights == weight):
                part += cells[cell]
            total += part * np.float32(weight / (255 * weights.sum()))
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


@dataclass(frozen=True, eq=False)
class OwnCategory:
    """The photo lies within ``radius`` of the middle of the user's examples."""

    name: str
    centre: Array
    radius: float
    wanted: bool = True

    @staticmethod
    def of(name: str, examples: Array) -> "OwnCategory":
        """The radius is how far an example lies from the middle of the others, at worst, short of an outlier."""
        centre = examples.mean(0)
        apart = np.linalg.norm(examples - centre, axis=1) * len(examples) / max(1, len(examples) - 1)
        return OwnCategory(name, centre, max(float(min(apart.max(), 1.25 * np.median(apart))), 1e-3))

    def __str__(self) -> str:
        return f"{'' if self.wanted else 'not '}your category {self.name}"

    def scores(self, segment: Segment) -> Array:
        ratio = np.sqrt(squared_distances(segment, self.centre)) / self.radius
        return 1 - ratio if self.wanted else 1 - 1 / np.maximum(ratio, 1e-6)

    def reasons(self, segment: Segment) -> list[tuple[str, bool, str]]:
        score = self.scores(segment)[0]
        return [(str(self), bool(score >= 0), f"score {score:.2f}")]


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
