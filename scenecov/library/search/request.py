"""One search: its conditions and filters, and its hits as matches."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from scenecov.errors import InputError, choices
from scenecov.library.records import Array, Match, Matches, Painting, counted
from scenecov.library.search.conditions import Condition, Share, grouped
from scenecov.library.search.filters import Filters
from scenecov.library.search.lexicon import ENDLESS
from scenecov.library.search.places import Place
from scenecov.library.search.ranking import Hit, Target, rank, single
from scenecov.library.search.snapshot import Snapshot
from scenecov.library.store import Store
from scenecov.library.store.photo_table import StoredPhoto
from scenecov.library.store.vector_table import THUMBNAIL

_PAINTED = 0.25  # the least of a concept's painted regions that it must fill


def _layout_conditions(layout: Painting, concepts: list[str]) -> list[Condition]:
    """A condition for each concept, so that a small patch counts as much as a large one."""
    rows, cols = layout.grid
    for (row, col), name in layout.cells.items():
        if name not in concepts:
            raise InputError(f"Cannot paint {name!r}, which is not a concept. {choices(name, concepts)}")
        if row not in range(rows) or col not in range(cols):
            raise InputError(
                f"Cannot paint at ({row}, {col}) of the {rows}×{cols} grid. Rows and columns count from 0."
            )
    conditions: list[Condition] = []
    for number, name in enumerate(concepts):
        if cells := frozenset(cell for cell, painted in layout.cells.items() if painted == name):
            conditions.append(Share(name, number, _PAINTED, ENDLESS, Place("its painted regions", cells, layout.grid)))
    return conditions


class Request:
    def __init__(self, store: Store, snapshot: Snapshot, words: str, layout: Painting, filters: Filters) -> None:
        self.store, self.snapshot, self.filters = store, snapshot, filters
        parts = _layout_conditions(layout, snapshot.model.concepts)
        if parsed := snapshot.language.parse(words):
            parts.insert(0, parsed)
        self.condition = grouped(parts) if parts else None

    def run(self, target: Target | None, left_out: Sequence[int], k: int, offset: int, expand: bool) -> Matches:
        allowed, undated = self.filters.allowed(self.snapshot)
        hits, total = self._rank(self._without(left_out, allowed), target, offset + k, expand)
        matches = self._matches(hits[offset:])
        matches.total = total
        matches.reading = "; ".join(filter(None, [str(self.condition or ""), *self.filters.readings()]))
        if undated:
            matches.notices.append(f"{counted(undated)} {'has' if undated == 1 else 'have'} no date, and cannot match.")
        if small := sum(match.from_thumbnail for match in matches):
            matches.notices.append(
                f"For {counted(small)} here, the model saw only the thumbnail. Plug the drive in and index again."
            )
        return matches

    def _rank(self, allowed: list[Array], target: Target | None, count: int, expand: bool) -> tuple[list[Hit], int]:
        if not expand:
            return rank(self.snapshot.segments, allowed, self.condition, target, count)
        if target is None or target.sign < 0:
            raise InputError("Expansion widens a search by example. Give a photo with --like.")
        from scenecov.library.search.expansion import NEAREST, expanded

        hits, total = rank(self.snapshot.segments, allowed, self.condition, target, max(count, NEAREST))
        return expanded(hits, target.point)[:count], total

    def _without(self, photos: Sequence[int], allowed: list[Array]) -> list[Array]:
        for number, segment in enumerate(self.snapshot.segments):
            ids = segment["ids"]
            if here := [photo for photo in photos if ids[0] <= photo <= ids[-1]]:
                allowed[number] = allowed[number].copy()
                allowed[number][np.searchsorted(ids, here)] = False
        return allowed

    def explain(self, photo: int) -> Match:
        segment = next(segment for segment in self.snapshot.segments if segment["ids"][-1] >= photo)
        place = int(np.searchsorted(segment["ids"], photo))
        score = float(self.condition.scores(single(segment, place))[0].clip(0, 1)) if self.condition else 1.0
        if not (matches := self._matches([Hit(segment, place, score)])):
            raise InputError("That photo has just left the index.")
        return matches[0]

    def _matches(self, hits: Sequence[Hit]) -> Matches:
        """A photo is left out if its last file has changed in an indexing run that is still going."""
        photos = [int(hit.segment["ids"][hit.place]) for hit in hits]
        stored = self.store.photos.described(self.snapshot.model, photos)
        pairs = zip(hits, photos, strict=True)
        return Matches(self._match(hit, stored[photo]) for hit, photo in pairs if photo in stored)

    def _match(self, hit: Hit, stored: StoredPhoto) -> Match:
        one, model = single(hit.segment, hit.place), self.snapshot.model
        category = int(one["category"][0])
        return Match(
            id=stored.digest,
            path=self._path_to_show(stored.paths),
            paths=stored.paths,
            score=hit.score,
            category=model.categories[category] if category >= 0 else None,
            concepts=dict(zip(model.concepts, one["shares"][:, 0].tolist(), strict=True)),
            taken=stored.taken,
            reasons=self.condition.reasons(one) if self.condition else [],
            size=stored.size,
            painted=stored.painted,
            from_thumbnail=stored.made_from == THUMBNAIL,
        )

    def _path_to_show(self, paths: list[Path]) -> Path:
        """Of several copies, the first that is in a folder that was asked for, and is not away."""
        if len(paths) == 1:
            return paths[0]
        wanted = [path for path in paths if any(map(path.is_relative_to, self.filters.places))] or paths
        return next((path for path in wanted if os.path.exists(path)), wanted[0])
