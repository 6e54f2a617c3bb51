"""Ranking segments of photos by conditions and examples."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import NamedTuple

import numpy as np

from scenecov.library.records import Array
from scenecov.library.search.conditions import Condition, squared_distances
from scenecov.library.store.columns import NO_TIME, Segment
from scenecov.retrieval.feedback import rocchio

CODED_FROM = 100_000  # photos: below this, loading Numba costs more than the codes save
_SAMPLE = 4096  # photos that set the first bar
_SCANNERS = 4  # threads: more would only wait for memory


class Target(NamedTuple):
    """Photos are ranked by nearness to ``point``, or with ``sign`` −1 by distance from it."""

    point: Array
    sign: int = 1

    @staticmethod
    def of(like: Sequence[Array], unlike: Sequence[Array]) -> "Target | None":
        if like:
            return Target(rocchio(like, unlike))
        return Target(np.mean(unlike, 0), -1) if unlike else None

    def rough(self, segment: Segment) -> Array:
        """Higher is better."""
        return -self.sign * squared_distances(segment, self.point)

    def best_by_codes(self, segment: Segment, allowed: Array, most: int) -> tuple[Array, Array]:
        """The places of the best photos, and their ``rough`` scores as far as the codes tell."""
        from scenecov.library.search.codes import best_by_codes

        offset = (self.point - segment["middle"]).astype(np.float32)
        weights = 2 * offset * segment["step"]
        places, scores = best_by_codes(segment["codes"], weights, segment["squares"], self.sign, allowed, most)
        return places, scores - self.sign * (offset @ offset)

    def exact(self, vectors: Array) -> Array:
        """From 0 to 1."""
        nearness = 1 / (1 + np.square(vectors - self.point).sum(1))
        return nearness if self.sign > 0 else 1 - nearness


class Hit(NamedTuple):
    segment: Segment
    place: int
    score: float


class _Leaders:
    """The ``most`` photos with the highest scores so far: each one's score, segment and place there."""

    def __init__(self, most: int) -> None:
        self.most = most
        self.scores, self.segments, self.places = np.empty(0), np.empty(0, int), np.empty(0, int)

    def offer(self, segment: int, scores: Array, allowed: Array) -> None:
        if len(self.scores) == self.most:
            allowed = allowed & (scores > scores.dtype.type(self.scores[-1]))  # or all would be cast to float64
        elif len(first := scores[:_SAMPLE][allowed[:_SAMPLE]]) >= self.most:
            allowed = allowed & (scores >= np.partition(first, -self.most)[-self.most])  # few of the rest will pass
        places = np.flatnonzero(allowed)
        if len(places) > self.most:
            lowest = np.partition(scores[places], -self.most)[-self.most]
            places = places[scores[places] >= lowest]
        self.take(scores[places], np.full(len(places), segment), places)

    def take(self, scores: Array, segments: Array, places: Array) -> None:
        joined = np.concatenate([self.scores, scores])
        order = np.argsort(-joined, kind="stable")[: self.most]  # stable, so that pages of one ranking never overlap
        self.scores = joined[order]
        self.segments = np.concatenate([self.segments, segments])[order]
        self.places = np.concatenate([self.places, places])[order]


@cache
def _scanners(process: int) -> ThreadPoolExecutor:
    """A forked ``process`` has lost its parent's threads, so it gets its own."""
    return ThreadPoolExecutor(_SCANNERS - 1)


def _by_example(segments: Sequence[Segment], allowed: Sequence[Array], target: Target, most: int) -> _Leaders:
    """The leaders by rough scores, with their exact ones. Each core scans the codes of a run of segments."""
    coded = sum(len(segment["ids"]) for segment in segments) >= CODED_FROM

    def scan(numbers: Array) -> _Leaders:
        found = _Leaders(most)
        for number in numbers:
            if coded:
                places, scores = target.best_by_codes(segments[number], allowed[number], most)
                found.take(scores, np.full(len(places), number), places)
            else:
                found.offer(number, target.rough(segments[number]), allowed[number])
        return found

    searched = np.flatnonzero([mask.any() for mask in allowed])
    threads = min(os.cpu_count() or 1, _SCANNERS, len(searched)) if coded else 1
    first, *others = np.array_split(searched, max(1, threads))
    later = _scanners(os.getpid()).map(scan, others)
    leaders = scan(first)
    for found in later:
        leaders.take(found.scores, found.segments, found.places)
    for number in set(leaders.segments.tolist()):
        own = leaders.segments == number
        leaders.scores[own] = target.exact(segments[number]["vectors"][leaders.places[own]])
    return leaders


def rank(
    segments: Sequence[Segment],
    allowed: Sequence[Array],
    condition: Condition | None,
    target: Target | None,
    count: int,
) -> tuple[list[Hit], int]:
    """The best ``count`` of the ``allowed`` photos that meet ``condition``, and how many do.

    Examples decide the order if there are any, then the conditions; with neither, the newest photos come first.
    """
    leaders, masks = _Leaders(count), list(allowed)
    for number, segment in enumerate(segments):
        if not masks[number].any():
            continue
        if condition:
            scores = condition.scores(segment)
            masks[number] = masks[number] & (scores >= 0)
        if target:
            continue
        if not condition:
            scores = np.where(segment["taken"] == NO_TIME, -1e12, segment["taken"])
        leaders.offer(number, scores, masks[number])
    if target:
        leaders = _by_example(segments, masks, target, 2 * count + 64)  # rough scores need some to spare
    total = sum(int(np.count_nonzero(mask)) for mask in masks)
    order = np.lexsort((leaders.places, leaders.segments, -leaders.scores))[:count]
    shown = leaders.scores.clip(0, 1) if condition or target else np.ones_like(leaders.scores)
    best = zip(leaders.segments[order].tolist(), leaders.places[order].tolist(), shown[order].tolist(), strict=True)
    return [Hit(segments[number], place, score) for number, place, score in best], total


def single(segment: Segment, place: int) -> Segment:
    """A segment of one of its photos."""
    one = slice(place, place + 1)
    columns = dict(segment)
    photos_last = ("ids", "taken", "aspect", "scenery", "shares", "category_scores", "squares", "category", "cells")
    for name, column in columns.items():
        if name in photos_last:
            columns[name] = column[..., one]
        elif name == "vectors" or name.startswith("word_"):
            columns[name] = column[one]
    return columns
