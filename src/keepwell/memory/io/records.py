"""A row of an imported file, with its fields' names and values as people write them made regular."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Any

from keepwell.errors import InvalidInput

# The earlier name wins where a row has several.
TEXT_NAMES = (
    "text",
    "memory",
    "fact",
    "content",
    "value",
    "preference",
    "note",
    "memories",
    "facts",
    "notes",
)
_OTHER_NAMES = {
    **dict.fromkeys(("expires", "expiry", "expires_on", "expiry_date", "expiration_date"), "expires_at"),
    **{"created": "created_at", "updated": "updated_at", "pin": "pinned", "user": "user_id"},
}
_SWITCH = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "x", "✓", "on", "wahr", "vrai", "ja", "oui"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "off", "falsch", "faux", "nein", "non"), False),
}
_NOTHING = ("", "-", "n/a", "#n/a", "na", "nan", "null", "none", "never", "\\n")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_TIME = re.compile(r",? (\d\d?):(\d\d)(?::(\d\d))? ?([ap]m)?$")


@dataclass(frozen=True, slots=True)
class Row:
    """Has a record, or the `problem` that kept it from being one. A `skipped` line was never meant as one."""

    line: int
    record: dict[str, Any] = field(default_factory=dict)
    problem: str | None = None
    skipped: bool = False


def field_name(written: str) -> str:
    name = "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", written).lower()))
    return _OTHER_NAMES.get(name, name)


def row_of(line: int, fields: Mapping[str, Any]) -> Row:
    """`fields` are named by `field_name`."""
    record = dict(fields)
    text = next((name for name in TEXT_NAMES if record.get(name) not in (None, "")), None)
    if text is None:
        return Row(line, problem="It has no text. Give it one, or take it out.")
    record["text"] = record.pop(text)
    for name in ("text", "key"):
        if type(record.get(name)) in (int, float):
            record[name] = str(record[name])
    try:
        for name in ("pinned", "expires_at", "created_at", "updated_at"):
            value = record.get(name)
            if isinstance(value, str) and value.strip().lower() in _NOTHING:
                del record[name]
            elif value is not None:
                record[name] = _switch(value) if name == "pinned" else _moment(str(value).strip(), name)
    except InvalidInput as error:
        return Row(line, problem=str(error))
    return Row(line, record)


def _switch(value: object) -> bool:
    if (known := _SWITCH.get(str(value).strip().lower())) is None:
        raise InvalidInput("'pinned' is neither yes nor no. Write one of them, or leave it empty.")
    return known


def _moment(written: str, name: str) -> str:
    """ISO 8601, from any spelling that can mean only one day."""
    if re.fullmatch(r"\d{10}(\.\d+)?|\d{13}", written):
        return datetime.fromtimestamp(int(written[:10]), UTC).isoformat()
    with suppress(ValueError):
        datetime.fromisoformat(written)
        return written
    lowered = " ".join(written.lower().split())
    time = _TIME.search(lowered)
    days = _possible_days(lowered[: time.start()] if time else lowered)
    if len(days) != 1:
        cause = "could have its day or its month first" if days else "is not a date"
        raise InvalidInput(f"'{name}' {cause}. Write it as year-month-day, such as 2031-04-30.")
    if not time:
        return days.pop().isoformat()
    hour = int(time[1]) % 12 + 12 * (time[4] == "pm") if time[4] else int(time[1])
    return f"{days.pop()}T{hour:02}:{time[2]}:{time[3] or '00'}"


def _possible_days(written: str) -> set[date]:
    numbers = re.findall(r"\d+", written)
    months = [
        str(_MONTHS.index(word[:3]) + 1) for word in re.findall("[a-z]+", written) if word[:3] in _MONTHS
    ]
    if len(months) == 1 and len(numbers) == 2:
        day, year = sorted(numbers, key=lambda number: len(number) == 4)
        orders = [(year, months[0], day)]
    elif len(numbers) != 3:
        return set()
    elif len(numbers[0]) == 4:
        orders = [(numbers[0], numbers[1], numbers[2])]
    else:
        orders = [(numbers[2], numbers[1], numbers[0])]
        # With dots the day always comes first.
        orders += [] if "." in written else [(numbers[2], numbers[0], numbers[1])]
    days = set()
    for year, month, day in orders:
        with suppress(ValueError, OverflowError):
            days.add(date(int(year) + 2000 * (len(year) == 2), int(month), int(day)))
    return days
