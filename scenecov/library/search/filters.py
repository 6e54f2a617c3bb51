"""Narrowing a search by where a photo lies, when it was taken and its shape."""

import re
from collections.abc import Sequence
from datetime import date, datetime
from pathlib import Path

import numpy as np

from scenecov.errors import InputError
from scenecov.library.records import Array, counted
from scenecov.library.search.conditions import Condition
from scenecov.library.search.facts import Dated, Fact, Shape, Taken
from scenecov.library.search.snapshot import Snapshot

_MOMENT = re.compile(r"(\d{4})(?:[-/:.](\d\d?)(?:[-/:.](\d\d?)(?:[T ](\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)?)?)?)?")


def moment(value: str | date) -> datetime:
    """The start of a year, month, day or second. Dates start with the year, since 01/02/2024 could be either of two."""
    if isinstance(value, datetime):
        value = value.replace(tzinfo=None)
    text = value.isoformat() if isinstance(value, date) else str(value).strip()
    mistake = InputError(f"{text!r} is not a date. Write the year first: 2024, 2024-06 or 2024-06-30.")
    if not (match := _MOMENT.fullmatch(text)):
        raise mistake
    year, month, day, hour, minute, second = match.groups()
    try:
        return datetime(int(year), int(month or 1), int(day or 1), int(hour or 0), int(minute or 0), int(second or 0))
    except ValueError:
        raise mistake from None


class Filters:
    def __init__(
        self, places: Sequence[Path] = (), after: str | date | None = None, before: str | date | None = None
    ) -> None:
        self.places = list(places)
        self.dates: list[Condition] = [Taken(moment(after), None)] if after else []
        self.dates += [Taken(None, moment(before))] if before else []

    def within_places(self, snapshot: Snapshot) -> list[Array]:
        """A mask for each segment."""
        if not self.places:
            return list(snapshot.everything)
        by_place = [snapshot.within(place) for place in self.places]
        return [np.logical_or.reduce(of_segment) for of_segment in zip(*by_place, strict=True)]


def narrowed(snapshot: Snapshot, masks: list[Array], filters: Sequence[Condition]) -> list[Array]:
    for condition in filters:
        masks = [
            mask & (condition.scores(segment) >= 0) for segment, mask in zip(snapshot.segments, masks, strict=True)
        ]
    return masks


def unknown_notices(snapshot: Snapshot, masks: list[Array], facts: Sequence[Fact]) -> list[str]:
    """How many of the photos are left out because their date or their shape is not known."""
    notices = []
    for kind, lacking in ((Dated, "no date, and cannot match"), (Shape, "no known shape until `index --reread`")):
        if fact := next((fact for fact in facts if isinstance(fact, kind)), None):
            pairs = zip(snapshot.segments, masks, strict=True)
            if count := sum(int(np.count_nonzero(mask & ~fact.known(segment))) for segment, mask in pairs):
                notices.append(f"{counted(count)} {'has' if count == 1 else 'have'} {lacking}.")
    return notices
