"""One search: its conditions and filters, and its hits as matches."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from pathlib import Path

import numpy as np

from scenecov.errors import InputError, choices, listing
from scenecov.library.folders import known_folders
from scenecov.library.records import Array, Match, Matches
from scenecov.library.search.conditions import Condition, OwnCategory, Place, Share, grouped
from scenecov.library.search.lexicon import ENDLESS
from scenecov.library.search.parser import Language
from scenecov.library.search.ranking import Hit, Target, rank, single
from scenecov.library.store.columns import NO_TIME, Snapshot
from scenecov.library.store.database import Database, inside

_PAINTED = 0.25  # the least of a concept's painted regions that it must fill
_FOLDERS_REMEMBERED = 32


def language(database: Database, snapshot: Snapshot) -> Language:
    if "language" not in snapshot.memo:
        examples = defaultdict(list)
        query = (
            "SELECT category, embedding FROM examples JOIN example_vectors USING (digest) WHERE model = ? ORDER "
            "BY category"
        )
        for name, embedding in database.rows(query, snapshot.model.id):
            examples[name].append(np.frombuffer(embedding, "<f4"))
        own = [OwnCategory.of(name, np.stack(vectors)) for name, vectors in examples.items()]
        snapshot.memo["language"] = Language(snapshot.model.concepts, snapshot.model.categories, own)
    return snapshot.memo["language"]


def moment(value: str | date) -> np.datetime64:
    """The start of a year, month, day or second. Dates start with the year, since 01/02/2024 could be either of two."""
    text = (
        (value.replace(tzinfo=None) if isinstance(value, datetime) else value).isoformat()
        if isinstance(value, date)
        else str(value).strip()
    )
    match = re.fullmatch(
        r"(\d{4})(?:[-/:.](\d\d?)(?:[-/:.](\d\d?)(?:[T ](\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)?)?)?)?", text
    )
    try:
        if match:
            year, month, day, hour, minute, second = (
                int(part or default) for part, default in zip(match.groups(), "011000", strict=True)
            )
            return np.datetime64(datetime(year, month, day, hour, minute, second).isoformat())
    except ValueError:
        pass
    raise InputError(f"{text!r} is not a date. Write the year first: 2024, 2024-06 or 2024-06-30.")


class Request:
    def __init__(
        self,
        database: Database,
        snapshot: Snapshot,
        words: str,
        layout: Mapping[tuple[int, int], str],
        folders: Sequence[Path] = (),
        after: str | date | None = None,
        before: str | date | None = None,
    ) -> None:
        self.database, self.snapshot, self.folders = database, snapshot, folders
        self.after, self.before = (moment(value) if value else None for value in (after, before))
        parsed = language(database, snapshot).parse(words)
        parts = ([parsed] if parsed else []) + self._painted(layout)
        self.condition = grouped(parts) if parts else None

    def _painted(self, layout: Mapping[tuple[int, int], str]) -> list[Condition]:
        """A condition for each concept, so that a small patch counts as much as a large one."""
        concepts = self.snapshot.model.concepts
        for (row, col), name in layout.items():
            if name not in concepts or row not in range(10) or col not in range(10):
                raise InputError(
                    f"Cannot paint {name!r} at ({row}, {col}) of the 10×10 grid. {choices(name, concepts)}"
                )
        cells = {
            name: tuple(int(layout.get(divmod(cell, 10)) == name) for cell in range(100))
            for name in set(layout.values())
        }
        return [
            Share(name, n, _PAINTED, ENDLESS, Place("its painted regions", cells[name]))
            for n, name in enumerate(concepts)
            if name in cells
        ]

    def _within(self, folder: Path) -> list[Array]:
        memo = self.snapshot.memo
        if (masks := memo.get(folder)) is None:
            known = known_folders(self.database)
            if not any(folder.is_relative_to(other) or other.is_relative_to(folder) for other in known):
                raise InputError(f"{folder} is not in the index. Its folders are: {listing(known) or 'none'}.")
            if all(other.is_relative_to(folder) for other in known):
                return self.snapshot.present
            query = "SELECT group_concat(photo) FROM files WHERE path > ? AND path < ?"
            masks = self.snapshot.among(self.database.value(query, *inside(folder)))
            if len(memo) < _FOLDERS_REMEMBERED:
                memo[folder] = masks
        return masks

    def _allowed(self, left_out: Sequence[int]) -> list[Array]:
        allowed, within = [], [self._within(folder) for folder in self.folders]
        for number, (segment, mask) in enumerate(zip(self.snapshot.segments, self.snapshot.present, strict=True)):
            if within:
                mask = mask & np.logical_or.reduce([masks[number] for masks in within])
            if self.after is not None:
                mask = mask & (segment["taken"] >= self.after.astype(np.int64))
            if self.before is not None:
                mask = mask & (segment["taken"] < self.before.astype(np.int64)) & (segment["taken"] != NO_TIME)
            if here := [photo for photo in left_out if segment["ids"][0] <= photo <= segment["ids"][-1]]:
                mask = mask.copy()
                mask[np.searchsorted(segment["ids"], here)] = False
            allowed.append(mask)
        return allowed

    def run(self, target: Target | None, left_out: Sequence[int], k: int, offset: int) -> Matches:
        hits, total = rank(self.snapshot, self._allowed(left_out), self.condition, target, offset + k)
        matches = Matches(match for hit in hits[offset:] if (match := self._match(hit)))
        dates = [
            f"taken {word} {str(time).removesuffix('T00:00:00')}"
            for word, time in (("on or after", self.after), ("before", self.before))
            if time is not None
        ]
        where = "in " + " or ".join(map(str, self.folders)) if self.folders else ""
        matches.total, matches.reading = total, "; ".join(filter(None, [str(self.condition or ""), where, *dates]))
        return matches

    def explain(self, photo: int) -> Match:
        segment = next(segment for segment in self.snapshot.segments if segment["ids"][-1] >= photo)
        place = int(np.searchsorted(segment["ids"], photo))
        score = float(self.condition.scores(single(segment, place))[0].clip(0, 1)) if self.condition else 1.0
        if (match := self._match(Hit(segment, place, score))) is None:
            raise InputError("That photo has just left the index.")
        return match

    def _match(self, hit: Hit) -> Match | None:
        """None for a photo whose last file has changed in an indexing run that is still going."""
        one, model = single(hit.segment, hit.place), self.snapshot.model
        photo, category = int(one["ids"][0]), int(one["category"][0])
        if not (paths := self.database.paths(photo)):
            return None
        ((digest, taken),) = self.database.rows("SELECT digest, taken FROM photos WHERE id = ?", photo)
        wanted = [path for path in paths if any(path.is_relative_to(folder) for folder in self.folders)] or paths
        return Match(
            digest,
            next((path for path in wanted if len(wanted) == 1 or path.exists()), wanted[0]),
            paths,
            hit.score,
            model.categories[category] if category >= 0 else None,
            dict(zip(model.concepts, one["shares"][:, 0].tolist(), strict=True)),
            taken and datetime.fromisoformat(taken),
            self.condition.reasons(one) if self.condition else [],
        )
