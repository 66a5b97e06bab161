"""Reads dates: those written in full, and the days that an English question names, such as "last March"."""

import re
from calendar import isleap
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from math import inf
from typing import NamedTuple

# The first day, and the day after the last.
Days = tuple[date, date]

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_AFTER_THE_VERB_MAY = "be|have|not|need|take|help|seem|sound|also"
_MONTH_NUMBERS = {month[:3]: number for number, month in enumerate(_MONTHS, 1)}
_MONTH_NAME = "|".join([*_MONTHS, "sept", *_MONTH_NUMBERS])
_MONTH = rf"(?!may (?:{_AFTER_THE_VERB_MAY})\b)(?P<month>{_MONTH_NAME})\b\.?"
_MOST_DATES = 8
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_OF_YEAR = rf"(?:,? ?(?:of )?(?:{_YEAR}|(?P<which_year>last|this) year))"
_COUNT = rf"(?P<count>\d{{1,3}}|an?|(?:a )?couple of|(?:a )?few|{'|'.join(_NUMBERS)})"
_UNIT = r"(?P<unit>day|week|month|year)"
# "The week before 3 May" is near that day, not all time up to it.
_BOUND = r"(?:(?<!day )(?<!days )(?<!week )(?<!weeks )(?<!weekend )(?P<bound>before|until|since|after) )?"
_TELLS_TIME = re.compile(
    r"\b(?:yesterday|today|tonight|tomorrow|ago|recently|last|next|since|(?:weekend|week|month|year)s?"
    rf"|(?:19|20)\d\d|{'|'.join(_WEEKDAYS)}|{'|'.join(month for month in _MONTHS if month != 'may')})\b"
)
_ASKS_TIME = re.compile(
    r"^\W*when\b|\bwhen (?:did|was|is|will)\b|\bhow long\b|\b(?:what|which) (?:day|date|month|year)\b"
)
_FULL_DATE = re.compile(
    r"\b(?:\d\d?(?:st|nd|rd|th)? (?:of )?[a-z]{3,}\.?|[a-z]{3,}\.? \d\d?(?:st|nd|rd|th)?),? \d{4}\b"
    r"|\b\d\d?[./-]\d\d?[./-]\d{4}\b|\b\d{4}-\d\d-\d\d\b(?![ T]\d\d:)",
    re.IGNORECASE,
)
_TIME_OF_DAY = re.compile(r",? (\d\d?):(\d\d)(?::(\d\d))? ?([ap]m)?$")


class Dated(NamedTuple):
    # The question without the words that named its dates.
    rest: str
    # Each from its start to its end, as timestamps.
    periods: list[tuple[float, float]]


def full_dates(text: str) -> set[date]:
    """Each day that may be meant where the text gives a day, a month and a year."""
    return {day for written in _FULL_DATE.findall(text) for day in _possible_days(written.lower())}


def possible_times(written: str) -> set[str]:
    """What a field that holds a date, a date and time, or a Unix time may mean, in ISO 8601."""
    if re.fullmatch(r"\d{10}(\.\d+)?|\d{13}", written):
        return {datetime.fromtimestamp(int(written[:10]), UTC).isoformat()}
    with suppress(ValueError):
        datetime.fromisoformat(written)
        return {written}
    written, clock = " ".join(written.lower().split()), ""
    if found := _TIME_OF_DAY.search(written):
        hour = int(found[1]) % 12 + 12 * (found[4] == "pm") if found[4] else int(found[1])
        written, clock = written[: found.start()], f"T{hour:02}:{found[2]}:{found[3] or '00'}"
    return {f"{day}{clock}" for day in _possible_days(written)}


def _possible_days(written: str) -> set[date]:
    months = [n for name, n in _MONTH_NUMBERS.items() if re.search(f"(?<![a-z]){name}", written)]
    match months, re.findall(r"\d+", written):
        case [month], [first, last]:
            orders = [(first, month, last) if len(first) == 4 else (last, month, first)]
        case _, [first, middle, last] if len(first) == 4:
            orders = [(first, middle, last)]
        case _, [first, middle, last]:  # With dots the day always comes first.
            orders = [(last, middle, first), *([] if "." in written else [(last, first, middle)])]
        case _:
            return set()
    days = set()
    for year, month, day in orders:
        with suppress(ValueError, OverflowError):
            days.add(date(int(year) + 2000 * (len(year) == 2), int(month), int(day)))
    return days


def tells_time(text: str) -> bool:
    return _TELLS_TIME.search(text.lower()) is not None


def asks_time(question: str) -> bool:
    return _ASKS_TIME.search(question.lower()) is not None


def find_dates(question: str, now: datetime) -> Dated:
    """Days begin at midnight in the time zone of `now`. A date with no year is the latest that has come."""
    periods = []
    for pattern, read in _FORMS:
        for found in re.finditer(rf"\b{_BOUND}(?:{pattern})\b", question, re.IGNORECASE | re.ASCII):
            parts = {name: part.lower() for name, part in found.groupdict().items() if part}
            try:
                days = read(parts, now.date())
                start, end = (datetime.combine(day, time(), now.tzinfo).timestamp() for day in days)
            except (ValueError, OverflowError):  # The 31st of June is no date.
                continue
            bound = parts.get("bound")
            if bound in ("before", "until"):
                start, end = -inf, (start if bound == "before" else end)
            elif bound:
                start, end = (start if bound == "since" else end), inf
            periods.append((start, end))
            # Blanked at the same length, so that a looser form does not read it again.
            question = question[: found.start()] + " " * len(found[0]) + question[found.end() :]
            if len(periods) == _MOST_DATES:
                return Dated(" ".join(question.split()), periods)
    return Dated(" ".join(question.split()), periods)


def _unit_back(today: date, unit: str, back: int) -> Days:
    """The calendar day, week, month or year that lies so many before the present one."""
    if unit == "year":
        return date(today.year - back, 1, 1), date(today.year - back + 1, 1, 1)
    if unit == "month":
        first, following = (divmod(today.year * 12 + today.month - 1 - back + step, 12) for step in (0, 1))
        return date(first[0], first[1] + 1, 1), date(following[0], following[1] + 1, 1)
    length = 7 if unit == "week" else 1
    start = today - timedelta(back * length + (today.weekday() if unit == "week" else 0))
    return start, start + timedelta(length)


def _calendar(parts: dict[str, str], today: date) -> Days:
    name = parts["month"]
    month = int(name) if name.isdigit() else _MONTH_NUMBERS[name[:3]]
    day = int(parts.get("day", 1))
    if "year" in parts:
        year = int(parts["year"])
    elif "which_year" in parts:
        year = today.year - (parts["which_year"] == "last")
    else:
        is_past = (
            month < today.month if parts.get("which") == "last" else (month, day) <= (today.month, today.day)
        )
        year = today.year - (not is_past)
        while (month, day) == (2, 29) and not isleap(year):
            year -= 1
    return _unit_back(date(year, month, day), "day" if "day" in parts else "month", 0)


def _counts(parts: dict[str, str]) -> tuple[int, int]:
    """The least and the most that a count can mean."""
    word = parts.get("count", "a")
    if "few" in word or "couple" in word:
        return 2, (5 if "few" in word else 3)
    count = int(word) if word.isdigit() else _NUMBERS.index(word) + 1 if word in _NUMBERS else 1
    return count, count


def _ago(parts: dict[str, str], today: date) -> Days:
    least, most = _counts(parts)
    return _unit_back(today, parts["unit"], most)[0], _unit_back(today, parts["unit"], least)[1]


def _until_now(parts: dict[str, str], today: date) -> Days:
    length = {"day": 1, "week": 7, "month": 31, "year": 366}[parts["unit"]]
    return today - timedelta(_counts(parts)[1] * length), today + timedelta(1)


def _weekday(parts: dict[str, str], today: date) -> Days:
    # Said on a Monday, "on Monday" means a week ago: today would be "today".
    return _unit_back(today, "day", (today.weekday() - _WEEKDAYS.index(parts["weekday"])) % 7 or 7)


def _weekend(parts: dict[str, str], today: date) -> Days:
    current = today.weekday() >= 5 and parts["which"] != "last"
    monday = _unit_back(today, "week", 0 if current else 1)[1]
    return monday - timedelta(2), monday


# Matches only straight after a word such as "since".
_IF_BOUND = "(?(bound)|(?!))"
# The more exact forms come first.
_FORMS: list[tuple[str, Callable[[dict[str, str], date], Days]]] = [
    (rf"{_YEAR}[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)", _calendar),
    (rf"{_DAY} (?:of )?{_MONTH}{_OF_YEAR}?", _calendar),
    (rf"{_MONTH} (?:the )?{_DAY}\b{_OF_YEAR}?", _calendar),
    (rf"{_MONTH}{_OF_YEAR}", _calendar),
    # A bare "may", "march" or "June" is often no month.
    (
        rf"(?P<which>last|this|in|during|early|late|mid|(?:start|beginning|end) of)[ -]{_MONTH}(?!['’]s)",
        _calendar,
    ),
    (rf"{_IF_BOUND}{_MONTH}(?!['’]s)", _calendar),
    (
        rf"(?:in |during |of |{_IF_BOUND}){_YEAR}",
        lambda parts, _: _unit_back(date(int(parts["year"]), 1, 1), "year", 0),
    ),
    ("day before yesterday", lambda _, today: _unit_back(today, "day", 2)),
    ("yesterday|last night", lambda _, today: _unit_back(today, "day", 1)),
    ("today|tonight|this (?:morning|afternoon|evening)", lambda _, today: _unit_back(today, "day", 0)),
    (rf"{_COUNT} {_UNIT}s? ago", _ago),
    (rf"(?:past|last) {_COUNT} {_UNIT}s", _until_now),
    (rf"(?:past|(?:in|over|during) the last) {_UNIT}(?! of)", _until_now),
    (r"(?P<which>last|this|(?:at|on|over) the) weekend", _weekend),
    (
        rf"(?P<which>last|this) {_UNIT}(?! of)",
        lambda parts, today: _unit_back(today, parts["unit"], int(parts["which"] == "last")),
    ),
    (rf"(?:last |on |{_IF_BOUND})(?P<weekday>{'|'.join(_WEEKDAYS)})", _weekday),
]
