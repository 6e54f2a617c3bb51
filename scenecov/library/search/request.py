"""One search: its conditions and filters, and its hits as matches."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from scenecov.errors import InputError, choices, listing
from scenecov.library.records import Array, Match, Matches, Painting, thumbnail_notices
from scenecov.library.search.areas import Place
from scenecov.library.search.conditions import Condition, Measure, all_of, grouped, leaves
from scenecov.library.search.facts import Fact, Shape
from scenecov.library.search.filters import Filters, narrowed, unknown_notices
from scenecov.library.search.impossible import why_never
from scenecov.library.search.lexicon import ENDLESS
from scenecov.library.search.names import SWITCH, Names
from scenecov.library.search.preferences import (
    ORDINARY,
    ORDINARY_WEIGHT,
    SENTENCE_WEIGHT,
    Preferred,
    asks_for_nothing,
    scenery,
)
from scenecov.library.search.ranking import Hit, Target, rank, single
from scenecov.library.search.snapshot import Snapshot
from scenecov.library.search.word_share import STRICT, WordShare
from scenecov.library.store import Store
from scenecov.library.store.columns import Segment
from scenecov.library.store.photo_table import StoredPhoto
from scenecov.library.store.vector_table import THUMBNAIL

_PAINTED = 0.25  # the least of a concept's painted regions that it must fill


def _painted(name: str, names: Names) -> Measure:
    if name in names.concepts:
        return names.concepts[name]
    phrase = " ".join(name.replace('"', " ").lower().split())
    term = names.meaning(phrase).term if names.words and phrase else None
    if not isinstance(term, Measure):
        advice = "" if names.words else f" {SWITCH}"
        raise InputError(
            f"Cannot paint {name!r}, which is not a concept. {choices(name, list(names.concepts))}{advice}"
        )
    return term


def _layout_conditions(layout: Painting, names: Names) -> list[Condition]:
    """A condition for each thing, so that a small patch counts as much as a large one."""
    rows, cols = layout.grid
    things = {name: _painted(name, names) for name in dict.fromkeys(layout.cells.values())}
    regions: dict[Measure, set[tuple[int, int]]] = {concept: set() for concept in names.concepts.values()}
    for (row, col), name in layout.cells.items():
        if row not in range(rows) or col not in range(cols):
            raise InputError(
                f"Cannot paint at ({row}, {col}) of the {rows}×{cols} grid. Rows and columns count from 0."
            )
        regions.setdefault(things[name], set()).add((row, col))
    return [
        thing.within(_PAINTED, ENDLESS, Place("its painted regions", frozenset(cells), layout.grid))
        for thing, cells in regions.items()
        if cells
    ]


class Request:
    def __init__(self, store: Store, snapshot: Snapshot, words: str, layout: Painting, filters: Filters) -> None:
        self.store, self.snapshot, self.filters = store, snapshot, filters
        painted = _layout_conditions(layout, snapshot.language.names)
        typed = snapshot.language.read(words)
        content = [*all_of(typed.condition), *painted]
        facts = all_of(grouped([*typed.filters, *filters.dates])) if typed.filters or filters.dates else ()
        self.query = replace(typed, condition=grouped(content) if content else None, filters=facts)
        self.everything = grouped([*content, *facts]) if content or facts else None
        self._notices: list[str] = []
        self._facts = [leaf for leaf in leaves(self.everything) if isinstance(leaf, Fact)]
        if any(isinstance(fact, Shape) for fact in self._facts):
            snapshot.add_shapes()

    def _prepared(self, by_words: bool) -> Condition | None:
        """The condition to scan for. If the photos are ranked ``by_words``, its scores hold all that ranks them."""
        condition, source = self.query.condition, self.snapshot.language.words
        sentence = self.query.sentence if by_words else ""
        wants_ordinary = by_words and not sentence and condition is not None and asks_for_nothing(condition)
        phrases = list(dict.fromkeys(leaf.phrase for leaf in leaves(condition) if isinstance(leaf, WordShare)))
        if source and (phrases or sentence or wants_ordinary):
            try:
                source.prepare(phrases, ORDINARY if wants_ordinary else sentence)
            except InputError as error:
                if not sentence or self.everything is None:
                    raise
                source.prepare(phrases)
                self._notices.append(f'"{sentence}" did not rank these photos. {error}')
                return condition
        if source and sentence:
            return Preferred(condition, partial(source.agreement, sentence), SENTENCE_WEIGHT)
        return Preferred(condition, self._ordinary, ORDINARY_WEIGHT) if wants_ordinary else condition

    def _ordinary(self, segment: Segment) -> Array:
        source = self.snapshot.language.words
        return (scenery(segment) + source.agreement(ORDINARY, segment)) / 2 if source else scenery(segment)

    def run(self, target: Target | None, left_out: Sequence[int], k: int, offset: int, expand: bool) -> Matches:
        in_places, never = self.filters.within_places(self.snapshot), why_never(self.everything)
        allowed = self._without(left_out, narrowed(self.snapshot, list(in_places), self.query.filters))
        hits, total = ([], 0) if never else self._rank(allowed, target, offset + k, expand)
        matches = self._matches(hits[offset:])
        matches.total = total
        folders = f"in {listing(self.filters.places)}" if self.filters.places else ""
        matches.reading = "; ".join(filter(None, [str(self.query), folders]))
        matches.notices += [*self.query.notices, *self._notices]
        if never:
            matches.notices.append(f"This can never match: {never}.")
        else:
            matches.notices += unknown_notices(self.snapshot, in_places, self._facts)
        matches.notices += [*self._doubts(hits[offset:]), *thumbnail_notices(matches)]
        return matches

    def _doubts(self, hits: Sequence[Hit]) -> list[str]:
        """Where few photos match, doubtful ones are listed too. A list of paths would not show that."""
        doubted = []
        for part in all_of(self.query.condition) if hits else ():
            if isinstance(part, WordShare) and part.cut_off() < STRICT:
                segments = {id(hit.segment): hit.segment for hit in hits}
                chances = {key: part.chances(segment) for key, segment in segments.items()}
                if np.median([chances[id(hit.segment)][hit.place] for hit in hits]) < STRICT:
                    doubted.append(part.label)
        if not doubted:
            return []
        return [f"Few photos surely show {' and '.join(doubted)}, so most of these are doubtful."]

    def _rank(self, allowed: list[Array], target: Target | None, count: int, expand: bool) -> tuple[list[Hit], int]:
        condition = self._prepared(by_words=target is None)
        if not expand:
            return rank(self.snapshot.segments, allowed, condition, target, count)
        if target is None or target.sign < 0:
            raise InputError("Expansion widens a search by example. Give a photo with --like.")
        from scenecov.library.search.expansion import NEAREST, expanded

        hits, total = rank(self.snapshot.segments, allowed, condition, target, max(count, NEAREST))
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
        one, condition = single(segment, place), self._prepared(by_words=True)
        score = float(condition.scores(one)[0].clip(0, 1)) if condition else 1.0
        if self.everything and self.everything.scores(one)[0] < 0:
            score = 0.0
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
        segment, place, model = hit.segment, hit.place, self.snapshot.model
        category = int(segment["category"][place])
        return Match(
            id=stored.digest,
            path=self._path_to_show(stored.paths),
            paths=stored.paths,
            score=hit.score,
            category=model.categories[category] if category >= 0 else None,
            concepts=dict(zip(model.concepts, segment["shares"][:, place].tolist(), strict=True)),
            taken=stored.taken,
            reasons=self.everything.reasons(single(segment, place)) if self.everything else [],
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
