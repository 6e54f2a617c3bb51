"""Ranking a snapshot by conditions and examples."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scenecov.library.records import Array
from scenecov.library.search.conditions import Condition, squared_distances
from scenecov.library.store.columns import NO_TIME, Segment, Snapshot

CODED_FROM = 100_000  # photos: below this, loading Numba costs more than the codes save
_PUSH = 0.5  # how far a query moves away from the unliked photos, as a share of its distance from them


class Target(NamedTuple):
    """Photos are ranked by nearness to ``point``, or with ``sign`` −1 by distance from it."""

    point: Array
    sign: int = 1

    @staticmethod
    def of(like: Sequence[Array], unlike: Sequence[Array]) -> "Target | None":
        """Rocchio's relevance feedback."""
        if not like:
            return Target(np.mean(unlike, 0), -1) if unlike else None
        liked = np.mean(like, 0)
        return Target(liked + _PUSH * (liked - np.mean(unlike, 0)) if unlike else liked)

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


def rank(
    snapshot: Snapshot, allowed: Sequence[Array], condition: Condition | None, target: Target | None, count: int
) -> tuple[list[Hit], int]:
    """The best ``count`` of the ``allowed`` photos that meet ``condition``, and how many do.

    Examples decide the order if there are any, then the conditions; with neither, the newest photos come first.
    """
    keep = 2 * count + 64 if target else count
    best, owners, places = np.empty(0), np.empty(0, int), np.empty(0, int)
    total = 0
    for number, (segment, mask) in enumerate(zip(snapshot.segments, allowed, strict=True)):
        if not mask.any():
            continue
        if condition:
            scores = condition.scores(segment)
            mask = mask & (scores >= 0)
        if target:
            scores = target.rough(segment, snapshot.count >= CODED_FROM)
        elif not condition:
            scores = np.where(segment["taken"] == NO_TIME, -1e12, segment["taken"])
        total += int(np.count_nonzero(mask))
        chosen = np.flatnonzero(mask & (scores > best[-1]) if len(best) == keep else mask)
        if len(chosen) > keep:
            chosen = chosen[scores[chosen] >= np.partition(scores[chosen], -keep)[-keep]]
        best = np.concatenate([best, scores[chosen]])
        order = np.argsort(-best, kind="stable")[:keep]  # stable, so that pages of one ranking never overlap
        best, owners, places = (
            best[order],
            np.append(owners, np.full(len(chosen), number))[order],
            np.append(places, chosen)[order],
        )
    if target:
        for number in np.unique(owners):
            best[owners == number] = target.exact(snapshot.segments[number]["vectors"][places[owners == number]])
    order = np.lexsort((places, owners, -best))[:count]
    shown = best.clip(0, 1) if condition or target else np.ones_like(best)
    return [Hit(snapshot.segments[owners[i]], int(places[i]), float(shown[i])) for i in order], total


def single(segment: Segment, place: int) -> Segment:
    """A segment of one of its photos."""
    some = {
        name: segment[name][..., place : place + 1]
        for name in ("ids", "shares", "category_scores", "squares", "category", "cells")
    }
    return segment | some | {"vectors": segment["vectors"][place : place + 1]}
