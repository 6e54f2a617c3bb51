"""The plain values that a library takes and returns."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

Array = NDArray[Any]
PathLike = str | os.PathLike[str]
Progress = Callable[[str, int, int], None]  # what is being done, how many are done, and of how many (0: not known)


def silent(stage: str, done: int, total: int) -> None:
    """A ``Progress`` that tells no one."""


@dataclass(frozen=True)
class ModelInfo:
    """One of an index's models, as far as searching needs it."""

    id: int
    name: str
    folder: str
    source: str  # the digest of the untaught model that it is, or that it was taught from
    parent: int | None  # the model that undoing its lesson goes back to
    concepts: list[str]
    categories: list[str]
    feature_names: list[str]
    floor: float | None


class Vectors(NamedTuple):
    """What a model says of one photo, as it is stored."""

    concept_map: bytes  # (C, 10, 10) uint8, 255 for a whole region
    cov: bytes  # float32
    embedding: bytes  # float32
    category_scores: bytes  # float32


@dataclass(frozen=True)
class Match:
    """One photo. Copies are one match, with each of their ``paths``."""

    id: str  # the digest of its content
    path: Path
    paths: list[Path]
    score: float
    category: str | None
    concepts: dict[str, float]  # each one's share of the photo
    taken: datetime | None
    reasons: list[tuple[str, bool, str]]  # each condition of the query, whether it is met, and the value behind that


class Matches(list[Match]):
    """Matches, best first, with how the query was read and how many photos meet it in all."""

    reading: str = ""
    total: int = 0


@dataclass
class Summary:
    """What an indexing run did, in files. ``skipped`` pairs a path with the cause; it lists at most 1,000."""

    added: int = 0
    changed: int = 0
    moved: int = 0
    removed: int = 0
    unchanged: int = 0
    encoded: int = 0  # photos that went through the model
    skipped_count: int = 0
    skipped: list[tuple[Path, str]] = field(default_factory=list)
    offline: list[Path] = field(default_factory=list)  # folders that are missing or empty, whose photos are kept

    def skip(self, path: PathLike, cause: str) -> None:
        self.skipped_count += 1
        if len(self.skipped) < 1000:
            self.skipped.append((Path(path), cause))

    def __str__(self) -> str:
        counts = f"Added {self.added}, changed {self.changed}, moved {self.moved}, removed {self.removed}"
        return f"{counts}, skipped {self.skipped_count}, unchanged {self.unchanged}; {self.encoded} encoded."
