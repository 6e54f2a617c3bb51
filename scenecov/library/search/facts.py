"""Conditions on when a photo was taken, and on its shape. They filter, and do not rank."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime, time, timedelta

import numpy as np

from scenecov.library.records import Array
from scenecov.library.store.columns import NO_TIME, Segment

MONTHS = "January February March April May June July August September October November December".split()
# Each shape's least and greatest width over height.
SHAPES = {
    "portrait orientation": (0.0, 0.98),
    "square format": (0.98, 1.02),
    "landscape orientation": (1.02, np.inf),
    "panorama format": (2.0, np.inf),
}


@dataclass(frozen=True, kw_only=True)
class Fact(ABC):
    """A photo of which it is not known meets neither the fact nor, if not ``wanted``, its opposite."""

    wanted: bool = True

    @abstractmethod
    def words(self) -> str: ...

    @abstractmethod
    def known(self, segment: Segment) -> Array: ...

    @abstractmethod
    def holds(self, segment: Segment) -> Array: ...

    @abstractmethod
    def value(self, segment: Segment) -> str:
        """Of a segment's only photo."""

    def __str__(self) -> str:
        return self.words() if self.wanted else f"not {self.words()}"

    def scores(self, segment: Segment) -> Array:
        met = self.known(segment) & (self.holds(segment) == self.wanted)
        return np.where(met, np.float32(1), np.float32(-1))

    def reasons(self, segment: Segment) -> list[tuple[str, bool, str]]:
        value = self.value(segment) if self.known(segment)[0] else "not known"
        return [(str(self), bool(self.scores(segment)[0] >= 0), value)]


class Dated(Fact):
    @property
    def is_period(self) -> bool:
        """Whether it has a start and an end."""
        return True

    def known(self, segment: Segment) -> Array:
        return segment["taken"] != NO_TIME

    def value(self, segment: Segment) -> str:
        return str(segment["taken"].view("datetime64[s]")[0]).replace("T", " ")


def next_month(start: datetime, months: int = 1) -> datetime:
    """The start of the month that lies ``months`` after that of ``start``."""
    year, month = divmod(12 * start.year + start.month - 1 + months, 12)
    return datetime(year, month + 1, 1)


def _written(moment: datetime) -> str:
    return moment.isoformat(" ").removesuffix(" 00:00:00")


@dataclass(frozen=True)
class Taken(Dated):
    """On or after ``start``, and before ``end``."""

    start: datetime | None
    end: datetime | None

    @property
    def is_period(self) -> bool:
        return self.start is not None and self.end is not None

    def words(self) -> str:
        start, end = self.start, self.end
        if start is None or end is None:
            return f"taken on or after {_written(start)}" if start else f"taken before {_written(end or datetime.max)}"
        last = end - timedelta(seconds=1)
        if start.time() != time() or end.time() != time():
            return f"taken from {start} to {last}"
        if start.date() == last.date():
            return f"taken on {start.date()}"
        if start.day == end.day == 1 and start.year == last.year and 1900 <= start.year < 2100:
            if (start.month, last.month) == (1, 12):
                return f"taken in {start.year}"
            if start.month == last.month:
                return f"taken in {MONTHS[start.month - 1]} {start.year}"
        return f"taken from {start.date()} to {last.date()}"

    def holds(self, segment: Segment) -> Array:
        first = np.datetime64(self.start or datetime.min, "s").astype(np.int64)
        stop = np.datetime64(self.end or datetime.max, "s").astype(np.int64)
        return (segment["taken"] >= first) & (segment["taken"] < stop)


@dataclass(frozen=True)
class Yearly(Dated):
    """In any year: from month ``first`` to month ``last``, or on one ``day`` of a month."""

    first: int
    last: int
    day: int | None = None

    @property
    def months(self) -> list[int]:
        return [(self.first - 1 + step) % 12 + 1 for step in range((self.last - self.first) % 12 + 1)]

    def words(self) -> str:
        first, last = MONTHS[self.first - 1], MONTHS[self.last - 1]
        if self.day:
            return f"taken on {self.day} {first} of any year"
        return f"taken in {first} of any year" if first == last else f"taken from {first} to {last} of any year"

    def holds(self, segment: Segment) -> Array:
        days = segment["taken"].view("datetime64[s]").astype("datetime64[D]")
        months = days.astype("datetime64[M]")
        held = np.isin(months.astype(np.int64) % 12 + 1, self.months)
        return held & ((days - months).astype(np.int64) + 1 == self.day) if self.day else held


@dataclass(frozen=True)
class Shape(Fact):
    """It needs the column ``aspect``, which a snapshot adds when asked."""

    name: str

    def words(self) -> str:
        return self.name

    def known(self, segment: Segment) -> Array:
        return ~np.isnan(segment["aspect"])

    def holds(self, segment: Segment) -> Array:
        least, most = SHAPES[self.name]
        return (segment["aspect"] >= least) & (segment["aspect"] < most)

    def value(self, segment: Segment) -> str:
        return f"{segment['aspect'][0]:.2f} times as wide as high"
