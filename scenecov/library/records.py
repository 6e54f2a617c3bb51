"""The plain values that a library takes and returns."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]  # what a model says of a photo, by name: concept_map, cov, embedding, category_scores
PathLike = str | os.PathLike[str]
Progress = Callable[[str, int, int], None]  # what is being done, how many are done, and of how many (0: not known)
Cells = dict[tuple[int, int], str]  # (row, col) to a concept
_MOST_LISTED = 1000


def silent(stage: str, done: int, total: int) -> None:
    """A ``Progress`` that tells no one."""


def counted(count: int, noun: str = "photo") -> str:
    """``1 photo``, ``2,000 photos``."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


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
    grid: tuple[int, int]
    free_words: bool = False  # it knows any word


class Painting(NamedTuple):
    """Concepts painted on a photo, and the grid that they were painted on."""

    cells: Cells
    grid: tuple[int, int]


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
    size: tuple[int, int] | None = None  # its height and width, upright
    painted: float = 0.0  # the share of the photo where the user's labels stand in for the model
    from_thumbnail: bool = False  # the model saw only its thumbnail, since its file was away
    stacked: list["Match"] = field(default_factory=list)  # its near-copies, best first, if the search stacks them


PhotoRef = Match | PathLike  # a match, its id, or a path


class Matches(list[Match]):
    """Matches, best first, with how the query was read, how many photos meet it, and what the user should know."""

    def __init__(self, *matches: Any) -> None:
        super().__init__(*matches)
        self.reading, self.total, self.notices = "", 0, list[str]()


def thumbnail_notices(matches: Iterable[Match]) -> list[str]:
    if small := sum(match.from_thumbnail for match in matches):
        return [f"For {counted(small)} here, the model saw only the thumbnail. Plug the drive in and index again."]
    return []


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
    offline: list[Path] = field(default_factory=list)  # what may be an unplugged drive, so that its photos are kept
    notices: list[str] = field(default_factory=list)

    def skip(self, path: PathLike, cause: str) -> None:
        self.skipped_count += 1
        if len(self.skipped) < _MOST_LISTED:
            self.skipped.append((Path(path), cause))

    def __str__(self) -> str:
        counts = f"Added {self.added}, changed {self.changed}, moved {self.moved}, removed {self.removed}"
        return f"{counts}, skipped {self.skipped_count}, unchanged {self.unchanged}; {self.encoded} encoded."
