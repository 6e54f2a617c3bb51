"""The time that a photo was taken, from a tag or from a file's name. It is the camera's clock, with no zone."""

import re
from contextlib import suppress
from datetime import datetime

_FIRST_YEAR = 1800  # anything earlier is a clock that was never set
_IN_A_TAG = re.compile(
    r"""[\s\0]*(?P<year>\d{4})
    (?:[-:/.]?\ ?(?P<month>\d\d?)
        (?:[-:/.]?\ ?(?P<day>\d\d?)
            (?:[T:_\ ]\ *(?P<hour>\d\d?)
                (?:[:.]?\ ?(?P<minute>\d\d?)
                    (?:[:.]?\ ?(?P<second>\d\d?))?
    )?)?)?)?""",
    re.VERBOSE | re.ASCII,
)
_IN_A_NAME = re.compile(
    r"""(?:^|[^0-9a-z])[a-z]*  # at the start of a word, or straight after its letters
    (?P<year>19\d\d|20\d\d)(?P<gap>[-_.\ ]?)(?P<month>[01]\d)(?P=gap)(?P<day>[0-3]\d)
    (?:
        (?:[-_.,\ T]{0,3}|\ [a-z]{2}\ )  # as in "2021-06-30 at 12.00.05"
        (?!\d{4}(?!\d))  # four digits alone are a count
        (?P<hour>[012]\d|\d(?=\.))(?P<mark>[-_.:\ ]?)h?(?P<minute>[0-5]\d)
        (?:(?P=mark)m?(?P<second>[0-5]\d)(?:\d{3})?)?  # some phones add milliseconds
        (?!\d)(?:\s?(?P<half>[ap])m\b)?
    |
        (?![0-9a-z]|[-_]\d{7})  # a date alone, unless it is part of a serial number
    )""",
    re.VERBOSE | re.IGNORECASE,
)


def time_in_tag(text: str) -> datetime | None:
    """As far as it is given, in EXIF's form or in ISO 8601.

    >>> time_in_tag("2018:05:06 24:10+02:00")
    datetime.datetime(2018, 5, 6, 0, 10)
    """
    found = _IN_A_TAG.match(text)
    return _as_time(found) if found else None


def time_in_name(name: str) -> datetime | None:
    """
    >>> time_in_name("IMG_20210630_120005.jpg")
    datetime.datetime(2021, 6, 30, 12, 0, 5)
    """
    found = _IN_A_NAME.search(name)
    if not found or not int(found["month"]) or not int(found["day"]):
        return None
    time = _as_time(found)
    if time and found["half"]:
        afternoon = 12 if found["half"].lower() == "p" else 0
        return time.replace(hour=time.hour % 12 + afternoon)
    return time


def _as_time(found: re.Match[str]) -> datetime | None:
    year, month, day, hour, minute, second = (
        int(found[part] or 0) for part in ("year", "month", "day", "hour", "minute", "second")
    )
    if year < _FIRST_YEAR:
        return None
    try:
        date = datetime(year, month or 1, day or 1)
    except ValueError:
        return None
    if hour == 24:  # as some phones call the hour after midnight
        hour = 0
    with suppress(ValueError):
        return date.replace(hour=hour, minute=minute, second=min(second, 59))
    return date
