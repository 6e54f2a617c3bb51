"""Reading dates: "2008", "in June 2021", "before 2015", "2019-2021", "last summer"."""

import re
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from scenecov.library.search.amounts import PERCENT, SPOKEN, number
from scenecov.library.search.facts import MONTHS, Dated, Taken, Yearly, next_month
from scenecov.library.search.line import Found, length, starts
from scenecov.library.search.query_error import QueryError
from scenecov.library.search.typed import OR_MORE

_MONTHS = {name.lower()[:end]: n for n, name in enumerate(MONTHS, 1) for end in (None, 3)} | {"sept": 9}
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}  # each one's first month
_PARTS_OF_A_YEAR = {"early": 1, "mid": 5, "late": 9}
WORDS = [*_MONTHS, *_SEASONS, "since", "until", "yesterday", "today", "year", "years", "month", "months", "week"]

_ANY_MONTH = f"(?:{'|'.join(_MONTHS)}) "
_ANY_YEAR = f"(?:18[3-9]|19\\d|20\\d)\\d (?!{PERCENT})"
_MONTH, _YEAR = f"(?P<month>{_ANY_MONTH})", f"(?P<year>{_ANY_YEAR})"
_DAY = f"(?P<day>[0-3]?\\d)(?:st|nd|rd|th)? (?!{PERCENT}|- \\d+ %)"
_SEASON = f"(?P<season>{'|'.join(_SEASONS)}) "
_INTO_THE_NEXT = r"(?:/ (?:\d\d){1,2} |- \d\d )?"  # as in "winter 2019/20"
_UNIT = "(?P<unit>day|week|month|year)s? "
_COUNT = f"(?P<count>\\d{{1,3}} |{SPOKEN}|a )"
_CLOCK = r"(?:(?P<hour>\d\d?) : (?P<minute>\d\d) (?:: (?P<second>\d\d) )?)?"
_CALENDAR = [
    rf"(?P<year>\d{{4}} )[-/:] (?P<month>\d\d? )[-/:] (?P<day>\d\d?) {_CLOCK}",
    r"(?P<year>\d{4})\.(?P<month>\d\d?)\.(?P<day>\d\d?) ",
    rf"{_YEAR}[-/] (?P<month>0?[1-9] |1[0-2] )(?!{PERCENT})",
    rf"(?P<month>0?[1-9] |1[0-2] )/ {_YEAR}",
    f"{_DAY}(?:of )?{_MONTH}(?:(?:, )?{_YEAR})?",
    f"{_MONTH}(?:the )?{_DAY}(?:(?:, )?{_YEAR})?",
    f"{_MONTH}(?:of |, )?{_YEAR}",
    f"{_YEAR}{_MONTH}",
    f"{_MONTH}(?=(?:(?:,|and|or|to|-|/|until|through) {_ANY_MONTH})+{_YEAR})",  # "June and July 2021"
    _MONTH,
]
_LEAD = "(?:(?:taken|shot|made|dated|date|year) (?:: )?)?"
_TO = "(?:-|to|until|till|through|thru) "
_ONWARDS = f"onwards? |or later |or after |and later |and after |or newer |{OR_MORE} |to (?:now|today|present) "
_BOUNDS = {  # which end of the period is which end of the range
    "on or after |since |starting |>= ": ("start", "start"),
    "after |post |newer than |later than |> ": ("end", "start"),
    "on or before |until |till |up to |up until |<= ": ("end", "end"),
    "before |pre |prior to |older than |earlier than |< ": ("start", "end"),
}


class _Period(NamedTuple):
    when: Taken | Yearly
    text: str
    is_season: bool = False


def today() -> date:
    return date.today()


def _midnight() -> datetime:
    return datetime.combine(today(), time())


def _months(start: datetime, count: int) -> Taken:
    return Taken(start, next_month(start, count))


def _on_the_calendar(fields: dict[str, str | None]) -> Taken | Yearly:
    named = {name: _MONTHS.get(text.strip()) or int(text) for name, text in fields.items() if text}
    if "year" not in named:
        date(2000, named["month"], named.get("day", 1))  # it refuses the 31st of June
        return Yearly(named["month"], named["month"], named.get("day"))
    start = datetime(**{"day": 1} | named)  # type: ignore[arg-type]
    if "day" not in named:
        return _months(start, 1)
    return Taken(start, start + (timedelta(seconds=1) if "hour" in named else timedelta(days=1)))


def _unit_back(unit: str, count: int) -> Taken:
    """The whole day, week, month or year that lies ``count`` before this one."""
    now = _midnight()
    if unit == "year":
        return _months(datetime(now.year - count, 1, 1), 12)
    if unit == "month":
        return _months(next_month(now, -count), 1)
    days = timedelta(7 if unit == "week" else 1)
    start = now - timedelta(now.weekday() if unit == "week" else 0) - count * days
    return Taken(start, start + days)


def _since(unit: str, count: int) -> Taken:
    now = _midnight()
    if unit in ("day", "week"):
        return Taken(now - timedelta(count * (7 if unit == "week" else 1)), now + timedelta(1))
    month = next_month(now, -count * (12 if unit == "year" else 1))
    return Taken(min(month + timedelta(now.day - 1), next_month(month)), now + timedelta(1))


def _latest(month: int, count: int, is_over: bool) -> Taken:
    """The latest run of ``count`` months from ``month`` that has begun, or that is over."""
    now = _midnight()
    runs = (_months(datetime(now.year - back, month, 1), count) for back in range(3))
    return next(run for run in runs if ((run.end if is_over else run.start) or now) <= now)


def _count(text: str | None) -> int:
    return 1 if text in (None, "a ") else int(number(str(text)))


def _relative(rest: str) -> _Period | None:
    if match := starts("today |yesterday ", rest):
        return _Period(_unit_back("day", int(match[0] == "yesterday ")), match[0])
    if match := starts(f"(?:the )?(?:last|past) {_COUNT}{_UNIT}", rest):
        return _Period(_since(match["unit"], _count(match["count"])), match[0])
    if match := starts(f"(?:the last|the past|past) {_UNIT}(?!of )", rest):
        return _Period(_since(match["unit"], 1), match[0])
    if match := starts(f"{_COUNT}{_UNIT}ago ", rest):
        return _Period(_unit_back(match["unit"], _count(match["count"])), match[0])
    if match := starts(f"(?:{_MONTH}|{_SEASON})(?:of )?(?P<which>last|this) year ", rest):
        first = _SEASONS.get(match["season"]) or _MONTHS[match["month"].strip()]
        start = datetime(today().year - (match["which"] == "last"), first, 1)
        return _Period(_months(start, 3 if match["season"] else 1), match[0], bool(match["season"]))
    if match := starts(f"(?P<which>last|this past|this) (?:{_UNIT}|{_MONTH}|{_SEASON})", rest):
        is_over = match["which"] != "this"
        if match["unit"]:
            return _Period(_unit_back(match["unit"], int(is_over)), match[0])
        if match["season"]:
            return _Period(_latest(_SEASONS[match["season"]], 3, is_over), match[0], is_season=True)
        return _Period(_latest(_MONTHS[match["month"].strip()], 1, is_over), match[0])
    return None


def _period(rest: str) -> _Period | None:
    """A year, a season, a month or a day."""
    if relative := _relative(rest):
        return relative
    for pattern in _CALENDAR:
        if match := starts(f"(?:the )?{pattern}", rest):
            return _Period(_on_the_calendar(match.groupdict()), match[0])
    if match := starts(f"(?:the )?{_SEASON}(?:of )?{_YEAR}{_INTO_THE_NEXT}", rest) or starts(f"{_YEAR}{_SEASON}", rest):
        return _Period(_months(datetime(int(match["year"]), _SEASONS[match["season"]], 1), 3), match[0], is_season=True)
    if match := starts(f"(?P<part>early|mid|late) (?:- )?{_YEAR}", rest):
        return _Period(_months(datetime(int(match["year"]), _PARTS_OF_A_YEAR[match["part"]], 1), 4), match[0])
    if match := starts(r"(?:the )?(?P<decade>(?:19|20)\d0|[5-9]0)'?s ", rest):
        decade = int(match["decade"])
        return _Period(_months(datetime(decade if decade > 100 else 1900 + decade, 1, 1), 120), match[0])
    if match := starts(rf"{_YEAR}(?:[-/] (?P<last>\d\d) (?!{PERCENT}))?", rest):  # "2019", or "2019-21"
        year = int(match["year"])
        return _Period(_months(datetime(year, 1, 1), 12 * (1 + (int(match["last"] or year) - year) % 100)), match[0])
    return None


def _spanning(first: Taken | Yearly, last: Taken | Yearly) -> Dated:
    if isinstance(first, Yearly) and isinstance(last, Yearly) and not (first.day or last.day):
        return Yearly(first.first, last.last)
    if isinstance(first, Yearly) or isinstance(last, Yearly):
        raise QueryError("Give each end of the range of dates its year.")
    if first.start and last.end and first.start >= last.end:
        raise QueryError("A range of dates starts with the earlier one. Give each its year.")
    return Taken(first.start, last.end)


def _bounded(period: Taken | Yearly, edge: str, end: str) -> Taken:
    if isinstance(period, Yearly):
        raise QueryError('Give the date its year, as in "before June 2021".')
    moment = period.start if edge == "start" else period.end
    return Taken(moment, None) if end == "start" else Taken(None, moment)


def _read(rest: str) -> tuple[Dated, str, bool] | None:
    """The date, the text that says it, and whether that names a season."""
    for words, (edge, end) in _BOUNDS.items():
        if (lead := starts(f"{_LEAD}(?:from )?(?:{words})(?:- )?", rest)) and (period := _period(rest[lead.end() :])):
            return _bounded(period.when, edge, end), lead[0] + period.text, period.is_season
    lead = re.match(f"{_LEAD}(?:(?:in|on|during|from|within|between) )?", rest)
    assert lead is not None
    if not (period := _period(rest[lead.end() :])):
        return None
    text = lead[0] + period.text
    after = rest[len(text) :]
    if more := starts(_ONWARDS, after):
        return _bounded(period.when, "start", "start"), text + more[0], period.is_season
    if more := starts("(?:or|and) (?:earlier|before|older) (?!\\d)", after):
        return _bounded(period.when, "end", "end"), text + more[0], period.is_season
    joint = starts("and " if lead[0].endswith("between ") else _TO, after)
    if joint and (last := _period(after[joint.end() :])):
        return _spanning(period.when, last.when), text + joint[0] + last.text, period.is_season or last.is_season
    is_a_word = isinstance(period.when, Yearly) and not period.when.day and not lead[0]
    if is_a_word and period.text.strip().title() not in set(MONTHS) - {"March"}:  # "protest march", "mar"
        return None
    return period.when, text, period.is_season


def read_date(rest: str, notices: list[str]) -> Found | None:
    if starts(r"\d\d? [-/] \d\d? [-/] \d{2,4} (?!%)|\d\d?\.\d\d?\.\d+ ", rest):
        raise QueryError("Write a date with the year first, or name the month: 2024-06-30, or 30 June 2024.")
    try:
        found = _read(rest)
    except (ValueError, OverflowError) as error:
        if isinstance(error, QueryError):
            raise
        raise QueryError("That date is not on the calendar. Write one like 2024-06-30, or 30 June 2024.") from None
    if not found:
        return None
    when, text, is_season = found
    if is_season:
        notices.append(f"Seasons are those of the northern hemisphere, so this is {when}. Name months for others.")
    any_year = starts("(?:of |in )?(?:any|every|each) year ", rest[len(text) :])
    return Found("fact", when, text.count(" ") + (length(any_year) if any_year else 0))
