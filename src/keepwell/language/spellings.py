"""One spelling for what people write in several ways, so that a fact is recognised in each."""

import re

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>(?:{'|'.join(_MONTHS)})[a-z]*)\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4})"
_DATES = [
    re.compile(rf"\b{pattern}\b", re.IGNORECASE)
    for pattern in (
        rf"{_DAY} (?:of )?{_MONTH},? {_YEAR}",
        rf"{_MONTH} {_DAY},? {_YEAR}",
        rf"{_YEAR}-(?P<month>\d\d)-(?P<day>\d\d)(?![ T]\d\d:)",
        # Either order of day and month may be meant.
        rf"(?P<day>\d\d?)[./-](?P<month>\d\d?)[./-]{_YEAR}",
        rf"(?P<month>\d\d?)[/-](?P<day>\d\d?)[/-]{_YEAR}",
    )
]
_THOUSANDS = re.compile(r"\b\d{2,3}(?:\.\d)?(?=k\b)k", re.IGNORECASE)
# Neither says anything by its own words: an age is its number, and a greeting is no time of day.
_FILLERS = re.compile(r"(?<=\d)[ -]years?[ -]old\b|\bgood (?:morning|afternoon|evening)\b", re.IGNORECASE)


def full_dates(text: str) -> set[tuple[int, int, int]]:
    """The year, month and day of each date that has all three."""
    return {
        (int(found["year"]), _month(found["month"]), int(found["day"]))
        for pattern in _DATES
        for found in pattern.finditer(text)
    }


def _month(written: str) -> int:
    return int(written) if written.isdigit() else _MONTHS.index(written[:3].casefold()) + 1


def respelt(text: str) -> str:
    in_full = _THOUSANDS.sub(lambda found: str(round(float(found[0][:-1]) * 1000)), text)
    return _FILLERS.sub("", in_full) or text
