"""Memories in JSON: an export, a flat object of keys and values, or JSON Lines."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from keepwell.errors import InvalidInput
from keepwell.memory.io.records import TEXT_NAMES, Row, field_name, row_of

_RECORD_FIELDS = {*TEXT_NAMES, "id", "key", "pinned", "source", "history", "item", "user_id", "metadata"}
# What a list of records stands under.
LISTS = ("memories", "results", "facts")
# How mem0's API pages its results.
_PAGING = ("count", "next", "previous")
_NEXT_TOKEN = re.compile(r"[^\s,:\]}]")
_DECODER = json.JSONDecoder(strict=False)


class _Node(NamedTuple):
    """A value with what `json` does not keep: the line that it starts on, and how it was written."""

    value: Any
    line: int
    source: str

    def children(self) -> Iterator["_Node"]:
        """A list's items, or an object's names and values in turn."""
        line, start, end = self.line, 0, 1
        while token := _NEXT_TOKEN.search(self.source, end):
            line += self.source.count("\n", start, start := token.start())
            value, end = _DECODER.raw_decode(self.source, start)
            yield _Node(value, line, self.source[start:end])

    def members(self) -> list[tuple[str, "_Node"]]:
        children = self.children()
        return [(name.value, next(children)) for name in children]


def json_rows(text: str, by_line: bool) -> list[Row]:
    try:
        source = text.lstrip()
        root = _Node(_DECODER.decode(text), text.removesuffix(source).count("\n") + 1, source)
        return list(_document_rows(root, by_line))
    except json.JSONDecodeError as error:
        # One bad line in JSON Lines is a refused row. In one document, it leaves the rest in doubt.
        with suppress(json.JSONDecodeError):
            _DECODER.raw_decode(source)  # If the first value is whole, what follows may be more lines.
            by_line = by_line or any(row.record for row in _line_rows(text))
        if by_line:
            return list(_line_rows(text))
        raise InvalidInput(
            f"line {error.lineno}, column {error.colno} is not valid JSON ({error.msg}). "
            "Look for a stray comma, a comment or curly quotes."
        ) from None
    except (RecursionError, ValueError):
        raise InvalidInput("it is nested too deeply, or holds a huge number. Flatten it.") from None


def _line_rows(text: str) -> Iterator[Row]:
    for line, written in enumerate(map(str.strip, text.split("\n")), 1):
        if written and not written.startswith(("#", "//")):
            try:
                yield row_of(line, _DECODER.decode(written.removesuffix(",")))
            except (ValueError, RecursionError):
                yield Row(line, problem="It is not valid JSON. Put one whole record on each line.")


def _document_rows(root: _Node, by_line: bool) -> list[Row]:
    if isinstance(root.value, list):
        return _record_rows(root)
    members = root.members() if isinstance(root.value, dict) else []
    for name, node in members:
        if name.lower() in LISTS and isinstance(node.value, list):
            # The rest of a whole user's export is expected, and needs no remark.
            others = ((key, other) for key, other in members if key not in _PAGING and other.value)
            rest = (other.line for key, other in others if name not in (key, "memories"))
            skipped = [Row(line, problem=f"It is outside {name!r}.", skipped=True) for line in rest]
            return _record_rows(node) + skipped
    if by_line or not isinstance(root.value, dict) or _is_record(root.value):
        return [row_of(root.line, root.value)]
    return list(_keyed_rows(root, ""))


def _record_rows(node: _Node) -> list[Row]:
    return [row_of(item.line, item.value) for item in node.children()]


def _keyed_rows(parent: _Node, prefix: str) -> Iterator[Row]:
    for name, node in parent.members():
        key, (value, line, source) = prefix + name, node
        if value in (None, "", [], {}):
            yield Row(line, problem="It has no value.", skipped=True)
        elif isinstance(value, dict) and _is_record(value):
            yield row_of(line, {"key": key} | value)
        elif isinstance(value, dict):
            yield from _keyed_rows(node, f"{key}.")
        elif _is_list_of(dict, value) and all("text" in each or _is_record(each) for each in value):
            yield from _record_rows(node)
        elif isinstance(value, str) or _is_list_of(str, value):
            yield row_of(line, {"key": key, "text": value if isinstance(value, str) else ", ".join(value)})
        else:  # As it was written: 1.10 is not 1.1.
            yield row_of(line, {"key": key, "text": " ".join(source.split())})


def _is_list_of(kind: type, value: object) -> bool:
    return isinstance(value, list) and all(isinstance(each, kind) for each in value)


def _is_record(value: dict[str, Any]) -> bool:
    """As against keys and values, one of which happens to be called "note"."""
    names = set(map(field_name, value))
    known = all(name in _RECORD_FIELDS or name.endswith("_at") for name in names)
    is_described = ("text" in names and len(names & _RECORD_FIELDS) > 1) or {"id", "memory"} <= names
    return is_described or (known and len(names.intersection(TEXT_NAMES)) == 1)
