"""Narrowing a search by where a photo lies and when it was taken."""

import re
from collections.abc import Sequence
from datetime import date, datetime
from pathlib import Path

import numpy as np

from scenecov.errors import InputError, listing
from scenecov.library.records import Array
from scenecov.library.search.snapshot import Snapshot
from scenecov.library.store.columns import NO_TIME

_MOMENT = re.compile(r"(\d{4})(?:[-/:.](\d\d?)(?:[-/:.](\d\d?)(?:[T ](\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)?)?)?)?")


def moment(value: str | date) -> np.datetime64:
    """The start of a year, month, day or second. Dates start with the year, since 01/02/2024 could be either of two."""
    if isinstance(value, datetime):
        value = value.replace(tzinfo=None)
    text = value.isoformat() if isinstance(value, date) else str(value).strip()
    mistake = InputError(f"{text!r} is not a date. Write the year first: 2024, 2024-06 or 2024-06-30.")
    if not (match := _MOMENT.fullmatch(text)):
        raise mistake
    year, month, day, hour, minute, second = match.groups()
    try:
        start = datetime(int(year), int(month or 1), int(day or 1), int(hour or 0), int(minute or 0), int(second or 0))
    except ValueError:
        raise mistake from None
    return np.datetime64(start.isoformat())


class Filters:
    def __init__(
        self, places: Sequence[Path] = (), after: str | date | None = None, before: str | date | None = None
    ) -> None:
        self.places = list(places)
        self.after = moment(after) if after else None
        self.before = moment(before) if before else None

    @property
    def has_dates(self) -> bool:
        return self.after is not None or self.before is not None

    def readings(self) -> list[str]:
        said = [f"in {listing(self.places)}"] if self.places else []
        for word, time in (("on or after", self.after), ("before", self.before)):
            if time is not None:
                said.append(f"taken {word} {str(time).removesuffix('T00:00:00')}")
        return said

    def allowed(self, snapshot: Snapshot) -> tuple[list[Array], int]:
        """A mask for each segment, and how many photos are left out only because they have no date."""
        masks, undated = list(snapshot.everything), 0
        if self.places:
            by_place = [snapshot.within(place) for place in self.places]
            masks = [np.logical_or.reduce(of_segment) for of_segment in zip(*by_place, strict=True)]
        for number, segment in enumerate(snapshot.segments if self.has_dates else []):
            taken = segment["taken"]
            dated = masks[number] & (taken != NO_TIME)
            undated += int(np.count_nonzero(masks[number])) - int(np.count_nonzero(dated))
            if self.after is not None:
                dated &= taken >= self.after.astype(np.int64)
            if self.before is not None:
                dated &= taken < self.before.astype(np.int64)
            masks[number] = dated
        return masks, undated
