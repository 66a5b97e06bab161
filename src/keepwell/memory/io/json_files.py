"""Memories in JSON: an export, a flat object of keys and values, or JSON Lines."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from keepwell.errors import InvalidInput
from keepwell.memory.io.records import TEXT_NAMES, Row, field_name, row_of

_WRAPPERS = ("memories", "results", "facts")
_RECORD_FIELDS = {*TEXT_NAMES, "id", "key", "pinned", "source", "history", "item", "user_id", "metadata"}
_BETWEEN = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder(strict=False)


def json_rows(text: str, by_line: bool = False) -> list[Row]:
    try:
        return list(_Document(text).rows(by_line))
    except json.JSONDecodeError as error:
        lines = list(_line_rows(text))
        # One bad line in JSON Lines is a refused row. In one document, it leaves the rest in doubt.
        if by_line or (error.msg == "Extra data" and any(row.record for row in lines)):
            return lines
        raise InvalidInput(
            f"line {error.lineno}, column {error.colno} is not valid JSON ({error.msg}). "
            "Look for a stray comma, a comment or curly quotes."
        ) from None
    except (RecursionError, ValueError):
        raise InvalidInput("it is nested too deeply, or holds a huge number. Flatten it.") from None


def _line_rows(text: str) -> Iterator[Row]:
    for line, written in enumerate(text.split("\n"), 1):
        if written.strip() and not written.lstrip().startswith(("#", "//")):
            row = Row(line, problem="It is not valid JSON. Put one whole record on each line.")
            with suppress(ValueError, RecursionError):
                row = _record_row(line, _DECODER.decode(written.strip().removesuffix(",")))
            yield row


def _record_row(line: int, value: Any, **defaults: str) -> Row:
    if isinstance(value, str):
        value = {"text": value}
    if not isinstance(value, dict):
        return Row(line, problem='It is not a record. Write a text, or an object with a "text".')
    return row_of(line, defaults | {field_name(name): each for name, each in value.items()})


def _is_record(value: dict[str, Any]) -> bool:
    """As against keys and values, one of which happens to be called "note"."""
    names = {field_name(name) for name in value}
    known = all(name in _RECORD_FIELDS or name.endswith("_at") for name in names)
    is_described = "text" in names and len(names & _RECORD_FIELDS) > 1
    return is_described or (known and len(names.intersection(TEXT_NAMES)) == 1)


class _Document:
    """Walks the text itself, since `json.loads` does not say on which line a value stood."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._value = _DECODER.decode(text)
        self._breaks = [found.start() for found in re.finditer("\n", text)]

    def rows(self, by_line: bool) -> Iterator[Row]:
        start = len(self._text) - len(self._text.lstrip())
        if isinstance(self._value, list):
            return self._records(start)
        if isinstance(self._value, dict):
            for name, value, first, _ in self._members(start):
                if name.lower() in _WRAPPERS and isinstance(value, list):
                    return self._wrapped(start, name, first)
            if not (by_line or _is_record(self._value)):
                return self._keyed(start, "")
        return iter([_record_row(self._line(start), self._value)])

    def _wrapped(self, start: int, wrapper: str, first: int) -> Iterator[Row]:
        yield from self._records(first)
        for name, _, position, _ in self._members(start):
            # The rest of a whole user's export is expected, and needs no remark.
            if wrapper not in (name, "memories"):
                yield Row(self._line(position), problem=f"It is outside {wrapper!r}.", skipped=True)

    def _records(self, start: int) -> Iterator[Row]:
        return (_record_row(self._line(first), value) for _, value, first, _ in self._members(start))

    def _keyed(self, start: int, prefix: str) -> Iterator[Row]:
        for name, value, first, last in self._members(start):
            key, line = prefix + name, self._line(first)
            if value in (None, "", [], {}):
                yield Row(line, problem="It has no value.", skipped=True)
            elif isinstance(value, dict) and _is_record(value):
                yield _record_row(line, value, key=key)
            elif isinstance(value, dict):
                yield from self._keyed(first, f"{key}.")
            elif isinstance(value, list) and all(
                isinstance(each, dict) and ("text" in each or _is_record(each)) for each in value
            ):
                yield from self._records(first)
            elif isinstance(value, list) and all(isinstance(each, str) for each in value):
                yield row_of(line, {"key": key, "text": ", ".join(value)})
            else:
                # A number stays as it was written: 1.10 is not 1.1.
                written = value if isinstance(value, str) else " ".join(self._text[first:last].split())
                yield row_of(line, {"key": key, "text": written})

    def _members(self, start: int) -> Iterator[tuple[str, Any, int, int]]:
        """The name, value, start and end of each member of the object or list that opens at `start`."""
        position, name = self._skip(start + 1), ""
        while self._text[position] not in "]}":
            if self._text[start] == "{":
                name, end = _DECODER.raw_decode(self._text, position)
                position = self._skip(end)
            value, end = _DECODER.raw_decode(self._text, position)
            yield name, value, position, end
            position = self._skip(end)

    def _skip(self, position: int) -> int:
        found = _BETWEEN.match(self._text, position)
        return found.end() if found else position

    def _line(self, position: int) -> int:
        return bisect_left(self._breaks, position) + 1
