"""A row of an imported file, with its fields' names and values as people write them made regular."""

import re
from dataclasses import dataclass, field
from typing import Any

from keepwell.errors import InvalidInput
from keepwell.language.dates import possible_times

# The earlier name wins where a row has several.
TEXT_NAMES = "text memory fact content value preference note memories facts notes".split()  # noqa: SIM905
_OTHER_NAMES = {
    **dict.fromkeys(("expires", "expiry", "expires_on", "expiry_date", "expiration_date"), "expires_at"),
    **{"created": "created_at", "updated": "updated_at", "pin": "pinned", "user": "user_id"},
}
_YES = ("true", "t", "yes", "y", "1", "1.0", "x", "✓", "on", "wahr", "vrai", "ja", "oui")
_NO = ("false", "f", "no", "n", "0", "0.0", "off", "falsch", "faux", "nein", "non")
_NOTHING = ("", "-", "n/a", "#n/a", "na", "nan", "null", "none", "never", "\\n")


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


def row_of(line: int, value: object) -> Row:
    try:
        return Row(line, _record({"text": value} if isinstance(value, str) else value))
    except InvalidInput as error:
        return Row(line, problem=str(error))


def _record(fields: object) -> dict[str, Any]:
    if not isinstance(fields, dict):
        raise InvalidInput('It is not a record. Write a text, or an object with a "text".')
    record = {field_name(name): value for name, value in fields.items()}
    text = next((name for name in TEXT_NAMES if record.get(name) not in (None, "")), None)
    if text is None:
        raise InvalidInput("It has no text. Give it one, or take it out.")
    record["text"] = record.pop(text)
    record |= {name: str(record[name]) for name in ("text", "key") if type(record.get(name)) in (int, float)}
    for name in ("pinned", "expires_at", "created_at", "updated_at"):
        if (written := str(record.pop(name, None)).strip()).lower() not in _NOTHING:
            record[name] = _boolean(written.lower()) if name == "pinned" else _time(written, name)
    return record


def _boolean(written: str) -> bool:
    if written not in _YES + _NO:
        raise InvalidInput("'pinned' is neither yes nor no. Write one of them, or leave it empty.")
    return written in _YES


def _time(written: str, name: str) -> str:
    if len(times := possible_times(written)) != 1:
        cause = "could have its day or its month first" if times else "is not a date"
        raise InvalidInput(f"'{name}' {cause}. Write it as year-month-day, such as 2031-04-30.")
    return times.pop()
