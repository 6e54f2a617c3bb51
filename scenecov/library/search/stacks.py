"""Near-copies in one place of a ranking: a burst, an edit, a resized export.

Going down the ranking, each photo that is in no stack starts one, and takes in its near-copies among the next
``REACH``. No stack depends on how far the ranking is read, so pages never overlap or skip.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import lru_cache
from itertools import islice

from scenecov.library.records import Match, Matches, thumbnail_notices
from scenecov.library.search.likeness import SAME_BURST, SAME_SHOT, Look, likeness, look_of
from scenecov.library.store import Store

REACH = 200  # places of the ranking
_FIRST_READ = 300
_BURST = timedelta(seconds=3)
_MOST_REMEMBERED = 100_000

Ranking = Callable[[int, int], Matches]  # from k and offset to those photos


class Stacker:
    """It remembers the stacks that it has made, since a later page passes them all again."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._remembered: dict[int, set[str]] = {}

    def page(self, ranking: Ranking, k: int, offset: int) -> Matches:
        """``k`` stacks from ``offset`` on. ``total`` still counts photos. Call it within a transaction."""
        first = ranking(_FIRST_READ, 0)
        page = Matches(islice(self._stacks(_read_on(first, ranking)), offset, offset + k))
        page.total, page.reading = first.total, first.reading
        page.notices = [notice for notice in first.notices if notice not in thumbnail_notices(first)]
        page.notices += thumbnail_notices([match for top in page for match in (top, *top.stacked)])
        return page

    def _stacks(self, ranked: Iterator[Match]) -> Iterator[Match]:
        look = lru_cache(2 * REACH)(self._look)
        ahead = deque(islice(ranked, REACH))
        stacked: set[str] = set()
        while ahead:
            top = ahead.popleft()
            ahead.extend(islice(ranked, 1))
            if top.id not in stacked:
                copies = self._near_copies(top, [match for match in ahead if match.id not in stacked], look)
                stacked.update(match.id for match in copies)
                yield replace(top, stacked=copies)

    def _near_copies(self, top: Match, others: Sequence[Match], look: Callable[[str], Look]) -> list[Match]:
        question = hash(tuple((match.id, match.taken) for match in (top, *others)))
        if (found := self._remembered.get(question)) is None:
            found = {other.id for other in others if likeness(look(top.id), look(other.id)) >= _bar(top, other)}
            if len(self._remembered) >= _MOST_REMEMBERED:
                self._remembered.clear()
            self._remembered[question] = found
        return [other for other in others if other.id in found]

    def _look(self, digest: str) -> Look:
        number = self._store.photos.number(digest)
        return look_of(None if number is None else self._store.photos.thumbnail(number))


def _bar(one: Match, other: Match) -> float:
    """Within a burst, more of the picture may have moved."""
    if one.taken and other.taken and abs(one.taken - other.taken) <= _BURST:
        return SAME_BURST
    return SAME_SHOT


def _read_on(first: Matches, ranking: Ranking) -> Iterator[Match]:
    """The whole ranking, as it is wanted. Each read scans the index, so each is as long as all before it."""
    yield from first
    seen, read = {match.id for match in first}, _FIRST_READ
    while read < first.total:
        more = [match for match in ranking(read, read) if match.id not in seen]  # a rough scan may repeat one
        yield from more
        seen.update(match.id for match in more)
        read *= 2
