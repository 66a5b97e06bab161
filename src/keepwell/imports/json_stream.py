"""Reads a long JSON text one item at a time.

The standard decoder does the parsing, since real exports hold halves of emoji that stricter ones refuse.
"""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any, TextIO

from keepwell.errors import InvalidInput, TooLarge

ITEM_LIMIT_MB = 100
_CHUNK = 2**20
_NOT_BLANK = re.compile(r"[^\s,:\ufeff\x00]")
_DECODER = json.JSONDecoder(strict=False)
# A value that the buffer cuts short fails this close to the buffer's end, unless it is a string.
_LONGEST_TOKEN = 32


class JsonStream:
    def __init__(self, text: TextIO, name: str) -> None:
        self._text, self._name = text, name
        self._buffer, self._at = "", 0
        self._line, self._counted = 1, 0

    @property
    def line(self) -> int:
        self._line += self._buffer.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def items(self, lists: Collection[str]) -> Iterator[tuple[int, Any]]:
        """Each value, with its line. A list, or an object with one of these `lists`, gives its items."""
        while start := self._peek():
            if start == "[":
                yield from self._elements()
            elif start == "{":
                yield from self._members(lists)
            else:
                yield self.line, self._value()

    def _elements(self) -> Iterator[tuple[int, Any]]:
        self._at += 1
        while self._peek() != "]":
            yield self.line, self._value()
        self._at += 1

    def _members(self, lists: Collection[str]) -> Iterator[tuple[int, Any]]:
        line, members, is_wrapper = self.line, {}, False
        self._at += 1
        while self._peek() != "}":
            name = str(self._value())
            if self._peek() == "[" and name in lists:
                is_wrapper = True
                yield from self._elements()
            else:
                members[name] = self._value()
        self._at += 1
        if not is_wrapper:
            yield line, members

    def _peek(self) -> str:
        while not (found := _NOT_BLANK.search(self._buffer, self._at)):
            self._at = len(self._buffer)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def _value(self) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                is_cut = (
                    error.msg.startswith("Unterminated") or error.pos > len(self._buffer) - _LONGEST_TOKEN
                )
                line = self.line + self._buffer.count("\n", self._at, error.pos)
                if not (is_cut and self._read_more()):
                    raise InvalidInput(
                        f"{self._name}, line {line}, is not JSON: {error.msg}. "
                        "Fix that line, or download the file again."
                    ) from None
            except (RecursionError, ValueError):
                raise InvalidInput(
                    f"{self._name} is nested too deeply, or holds a huge number. Flatten it."
                ) from None
            else:
                # A number may go on in the next chunk.
                if end < len(self._buffer) - _LONGEST_TOKEN or not self._read_more():
                    self._at = end
                    return value

    def _read_more(self) -> bool:
        held = len(self._buffer) - self._at
        if held > ITEM_LIMIT_MB * 2**20:
            raise TooLarge(f"{self._name} is over the limit of {ITEM_LIMIT_MB} MB for one item. Split it.")
        more = self._text.read(min(max(_CHUNK, held), ITEM_LIMIT_MB * 2**20 + 1 - held))
        if more:
            self._line = self.line
            self._buffer, self._at, self._counted = self._buffer[self._at :] + more, 0, 0
        return bool(more)
