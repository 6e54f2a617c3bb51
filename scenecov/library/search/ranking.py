"""Ranking segments of photos by conditions and examples."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scenecov.library.records import Array
from scenecov.library.search.conditions import Condition, squared_distances
from scenecov.library.store.columns import NO_TIME, Segment
from scenecov.retrieval.feedback import rocchio

CODED_FROM = 100_000  # photos: below this, loading Numba costs more than the codes save


class Target(NamedTuple):
    """Photos are ranked by nearness to ``point``, or with ``sign`` −1 by distance from it."""

    point: Array
    sign: int = 1

    @staticmethod
    def of(like: Sequence[Array], unlike: Sequence[Array]) -> "Target | None":
        if like:
            return Target(rocchio(like, unlike))
        return Target(np.mean(unlike, 0), -1) if unlike else None

    def rough(self, segment: Segment, coded: bool) -> Array:
        """Higher is better."""
        if not coded:
            return -self.sign * squared_distances(segment, self.point)
        from scenecov.library.search.codes import code_products

        offset = (self.point - segment["middle"]).astype(np.float32)
        scores = code_products(segment["codes"], 2 * offset * segment["step"])
        scores -= segment["squares"]
        scores -= offset @ offset
        return scores if self.sign > 0 else -scores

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
            allowed = allowed & (scores > self.scores[-1])
        places = np.flatnonzero(allowed)
        if len(places) > self.most:
            lowest = np.partition(scores[places], -self.most)[-self.most]
            places = places[scores[places] >= lowest]
        joined = np.concatenate([self.scores, scores[places]])
        order = np.argsort(-joined, kind="stable")[: self.most]  # stable, so that pages of one ranking never overlap
        self.scores = joined[order]
        self.segments = np.append(self.segments, np.full(len(places), segment))[order]
        self.places = np.append(self.places, places)[order]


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
    leaders, total = _Leaders(2 * count + 64 if target else count), 0  # rough scores need some to spare
    coded = sum(len(segment["ids"]) for segment in segments) >= CODED_FROM
    for number, (segment, mask) in enumerate(zip(segments, allowed, strict=True)):
        if not mask.any():
            continue
        if condition:
            scores = condition.scores(segment)
            mask = mask & (scores >= 0)
        if target:
            scores = target.rough(segment, coded)
        elif not condition:
            scores = np.where(segment["taken"] == NO_TIME, -1e12, segment["taken"])
        total += int(np.count_nonzero(mask))
        leaders.offer(number, scores, mask)
    if target:
        for number in np.unique(leaders.segments):
            own = leaders.segments == number
            leaders.scores[own] = target.exact(segments[number]["vectors"][leaders.places[own]])
    order = np.lexsort((leaders.places, leaders.segments, -leaders.scores))[:count]
    shown = leaders.scores.clip(0, 1) if condition or target else np.ones_like(leaders.scores)
    return [Hit(segments[leaders.segments[n]], int(leaders.places[n]), float(shown[n])) for n in order], total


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
